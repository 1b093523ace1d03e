// Senders that can misbehave, and that give back whatever status they got.
import { request } from 'node:http';
import { type ClientHttp2Session, connect } from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';

const GRPC_METHOD = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';

export interface Service {
  ports: { otlp: number; grpc: number };
}

export interface Sending {
  headers?: Record<string, string | number>;
  /** Leaves the request unfinished. */
  stall?: boolean;
}

/** Gives the status, or `reset` when the connection was dropped. */
export function post(
  { ports }: Service,
  body: Uint8Array | string,
  { headers, stall }: Sending = {},
): Promise<string> {
  const type = typeof body === 'string' ? 'application/json' : 'application/x-protobuf';
  return new Promise((resolve) => {
    const sending = request(`http://127.0.0.1:${ports.otlp}/v1/traces`, {
      method: 'POST',
      headers: { 'content-type': type, ...headers },
    });
    sending.on('error', () => resolve('reset'));
    sending.on('response', (response) => {
      response.on('error', () => {}).resume();
      resolve(String(response.statusCode));
      if (stall) sending.destroy();
    });
    if (stall) sending.write(body);
    else sending.end(body);
  });
}

/** Tries again as an SDK does. */
export async function deliver(
  service: Service,
  body: Uint8Array | string,
  signal: AbortSignal,
  sending?: Sending,
): Promise<string> {
  for (;;) {
    const status = await post(service, body, sending);
    if (status !== '503' && status !== 'reset') return status;
    await sleep(250, undefined, { signal });
  }
}

const sessions = new Map<string, ClientHttp2Session>();

/** One gRPC call, on a connection that is kept. */
export function call({ ports }: Service, message: Uint8Array, isGzipped = false): Promise<string> {
  const grpc = `http://127.0.0.1:${ports.grpc}`;
  const session = sessions.get(grpc) ?? connect(grpc).on('error', () => sessions.delete(grpc));
  sessions.set(grpc, session);
  const prefix = Buffer.from([Number(isGzipped), 0, 0, 0, 0]);
  prefix.writeUInt32BE(message.length, 1);
  const headers = {
    ':method': 'POST',
    ':path': GRPC_METHOD,
    'content-type': 'application/grpc',
    'grpc-encoding': 'gzip',
  };
  return new Promise((resolve) => {
    session
      .request(headers)
      .on('error', () => resolve('reset'))
      .on('response', (reply) => resolve(`gRPC ${reply['grpc-status'] ?? 0}`))
      .end(Buffer.concat([prefix, message]))
      .resume();
  });
}

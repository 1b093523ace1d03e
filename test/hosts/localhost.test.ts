import { once } from 'node:events';
import { connect } from 'node:http2';
import { createServer } from 'node:net';
import { networkInterfaces } from 'node:os';
import { expect, onTestFinished, test } from 'vitest';
import { freeEndpoint, listen } from '../../src/support/listen.ts';
import { freePort, startService } from '../support/process.ts';

const hasIpv6 = Object.values(networkInterfaces()).some((all) =>
  all.some(({ address }) => address === '::1'),
);

async function grpcStatus(url) {
  const session = connect(url);
  onTestFinished(() => session.destroy());
  const call = session.request({
    ':method': 'POST',
    ':path': '/opentelemetry.proto.collector.trace.v1.TraceService/Export',
    'content-type': 'application/grpc',
  });
  const [trailers] = await once(call.end(Buffer.alloc(5)).resume(), 'trailers');
  return trailers['grpc-status'];
}

test.runIf(hasIpv6)('every listener on localhost answers on both address families, and stops', async () => {
  const [otlp, grpc, api] = [await freePort(), await freePort(), await freePort()];
  const protocols = { http: { endpoint: `localhost:${otlp}` }, grpc: { endpoint: `localhost:${grpc}` } };
  const service = await startService({
    receivers: { otlp: { protocols } },
    service: { api: { endpoint: `localhost:${api}` } },
  });
  for (const host of ['127.0.0.1', '[::1]']) {
    const request = { method: 'POST', body: '{}', headers: { 'content-type': 'application/json' } };
    expect((await fetch(`http://${host}:${otlp}/v1/traces`, request)).status).toBe(200);
    expect(await grpcStatus(`http://${host}:${grpc}`)).toBe('0');
    expect((await fetch(`http://${host}:${api}/v1/status`)).status).toBe(200);
  }
  expect((await service.stop()).code).toBe(0);
});

test.runIf(hasIpv6).each(['127.0.0.1', '::1'])(
  'a port that another server has on %s is in use',
  async (host) => {
    // A port that is free on one address may be another test's on the other, so it is chosen on both.
    const probe = createServer().listen(0, '::');
    await once(probe, 'listening');
    const { port } = probe.address();
    await once(probe.close(), 'close');
    const other = createServer().listen(port, host);
    onTestFinished(() => void other.close());
    await once(other, 'listening');
    const [server, address] = [createServer(), `localhost:${port}`];
    await expect(listen(server, address, 'it')).rejects.toThrow(`the port is in use on ${host}.`);
    expect(server.listening).toBe(false);
    expect(await freeEndpoint(address)).not.toBe(address);
  },
);

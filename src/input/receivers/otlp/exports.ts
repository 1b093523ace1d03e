import type { IncomingHttpHeaders } from 'node:http';
import type { OtlpReceiverSettings } from '../../../config/sections/otlp-receiver.ts';
import { MINUTE } from '../../../core/records/time.ts';
import { hasToken } from '../../../support/bearer.ts';
import { free } from '../../../support/buffers.ts';
import { messageOf, Unavailable } from '../../../support/errors.ts';
import { nextTurn } from '../../../support/turns.ts';
import { decodeRequest, type Encoding, type Signal, Undecodable } from '../../otlp/decode.ts';
import type { PartialSuccess } from '../../otlp/replies.ts';
import type { Receipt, ReceiverContext } from '../receiver.ts';
import { Bodies, type Compression, COMPRESSIONS, type Lease } from './bodies.ts';
import { Refusal } from './refusal.ts';

export interface Payload {
  body: Buffer;
  compression: Compression;
  encoding: Encoding;
}

/** What OTLP over HTTP and over gRPC have in common: who may send, and the way from a body to a durable delivery. */
export class ExportHandler {
  readonly bodies: Bodies;
  readonly #id: string;
  readonly #context: ReceiverContext;
  readonly #loggedAt = new Map<Refusal['reason'], number>();

  constructor(id: string, settings: OtlpReceiverSettings, context: ReceiverContext) {
    this.bodies = new Bodies(settings.max_request_mib, settings.read_timeout);
    this.#id = id;
    this.#context = context;
  }

  checkSender(headers: IncomingHttpHeaders): void {
    // Browsers name the origin on every POST, also for a page that has pointed its own host name at us.
    if (headers.origin !== undefined) throw new Refusal('web_page', 'Web pages may not send spans.');
    const { tokens } = this.#context;
    if (tokens.length > 0 && !hasToken(headers.authorization, tokens))
      throw new Refusal('unauthorized', 'Send "Authorization: Bearer" with a token from service.auth.send.');
  }

  /** Resolves once the spans are durable. `read` is not called when we could not take them anyway. */
  async take(signal: Signal, read: (lease: Lease) => Promise<Payload>): Promise<PartialSuccess | undefined> {
    const lease: Lease = { bytes: 0, since: performance.now() };
    try {
      this.#checkLoad();
      const { rejected, reasons } = await read(lease).then((payload) =>
        nextTurn().then(() => this.#deliver(signal, payload, lease)),
      );
      if (reasons.length === 0) return undefined;
      const what =
        rejected > 0
          ? `Some ${signal === 'logs' ? 'log records' : 'spans'} were rejected`
          : 'Some figures were left out';
      return { rejected, errorMessage: `${what}: ${reasons.join(', ')}.` };
    } finally {
      this.bodies.release(lease);
    }
  }

  /** Counts a refusal, and logs each kind at most once a minute. */
  refuse(error: unknown): Refusal {
    const refusal = refusalOf(error);
    this.#context.counters.refused(this.#id, refusal.reason);
    const now = performance.now();
    if (now - (this.#loggedAt.get(refusal.reason) ?? -Infinity) >= MINUTE) {
      this.#loggedAt.set(refusal.reason, now);
      this.#context.log.warn(`${this.#id} refused a request: ${refusal.message}`);
    }
    return refusal;
  }

  #deliver(signal: Signal, { body, compression, encoding }: Payload, lease: Lease): Promise<Receipt> {
    this.#checkLoad();
    const { intake } = this.#context;
    const bytes = this.bodies.expand(body, compression, lease);
    const decoded = decodeRequest(bytes, encoding, intake.wanted, signal);
    free(bytes);
    return intake.accept({ receiver: this.#id, ...decoded });
  }

  #checkLoad(): void {
    if (this.#context.intake.overloaded)
      throw new Refusal('overloaded', 'burnline cannot take more spans now; try again.');
  }
}

export function compressionOf(header: string | string[] | undefined): Compression {
  const name = String(header ?? '').toLowerCase() || 'identity';
  const compression = COMPRESSIONS.find((known) => known === name);
  if (!compression) throw new Refusal('unsupported_format', 'The compression must be gzip, deflate or none.');
  return compression;
}

function refusalOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof Undecodable) {
    const reason = error.reason === 'too_large' ? 'too_large' : 'undecodable';
    return new Refusal(reason, `Cannot decode the request: ${error.message}.`);
  }
  // After a 500 the sender would give the spans up, so a fault of ours also asks it to try again.
  return new Refusal(
    'unavailable',
    error instanceof Unavailable ? error.message : `Internal error: ${messageOf(error)}`,
  );
}

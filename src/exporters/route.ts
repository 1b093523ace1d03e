import { setTimeout as sleep } from 'node:timers/promises';
import { HOUR, SECOND } from '../core/records/time.ts';
import { messageOf } from '../support/errors.ts';
import { type Exporter, type ExporterContext, Rejected, Throttled } from './exporter.ts';
import { toMessage } from './message.ts';
import type { DeliveryResult, Exportable, Stream } from '../core/records/streams.ts';
import type { Sink } from './sinks.ts';

const FIRST_WAIT = SECOND / 2;
const LONGEST_WAIT = 30 * SECOND;
const MAX_RETRY_AFTER = HOUR;

/** How long to wait after the given number of failures in a row. */
export function backoff(failures: number, error: unknown): number {
  const own = Math.min(FIRST_WAIT * 2 ** (failures - 1), LONGEST_WAIT) * (1 - Math.random() / 4);
  return error instanceof Throttled ? Math.max(own, Math.min(error.wait, MAX_RETRY_AFTER)) : own;
}

export class RetryingRoute {
  readonly id: string;
  readonly stream: Stream;
  readonly local: boolean;
  readonly batch: number;
  readonly #exporter: Exporter;
  readonly #wants: (record: Exportable) => boolean;
  readonly #context: ExporterContext;
  /** The last failure that was logged, so that a long outage takes two lines. */
  #lastError: string | undefined;

  constructor(
    { id, stream, wants }: { id: string; stream: Stream; wants: (record: Exportable) => boolean },
    sink: Sink,
    context: ExporterContext,
  ) {
    this.id = id;
    this.stream = stream;
    this.local = sink.local;
    this.batch = sink.batch;
    this.#exporter = sink.exporter;
    this.#wants = wants;
    this.#context = context;
  }

  async deliver(records: readonly Exportable[], signal: AbortSignal): Promise<DeliveryResult[]> {
    const wanted = records.filter(this.#wants);
    if (wanted.length === 0) return [];
    const error = await this.#sendUntilAnswered(wanted, signal);
    if (error !== undefined && wanted.length > 1) {
      const dispatches: DeliveryResult[] = [];
      for (const record of wanted) dispatches.push(...(await this.deliver([record], signal)));
      return dispatches;
    }
    this.#context.counters.exported(this.id, error === undefined ? 'sent' : 'rejected', wanted.length);
    if (error === undefined) this.#report(undefined);
    else this.#report(`${error}. The record is given up`);
    const time = Date.now();
    return wanted
      .filter((record) => record.kind === 'anomaly')
      .map(({ event }) => ({ exporter: this.id, anomaly: event.subject, event: event.id, time, error }));
  }

  stop(): Promise<void> {
    return this.#exporter.stop();
  }

  /** Gives the reason if the other side refused them for good. */
  async #sendUntilAnswered(records: readonly Exportable[], signal: AbortSignal): Promise<string | undefined> {
    const messages = records.map(toMessage);
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted();
      try {
        await this.#exporter.send(messages, signal);
        return undefined;
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof Rejected) return error.message;
        this.#context.counters.exported(this.id, 'retried', records.length);
        this.#report(`${messageOf(error)}. It keeps trying`);
        await sleep(backoff(failures, error), undefined, { signal });
      }
    }
  }

  #report(failure: string | undefined): void {
    if (failure === this.#lastError) return;
    this.#lastError = failure;
    if (failure) this.#context.log.warn(`Exporter ${this.id} failed: ${failure}.`);
    else this.#context.log.info(`Exporter ${this.id} is sending again.`);
  }
}

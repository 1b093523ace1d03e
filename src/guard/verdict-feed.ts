import type { ClientRequest, IncomingMessage } from 'node:http';
import { type ScopedVerdict, type Verdict, VerdictTable } from '../core/anomalies/verdict-table.ts';
import type { Dimensions } from '../core/records/dimensions.ts';
import { SECOND } from '../core/records/time.ts';
import { getFromService, type ServiceAddress } from './request.ts';

/** The service pings every 10 seconds. */
const READ_TIMEOUT = 25 * SECOND;
/** A snapshot is one line. This holds several hundred thousand verdicts. */
const MAX_LINE = 128 * 2 ** 20;
const FIRST_RETRY = 100;
const LAST_RETRY = SECOND;

export interface FeedOptions extends ServiceAddress {
  staleAfterMs: number;
  connectTimeoutMs: number;
  onChange(): void;
  /** Called with the version of the service's prices at each ping. The first task waits for it, as for the verdicts. */
  onPrices(version: string): Promise<void>;
  warn(message: string): void;
}

/** The service's verdicts, kept current over one connection that never holds the process open. */
export class VerdictFeed {
  readonly #options: FeedOptions;
  #table = new VerdictTable();
  /** When the connection was lost: `Infinity` while it is open, and `-Infinity` before it first opens. */
  #lostAt = -Infinity;
  #failures = 0;
  #pricesVersion: string | undefined;
  #request: ClientRequest | undefined;
  #retry: NodeJS.Timeout | undefined;
  #firstAnswer: Promise<void> | undefined;
  #answered = (): void => {};

  constructor(options: FeedOptions) {
    this.#options = options;
    this.#firstAnswer = new Promise((resolve) => (this.#answered = resolve));
    this.#connect();
  }

  /** Waits a short while for the first answer, so that a process's first task is judged like the rest. */
  async ready(): Promise<void> {
    if (!this.#firstAnswer) return;
    const timeout = setTimeout(this.#answered, this.#options.connectTimeoutMs);
    await this.#firstAnswer;
    clearTimeout(timeout);
    this.#firstAnswer = undefined;
  }

  /** Gives `undefined` once the last verdicts are stale. */
  lookup(asked: Dimensions): Verdict | undefined {
    return performance.now() - this.#lostAt < this.#options.staleAfterMs
      ? this.#table.lookup(asked)
      : undefined;
  }

  close(): void {
    const request = this.#request;
    this.#request = undefined;
    clearTimeout(this.#retry);
    request?.destroy();
    this.#lostAt = Math.min(this.#lostAt, performance.now());
    this.#answered();
  }

  #connect(): void {
    const request = getFromService(this.#options, '/v1/verdicts/stream', READ_TIMEOUT);
    const lose = (why: string): void => {
      if (this.#request === request) this.#lose(why);
    };
    this.#request = request
      .on('timeout', () => lose('it went silent'))
      .on('error', (error: NodeJS.ErrnoException) => lose(error.code ?? error.message))
      .on('response', (response) => this.#read(response).then(lose, (error: Error) => lose(error.message)));
  }

  /** Gives the reason why the stream ended. */
  async #read(response: IncomingMessage): Promise<string> {
    const { statusCode, headers } = response;
    if (statusCode === 401 || statusCode === 403) return `it answered ${statusCode}; check the token`;
    if (statusCode !== 200) return `it answered ${statusCode}`;
    if (!headers['content-type']?.startsWith('text/event-stream')) return 'it is no burnline API';
    this.#pricesVersion = headers['burnline-prices']?.toString();
    let event = '';
    let partial = '';
    for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
      const lines = chunk.split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? '';
      if (partial.length > MAX_LINE) return 'it sent too much';
      for (const line of lines) {
        if (line.startsWith('event: ')) event = line.slice('event: '.length);
        else if (line.startsWith('data: ')) this.#onEvent(event, line.slice('data: '.length));
      }
    }
    return 'it hung up';
  }

  #onEvent(event: string, json: string): void {
    if (event === 'prices') this.#pricesVersion = (JSON.parse(json) as { version: string }).version;
    // At each ping too, so that a fetch that failed is tried again.
    const prices = event !== 'verdict' && this.#pricesVersion && this.#options.onPrices(this.#pricesVersion);
    if (event === 'verdict') this.#table.apply(JSON.parse(json) as ScopedVerdict);
    else if (event === 'snapshot') {
      this.#table = new VerdictTable((JSON.parse(json) as { verdicts: ScopedVerdict[] }).verdicts);
      this.#lostAt = Infinity;
      this.#failures = 0;
      void Promise.resolve(prices).then(this.#answered);
    } else return;
    this.#options.onChange();
  }

  #lose(why: string): void {
    this.close();
    if (this.#failures === 0)
      this.#options.warn(`No verdicts from ${new URL(this.#options.url).origin}: ${why}. Trying again.`);
    // At random, so that a fleet does not come back to a restarted service all at once.
    const delay = Math.min(LAST_RETRY, FIRST_RETRY * 2 ** this.#failures++) * (0.5 + Math.random());
    this.#retry = setTimeout(() => this.#connect(), delay).unref();
  }
}

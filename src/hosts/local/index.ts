import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../../config/schema.ts';
import { createSpanReader, type SpanReader } from '../../core/genai/index.ts';
import type { BudgetRequest, RequestOutcome } from '../../core/records/budget-requests.ts';
import type { Forget } from '../../core/records/forgetting.ts';
import { SECOND } from '../../core/records/time.ts';
import type { Item } from '../../core/topology.ts';
import { type LineOptions, lineOptionsOf } from '../../input/lines/summary.ts';
import type { Bookmarks, Delivery, Intake, Partition, Receipt } from '../../input/receivers/receiver.ts';
import { migrateDataDir } from '../../storage/migrations/data-dir.ts';
import { claimDataDir, type DataDir, dataDirAt } from '../../storage/store/data-dir.ts';
import { Failure, messageOf, Unavailable } from '../../support/errors.ts';
import { nextTurn } from '../../support/turns.ts';
import { wallClock } from '../../support/wall-clock.ts';
import { filesWith, type OnProgress, type Remaining } from '../forgetting.ts';
import type { BudgetRequests, Host, HostContext, HostStatus } from '../host.ts';
import { admit } from '../intake.ts';
import { SenderClocks } from '../sender-clocks.ts';
import { Run } from './run.ts';

/** Acknowledged spans that may wait for the engine. Past it, senders are told to try again. */
const MAX_BACKLOG = 50_000;
/** A forget keeps the engine busy for long. Each span that waits takes about 150 bytes. */
const MAX_BACKLOG_IN_FORGET = 500_000;
/** A request of this size is handled in turns. A smaller one is quick, and several larger ones would take much memory. */
const IN_TURNS = { fewest: 64, most: 4096 };
const RETRY_WAIT = 3 * SECOND;

export async function startLocalHost(config: Config, context: HostContext): Promise<Host> {
  const host = new LocalHost(config, context);
  try {
    await host.start();
  } catch (error) {
    await host.stop();
    throw error instanceof Failure ? error : new Failure(`Cannot open ${host.viewPath}: ${messageOf(error)}`);
  }
  return host;
}

/** Keeps one `Run` going. When its storage fails, as on a full disk, it refuses input and starts another. */
class LocalHost implements Host, Intake, BudgetRequests {
  readonly intake: Intake = this;
  readonly budgets: BudgetRequests = this;
  readonly viewPath: string;
  readonly #dir: DataDir;
  readonly #context: HostContext;
  readonly #release: () => void;
  readonly #stopping = new AbortController();
  readonly #senderClocks = new SenderClocks();
  #config: Config;
  #reader: SpanReader;
  #run: Run | undefined;
  #supervising: Promise<void> | undefined;
  #writeFailure: string | undefined;
  #lastInputAt = 0;
  #maxBacklog = MAX_BACKLOG;
  /** Spans that are decoded, and wait for their next turn. */
  #admitting = 0;

  constructor(config: Config, context: HostContext) {
    this.#config = config;
    this.#context = context;
    this.#reader = createSpanReader(config.processors.genai);
    this.#dir = dataDirAt(config.service.data_dir);
    this.viewPath = this.#dir.database;
    this.#release = claimDataDir(this.#dir);
  }

  async start(): Promise<void> {
    migrateDataDir(this.#dir, this.#config, this.#context.log);
    this.#run = await this.#startRun();
    this.#supervising = this.#supervise();
  }

  get wanted(): ReadonlySet<string> {
    return this.#reader.wanted;
  }

  get lineOptions(): LineOptions {
    return lineOptionsOf(this.#config);
  }

  get overloaded(): boolean {
    return !this.#run || this.#run.backlog.size + this.#admitting >= this.#maxBacklog;
  }

  async accept(delivery: Delivery): Promise<Receipt> {
    if (this.overloaded) throw new Unavailable(this.#writeFailure ?? 'burnline is overloaded; try again.');
    const [reader, size] = [this.#reader, delivery.spans?.length ?? 0];
    // A partition's deliveries must keep their order.
    const takesTurns = !delivery.partition && size >= IN_TURNS.fewest && size <= IN_TURNS.most;
    if (takesTurns) await this.#letOthersGo(size);
    this.#lastInputAt = wallClock.now();
    const { items, acknowledge } = admit(delivery, reader, this.#lastInputAt, this.#senderClocks);
    if (takesTurns) await this.#letOthersGo(size);
    return this.#append(items, delivery).then(() => acknowledge(this.#context.counters));
  }

  expect(partition: Partition): void {
    this.#run?.expect(partition);
  }

  bookmarks(): Bookmarks {
    return this.#current().bookmarks;
  }

  async submit(items: readonly Item[]): Promise<void> {
    await this.#append(items);
    // They are in the journal, so a commit that fails only delays them.
    await this.#run?.commit().catch(() => {});
  }

  async request(request: BudgetRequest): Promise<RequestOutcome> {
    return this.#current()
      .request(request)
      .catch((error: unknown) => {
        throw new Unavailable(`Cannot write to service.data_dir: ${messageOf(error)}`);
      });
  }

  async flush(): Promise<void> {
    await this.#run?.commitRequests().catch(() => {});
  }

  async forget(request: Forget, onProgress: OnProgress): Promise<Remaining> {
    const run = this.#current();
    this.#maxBacklog = MAX_BACKLOG_IN_FORGET;
    try {
      const remaining = await Promise.race([run.forget(request, this.#config, onProgress), run.failed]);
      if (remaining instanceof Error) throw new Unavailable(this.#report(remaining));
      while (this.#run === run && run.backlog.size > MAX_BACKLOG / 2) await run.commit();
      return [...remaining, ...(await filesWith(this.#dir, request))];
    } finally {
      this.#maxBacklog = MAX_BACKLOG;
    }
  }

  status(): HostStatus {
    return {
      host: 'local',
      streamTime: this.#run?.lastCommit.streamTime ?? 0,
      unready: this.#writeFailure,
      behind: !this.#run || this.#run.backlog.size >= MAX_BACKLOG || this.#run.backlog.isBehind(),
      backlog: this.#run?.backlog.size ?? 0,
      outbox: this.#run?.lastCommit.outbox ?? {},
      lastInputAt: this.#lastInputAt,
    };
  }

  async reload(config: Config): Promise<void> {
    const reader = createSpanReader(config.processors.genai);
    await this.#run?.reload(config);
    this.#config = config;
    this.#reader = reader;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#supervising;
    await this.#run?.stop();
    this.#run = undefined;
    this.#release();
  }

  /** Decoding, pricing and packing a request each take a millisecond or so. An agent's reservation can go between. */
  async #letOthersGo(spans: number): Promise<void> {
    this.#admitting += spans;
    await nextTurn(true);
    this.#admitting -= spans;
  }

  #current(): Run {
    if (!this.#run) throw new Unavailable(this.#writeFailure ?? 'burnline is stopping.');
    return this.#run;
  }

  async #append(items: readonly Item[], delivery?: Delivery): Promise<void> {
    // An `await` of this, here or in `accept`, would keep the spans alive until the disk has answered.
    return this.#current()
      .append(items, delivery)
      .catch((error: unknown) => {
        throw new Unavailable(this.#report(error));
      });
  }

  async #startRun(): Promise<Run> {
    const run = new Run(this.#config, this.#context);
    try {
      await run.start(this.#dir, this.#config);
    } catch (error) {
      await run.stop();
      throw error;
    }
    return run;
  }

  async #supervise(): Promise<void> {
    const { signal } = this.#stopping;
    const stopped = new Promise<undefined>((resolve) =>
      signal.addEventListener('abort', () => resolve(undefined)),
    );
    while (!signal.aborted) {
      try {
        const run = (this.#run ??= await this.#startRun());
        this.#report(undefined);
        const error = await Promise.race([run.failed, stopped]);
        if (!error) return;
        this.#run = undefined;
        this.#report(error);
        await run.stop();
      } catch (error) {
        this.#report(error);
      }
      await sleep(RETRY_WAIT, undefined, { signal }).catch(() => {});
    }
  }

  /** Logs a change of health once, however many requests meet it. */
  #report(error: unknown): string | undefined {
    const failure = error === undefined ? undefined : `Cannot write to service.data_dir: ${messageOf(error)}`;
    if (failure === this.#writeFailure) return failure;
    if (failure) this.#context.log.error(`${failure}. Senders are told to try again.`);
    else this.#context.log.info('service.data_dir can be written again.');
    return (this.#writeFailure = failure);
  }
}

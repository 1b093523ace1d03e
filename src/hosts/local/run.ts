import { type Config, coreSettingsOf } from '../../config/schema.ts';
import type { BudgetRequest, RequestOutcome } from '../../core/records/budget-requests.ts';
import type { Forget } from '../../core/records/forgetting.ts';
import { SECOND } from '../../core/records/time.ts';
import type { Item } from '../../core/topology.ts';
import { createRoutes, type Route } from '../../exporters/index.ts';
import type { Bookmarks, Delivery, Partition } from '../../input/receivers/receiver.ts';
import { type DataDir, dataDirAt } from '../../storage/store/data-dir.ts';
import { refuseDamage } from '../../storage/store/integrity.ts';
import { Journal } from '../../storage/store/journal.ts';
import type { Reader } from '../../storage/store/outbox.ts';
import { Failure } from '../../support/errors.ts';
import { urgently } from '../../support/turns.ts';
import { wallClock } from '../../support/wall-clock.ts';
import { StreamClock } from '../clock.ts';
import { eraseEventLog, type OnProgress, type Remaining } from '../forgetting.ts';
import type { HostContext } from '../host.ts';
import { OpenAnomalies } from '../notices.ts';
import { Backlog } from './backlog.ts';
import { EarlyGrants, type UnsavedInput } from './early-grants.ts';
import { type EngineThread, startEngineThread } from './engine-thread.ts';
import type { Commit } from './engine.ts';
import { encodeEntry, type Entry } from './entry.ts';
import { OutboxSenders } from './outbox-senders.ts';

const readersOf = (routes: readonly Route[]): Reader[] => routes.map(({ id, stream }) => ({ id, stream }));

/** A record that is in the journal. */
interface Written {
  answer: Promise<RequestOutcome | undefined>;
}

/** One run of the engine, from what is on disk to a stop or a failure, with the journal and exporters around it. */
export class Run {
  readonly backlog = new Backlog();
  /** The latest in the journal or the state. */
  bookmarks: Bookmarks = {};
  lastCommit: Omit<Commit, 'notices'> = { position: 0, streamTime: 0, savedAt: 0, outbox: {} };
  /** Resolves when the engine or the journal cannot write. */
  readonly failed: Promise<Error>;
  #fail: (error: Error) => void = () => {};
  readonly #context: HostContext;
  readonly #thread: EngineThread;
  readonly #open = new OpenAnomalies();
  #clock = new StreamClock();
  #journal: Journal | undefined;
  #outboxSenders: OutboxSenders | undefined;
  #earlyGrants: EarlyGrants | undefined;
  #lastRequest: UnsavedInput | undefined;
  #onForgetting: OnProgress | undefined;
  #ticker: NodeJS.Timeout | undefined;

  constructor(config: Config, context: HostContext) {
    // After a failure, the engine must not start afresh in place of a database that has gone.
    refuseDamage(dataDirAt(config.service.data_dir));
    this.#context = context;
    this.#thread = startEngineThread(config, {
      committed: (commit) => this.#onCommit(commit),
      forgetting: (progress) => this.#onForgetting?.(progress),
    });
    this.failed = Promise.race([
      this.#thread.failed,
      new Promise<Error>((resolve) => (this.#fail = resolve)),
    ]);
  }

  async start(dir: DataDir, config: Config): Promise<void> {
    const routes = this.#createRoutes(config);
    const recovered = await this.#thread.calls.recover(readersOf(routes));
    const { position, streamTime, savedAt } = recovered;
    this.bookmarks = recovered.bookmarks;
    this.#open.reset(recovered.openAnomalies);
    wallClock.resume(savedAt);
    this.#clock = new StreamClock(streamTime, savedAt);
    this.#journal = new Journal(dir.journal, position, dir.acknowledged);
    this.#outboxSenders = new OutboxSenders(routes, this.#thread.calls);
    this.#earlyGrants = new EarlyGrants(dir.database, coreSettingsOf(config));
    // Pauses and reservations that expired during the stop must end before the first request.
    await this.#tick();
    await this.commit();
    if (recovered.isCompactionDue) {
      this.#context.log.info('Finishing a forget that was cut off.');
      const failure = await this.#purgeDeleted();
      if (failure) this.#context.log.error(failure);
    }
    this.#ticker = setInterval(() => this.#tick().catch(() => {}), SECOND);
  }

  async #tick(): Promise<void> {
    // A tick must not overtake a batch on its way through the journal.
    if (this.backlog.size > 0) return;
    const input = this.#clock.inputOf([], wallClock.now());
    await (input.items.length > 0 ? this.#write(input) : this.#thread.calls.tick(input.time, input.wall));
  }

  expect(partition: Partition): void {
    this.#clock.expect(partition, wallClock.now());
  }

  /** Resolves once the items are in the journal. */
  async append(items: readonly Item[], { partition, bookmarks }: Partial<Delivery> = {}): Promise<void> {
    const wall = wallClock.now();
    this.#clock.observe(items, wall, partition);
    if (items.length === 0 && !bookmarks) return;
    const unsaved = this.#earlyGrants?.noteItems(items.length);
    return this.#write({ bookmarks, ...this.#clock.inputOf(items, wall) }, unsaved).then(() => {});
  }

  /** A grant is in the journal as a grant before the caller gets it, so that no recovery can decide otherwise. */
  async request(request: BudgetRequest): Promise<RequestOutcome> {
    const early =
      request.action === 'reserve' ? this.#earlyGrants?.grant(request, wallClock.now()) : undefined;
    const outcome = early
      ? { reservation: early, isNew: true }
      : await (
          await this.#writeRequest(request)
        ).answer;
    if (!outcome) throw new Error('the engine gave no answer');
    if (request.action === 'reserve' && 'reservation' in outcome && outcome.isNew) {
      const { cost, until } = outcome.reservation;
      await urgently(this.#writeRequest(Object.assign({}, request, { granted: { cost, until } })));
    }
    return outcome;
  }

  #writeRequest(request: BudgetRequest): Promise<Written> {
    const wall = wallClock.now();
    this.#lastRequest = this.#earlyGrants?.noteRequest(request, wall);
    return this.#write(this.#clock.inputOf([request], wall), this.#lastRequest);
  }

  async commitRequests(): Promise<void> {
    if ((this.#lastRequest?.position ?? 0) > this.lastCommit.position) await this.commit();
  }

  /** Separate from `#writeBytes`, so that the items can be collected while the disk is waited for. */
  #write(entry: Entry, unsaved?: UnsavedInput): Promise<Written> {
    return this.#writeBytes(encodeEntry(entry), entry.items.length, entry.bookmarks, unsaved);
  }

  async #writeBytes(
    body: Uint8Array,
    length: number,
    bookmarks: Bookmarks | undefined,
    unsaved: UnsavedInput | undefined,
  ): Promise<Written> {
    const release = this.backlog.add(length);
    try {
      const record = await this.#journal?.append(body);
      if (!record) throw new Error('the journal is closed');
      if (bookmarks) this.bookmarks = { ...this.bookmarks, ...bookmarks };
      if (unsaved) unsaved.position = record.position;
      const answer = this.#thread.calls.apply(record);
      answer.then(release, release);
      return { answer };
    } catch (error) {
      release();
      this.#fail(error as Error);
      throw error;
    }
  }

  /** Resolves once all that was appended is in the view. */
  commit(): Promise<void> {
    return this.#thread.calls.commit();
  }

  async forget(request: Forget, config: Config, onProgress: OnProgress): Promise<Remaining> {
    this.#onForgetting = onProgress;
    // The log goes first, and gets no line until the outbox is erased, so that no kill leaves the value only there.
    await this.#outboxSenders?.stop();
    const stopped = this.#outboxSenders;
    const remaining = await eraseEventLog(dataDirAt(config.service.data_dir), request)
      .then(() => this.#thread.calls.forget(request))
      .finally(() => {
        if (this.#journal && this.#outboxSenders === stopped)
          this.#outboxSenders = new OutboxSenders(this.#createRoutes(config), this.#thread.calls);
      });
    onProgress({ phase: 'compacting', done: 0 });
    const failure = await this.#purgeDeleted();
    if (failure) throw new Failure(failure);
    return remaining;
  }

  /** Clears the journal and the database's file of what has been deleted. Gives the cause if that fails. */
  async #purgeDeleted(): Promise<string | undefined> {
    const journal = this.#journal;
    if (!journal) return 'burnline is stopping. The next start clears its files of the value.';
    const sealed = await journal.seal();
    while (this.lastCommit.position < sealed) await this.commit();
    await journal.release(sealed);
    return this.#thread.calls.compact();
  }

  async reload(config: Config): Promise<void> {
    const routes = this.#createRoutes(config);
    await this.#outboxSenders?.stop();
    this.#earlyGrants?.suspend();
    await this.#thread.calls.configure(config, readersOf(routes));
    this.#earlyGrants?.configure(coreSettingsOf(config));
    this.#outboxSenders = new OutboxSenders(routes, this.#thread.calls);
    await this.#tick();
  }

  /** Also cleans up after a failure, when the calls to the engine reject. */
  async stop(): Promise<void> {
    clearInterval(this.#ticker);
    const journal = this.#journal;
    this.#journal = undefined;
    this.#earlyGrants?.close();
    this.#earlyGrants = undefined;
    await journal?.close();
    await this.commit().catch(() => {});
    await this.#outboxSenders?.stop();
    await this.#thread.calls.close().catch(() => {});
    await this.#thread.terminate();
  }

  #createRoutes(config: Config): Route[] {
    const { counters, log } = this.#context;
    return createRoutes(config, { counters, log, openAnomalies: () => this.#open.list() });
  }

  #onCommit({ notices, ...commit }: Commit): void {
    this.lastCommit = commit;
    this.#earlyGrants?.saved(commit.position);
    this.#open.observe(notices);
    this.#context.notify(notices);
    this.#outboxSenders?.wake(commit.outbox);
    this.#journal?.release(commit.position).catch((error: Error) => {
      this.#context.log.warn(`Cannot delete a finished part of the journal: ${error.message}`);
    });
  }
}

import { isDeepStrictEqual } from 'node:util';
import Database from 'better-sqlite3';
import { type Config, coreSettingsOf } from '../../config/schema.ts';
import { Core, type History, type Input } from '../../core/core.ts';
import type { RequestOutcome } from '../../core/records/budget-requests.ts';
import type { AnomalyEvent } from '../../core/records/events.ts';
import type { Forget } from '../../core/records/forgetting.ts';
import type { Output } from '../../core/records/outputs.ts';
import { packSteps, unpackSteps } from '../../core/records/packed-steps.ts';
import type { DeliveryResult } from '../../core/records/streams.ts';
import { SECOND } from '../../core/records/time.ts';
import { type Item, STAGES } from '../../core/topology.ts';
import type { Bookmarks } from '../../input/receivers/receiver.ts';
import { CACHE_GENERATION } from '../../storage/store/cached-table.ts';
import { type DataDir, openDatabase } from '../../storage/store/data-dir.ts';
import { type Fault, readAcknowledged } from '../../storage/store/journal-segments.ts';
import { type JournalRecord, type Loss, readJournal } from '../../storage/store/journal.ts';
import { Meta } from '../../storage/store/meta.ts';
import type { Reader, Unsent } from '../../storage/store/outbox.ts';
import { SqliteStore } from '../../storage/store/sqlite-store.ts';
import type { Log } from '../../support/log.ts';
import {
  compact,
  eraseDatabase,
  eraseState,
  isCompactionDue,
  type OnProgress,
  type Remaining,
} from '../forgetting.ts';
import { type Committed, OutputStore } from '../output-store.ts';
import type { Unsaved } from './commit-schedule.ts';
import { areSteps, decodeEntry, splitObservations } from './entry.ts';
import { TraceBuffer } from './trace-buffer.ts';

const INPUTS_PER_SAVE = 50;
/** After a stall, all the tasks of a flood settle in one input. Their state must not wait in memory for its end. */
const OUTPUTS_PER_SAVE = 5000;

const JOURNAL_FAULTS: Record<Fault, string> = {
  repaired: 'A journal record had a damaged header, and was read whole. Check the disk.',
  torn: 'A journal file ends inside a record, as it does after a crash during a write.',
  unreadable: 'A part of a journal file is damaged, and was passed over. Check the disk.',
};

export interface Checkpoint {
  /** Of the last journal record that the state includes. */
  position: number;
  streamTime: number;
  /** The wall time of the last input or tick; 0 for a new folder. */
  savedAt: number;
}

export type Commit = Checkpoint & Committed;

/** The result of a journal record that held a request. */
export interface Applied {
  outcome?: RequestOutcome;
  /** A limit or a verdict has changed, and whoever gets the answer must find it in force. */
  mustCommit?: boolean;
}

/** A request that needs no decision does not depend on earlier steps, so those may stay in the trace buffer. */
const mayOvertake = (item: Item): boolean =>
  item.kind === 'request' && !('budget' in item) && (item.action !== 'reserve' || item.granted !== undefined);

/** The core over SQLite. State, view, outbox and journal position change in one transaction. */
export class Engine {
  readonly #dir: DataDir;
  readonly #log: Log;
  readonly #database: Database.Database;
  readonly #stores: SqliteStore[] = [];
  readonly #meta: Meta<{
    checkpoint: Checkpoint;
    history: History;
    firstMinute: number | undefined;
    bookmarks: Bookmarks;
    /** The packed steps that were in the trace buffer. */
    buffered: Uint8Array;
  }>;
  readonly #outputs: OutputStore;
  readonly #core: Core;
  #config: Config;
  #checkpoint: Checkpoint;
  #position: number;
  #wall: number;
  #bookmarks: Bookmarks;
  #firstMinute: number | undefined;
  readonly #buffer = new TraceBuffer();
  #agedAt = performance.now();
  #applied: Applied = {};
  #unsavedItems = 0;

  constructor(dir: DataDir, config: Config, log: Log) {
    this.#dir = dir;
    this.#log = log;
    this.#config = config;
    this.#database = openDatabase(dir.database);
    this.#outputs = new OutputStore(this.#database, config);
    this.#meta = new Meta(this.#database);
    this.#checkpoint = this.#meta.get('checkpoint') ?? { position: 0, streamTime: 0, savedAt: 0 };
    this.#firstMinute = this.#meta.get('firstMinute');
    this.#position = this.#checkpoint.position;
    this.#wall = this.#checkpoint.savedAt;
    this.#bookmarks = this.#meta.get('bookmarks') ?? {};
    this.#core = new Core(coreSettingsOf(config), {
      time: this.#checkpoint.streamTime,
      stores: (stage) => {
        const store = new SqliteStore(this.#database, stage);
        this.#stores.push(store);
        return [store];
      },
      onError: (error, operator) => {
        if (error instanceof Database.SqliteError) throw error;
        log.error(
          { operator, stack: error instanceof Error ? error.stack : error },
          'A record was passed over after an internal error.',
        );
      },
    });
    this.#core.history = this.#meta.get('history') ?? this.#core.history;
    const buffered = this.#meta.get('buffered');
    if (buffered) this.#buffer.admit(unpackSteps(buffered), this.#core.time, this.#core.time);
  }

  /** The earliest minute with any spend or span; absent for a new folder. */
  get firstMinute(): number | undefined {
    return this.#firstMinute;
  }

  get bookmarks(): Bookmarks {
    return this.#bookmarks;
  }

  get checkpoint(): Checkpoint {
    return this.#checkpoint;
  }

  get unsaved(): Unsaved {
    return { items: this.#unsavedItems, isUrgent: this.#outputs.isUrgent };
  }

  /** Handles what the journal holds beyond the saved state. */
  async recover(): Promise<void> {
    const onLoss = ({ from, to }: Loss): void => {
      this.#log.error(
        `The journal's records ${from} to ${to} were acknowledged and cannot be read. Totals and budgets lack their spend.`,
      );
      this.#outputs.notices.drop('damaged_journal_record', to - from + 1);
      this.#position = to;
    };
    const onFault = (fault: Fault, file: string): void => this.#log.warn({ file }, JOURNAL_FAULTS[fault]);
    const options = { acknowledged: readAcknowledged(this.#dir.acknowledged), onFault };
    for await (const record of readJournal(this.#dir.journal, this.#position, onLoss, options))
      this.apply(record);
  }

  apply({ position, body }: JournalRecord): Applied {
    this.#applied = {};
    this.#position = position;
    const { time, wall, items: all, bookmarks } = decodeEntry(body);
    const [observations, items] = splitObservations(all);
    if (bookmarks) {
      const next = { ...this.#bookmarks, ...bookmarks };
      // A write that was reported as failed may have reached the journal, and then it is there twice.
      if (isDeepStrictEqual(next, this.#bookmarks)) return {};
      this.#bookmarks = next;
    }
    this.#unsavedItems += items.length;
    if (!areSteps(items) && !items.every(mayOvertake)) this.flushTraceBuffer();
    this.#wall = wall ?? Math.max(this.#wall, time);
    const ready = areSteps(items) ? this.#buffer.admit(items, this.#core.time, time) : items;
    this.#process({ time, items: observations.length > 0 ? [...observations, ...ready] : ready });
    return this.#applied;
  }

  /** Gives the core the steps that wait for their root. */
  flushTraceBuffer(): void {
    const items = this.#buffer.empty();
    if (items.length > 0) this.#process({ time: this.#core.time, items });
  }

  /**
   * Says whether there was any output. A tick needs no journal: a crash that loses it also loses its effects, and the
   * next tick repeats them.
   */
  tick(time: number, wall: number): boolean {
    this.#wall = wall;
    return this.#process({ time, items: this.#buffer.admit([], this.#core.time, time) });
  }

  /** Fills baselines and reports, and exports nothing. It is one transaction, so a failed import leaves nothing. */
  async importHistory(inputs: AsyncIterable<Input>, wall: number): Promise<void> {
    const keep = (outputs: readonly Output[]): void => {
      // An anomaly that was open before, and ends meanwhile, still needs its resolution.
      this.#storeOutputs(outputs, ({ kind }) => kind === 'anomaly' || kind === 'verdict');
      this.#outputs.notices.take();
    };
    this.flushTraceBuffer();
    this.#outputs.begin();
    this.#wall = wall;
    let end = this.#core.history.end;
    this.#core.history = { end: Infinity, importedAt: Infinity };
    let count = 0;
    for await (const { time, items } of inputs) {
      keep(this.#core.process({ time: Math.min(time, wall), wall, items }));
      end = Math.max(end, time + SECOND);
      if (++count % INPUTS_PER_SAVE === 0) this.#save(true);
    }
    keep(this.#core.finish(wall));
    this.#core.history = { end, importedAt: wall };
    this.#meta.set('history', this.#core.history);
    this.commit();
  }

  configure(config: Config): void {
    this.flushTraceBuffer();
    this.#outputs.flush(this.#core.time);
    this.#outputs.configure(config);
    this.#core.configure(coreSettingsOf(config));
    this.#config = config;
  }

  /** It is not journalled: the next commit holds all of it, and a kill before that leaves none. */
  forget(request: Forget, onProgress: OnProgress): Remaining {
    this.flushTraceBuffer();
    this.#process({ time: this.#core.time, items: [request] });
    this.#save(false);
    const ofState = STAGES.flatMap((stage, index) => {
      onProgress({ phase: 'state', done: index / STAGES.length });
      return eraseState(this.#stores[index] as SqliteStore, stage, request);
    });
    const ofTables = eraseDatabase(this.#database, request, onProgress);
    // New operators and a new writer have no caches from which to write the value back.
    this.configure(this.#config);
    return [...ofState, ...ofTables];
  }

  get isCompactionDue(): boolean {
    return isCompactionDue(this.#database);
  }

  /** Call it right after a commit. Gives the cause if it fails. */
  compact(): string | undefined {
    return compact(this.#database, this.#dir);
  }

  setReaders(readers: readonly Reader[]): void {
    this.#outputs.setReaders(readers);
  }

  unsent(exporter: string, limit: number): Unsent {
    return this.#outputs.unsent(exporter, limit);
  }

  markSent(exporter: string, through: number, dispatches: readonly DeliveryResult[]): void {
    this.#outputs.markSent(exporter, through, dispatches);
  }

  openAnomalies(): AnomalyEvent[] {
    return this.#outputs.openAnomalies();
  }

  /** With `keepsBuffer`, steps go on waiting for their root, and are saved as they are. */
  commit(keepsBuffer = false): Commit {
    if (!keepsBuffer) this.flushTraceBuffer();
    const savedAt = this.#wall;
    const streamTime = this.#core.time;
    const age = performance.now() - this.#agedAt >= CACHE_GENERATION;
    if (age) this.#agedAt = performance.now();
    this.#outputs.begin();
    for (const store of this.#stores) store.save(age);
    this.#checkpoint = { position: this.#position, streamTime, savedAt };
    this.#meta.set('checkpoint', this.#checkpoint);
    this.#meta.set('bookmarks', this.#bookmarks);
    this.#meta.set('firstMinute', this.#firstMinute);
    this.#meta.set('buffered', packSteps(this.#buffer.steps));
    this.#unsavedItems = 0;
    return { ...this.#checkpoint, ...this.#outputs.commit(streamTime, savedAt) };
  }

  /** Whatever is not committed is given up. */
  close(): void {
    this.#database.close();
  }

  #save(age: boolean): void {
    for (const store of this.#stores) store.save(age);
    this.#outputs.flush(this.#core.time);
  }

  #process({ time, items }: Input): boolean {
    this.#outputs.begin();
    let [count, saved] = [0, 0];
    let isSilent = false;
    this.#core.stream({ time, items, wall: this.#wall }, (outputs) => {
      this.#storeOutputs(outputs, () => true);
      // Empty portions in a row mean thousands of timers that only delete state, as when an import's ids expire.
      const isExpiring = isSilent && outputs.length === 0;
      isSilent = outputs.length === 0;
      if ((count += outputs.length) < saved + OUTPUTS_PER_SAVE && !isExpiring) return;
      this.#save(false);
      saved = count;
    });
    return count > 0;
  }

  #storeOutputs(outputs: readonly Output[], isExported: (output: Output) => boolean): void {
    // An answer goes straight to whoever asked.
    this.#outputs.add(outputs, isExported, ({ kind }) => kind !== 'answer');
    for (const output of outputs) {
      if (output.kind === 'answer') this.#applied.outcome = output.outcome;
      if (output.kind === 'verdict' || output.kind === 'limits_changed') this.#applied.mustCommit = true;
      if (output.kind === 'ledger')
        this.#firstMinute = Math.min(output.minute, this.#firstMinute ?? Infinity);
    }
  }
}

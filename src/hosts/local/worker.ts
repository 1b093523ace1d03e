// The engine's thread. SQLite calls block, so they stay off the thread that acknowledges spans.
import { getPriority, setPriority } from 'node:os';
import { parentPort, workerData } from 'node:worker_threads';
import { createBirpc } from 'birpc';
import type { Config } from '../../config/schema.ts';
import type { RequestOutcome } from '../../core/records/budget-requests.ts';
import type { AnomalyEvent } from '../../core/records/events.ts';
import type { Forget } from '../../core/records/forgetting.ts';
import { PACKING_POOL_BYTES } from '../../core/records/packing.ts';
import type { DeliveryResult } from '../../core/records/streams.ts';
import { SECOND } from '../../core/records/time.ts';
import type { Bookmarks } from '../../input/receivers/receiver.ts';
import { dataDirAt } from '../../storage/store/data-dir.ts';
import type { JournalRecord } from '../../storage/store/journal.ts';
import type { Reader, Unsent } from '../../storage/store/outbox.ts';
import type { ForgetProgress } from '../../storage/view/shapes/forget.ts';
import { createLog } from '../../support/log.ts';
import type { Remaining } from '../forgetting.ts';
import { CommitTimer } from './commit-schedule.ts';
import { type Checkpoint, type Commit, Engine } from './engine.ts';

/** Ticks with no output change only the time, so they are committed only this often. */
const IDLE_WAIT = 10 * SECOND;
const LOWEST_PRIORITY = 19;

export interface EngineCalls {
  recover(readers: readonly Reader[]): Promise<Recovered>;
  /** Gives the answer, if the record holds a request. */
  apply(record: JournalRecord): RequestOutcome | undefined;
  tick(time: number, wall: number): void;
  configure(config: Config, readers: readonly Reader[]): void;
  unsent(exporter: string, limit: number): Unsent;
  markSent(exporter: string, through: number, dispatches: readonly DeliveryResult[]): void;
  forget(request: Forget): Remaining;
  /** Gives the cause if it fails. */
  compact(): string | undefined;
  commit(): void;
  close(): void;
}

export interface Recovered extends Checkpoint {
  openAnomalies: AnomalyEvent[];
  bookmarks: Bookmarks;
  /** A forget was cut off after its commit. */
  isCompactionDue: boolean;
}

export interface HostCalls {
  committed(commit: Commit): void;
  forgetting(progress: ForgetProgress): void;
}

// On a busy machine the thread that acknowledges goes first. Only Linux gives each thread a priority of its own.
if (process.platform === 'linux') setPriority(Math.min(LOWEST_PRIORITY, getPriority() + 5));

Buffer.poolSize = PACKING_POOL_BYTES;

const config = workerData as Config;
const engine = new Engine(dataDirAt(config.service.data_dir), config, createLog(config.service.log));
const timer = new CommitTimer(() => engine.unsaved, commit);
const { commitSoon } = timer;

function commit(isHeavy = false): void {
  if (!isHeavy) engine.flushTraceBuffer();
  const began = performance.now();
  void host.committed(engine.commit(isHeavy));
  timer.committed(performance.now() - began);
  // If input ends now, another commit must follow for the steps that still wait.
  if (isHeavy) commitSoon();
}

const calls: EngineCalls = {
  async recover(readers) {
    engine.setReaders(readers);
    await engine.recover();
    commit();
    return {
      ...engine.checkpoint,
      openAnomalies: engine.openAnomalies(),
      bookmarks: engine.bookmarks,
      isCompactionDue: engine.isCompactionDue,
    };
  },
  apply(record) {
    const { outcome, mustCommit } = engine.apply(record);
    if (outcome && mustCommit) commit();
    else commitSoon();
    return outcome;
  },
  tick(time, wall) {
    if (engine.tick(time, wall) || Math.abs(wall - engine.checkpoint.savedAt) >= IDLE_WAIT) commitSoon();
  },
  configure(next, readers) {
    engine.configure(next);
    engine.setReaders(readers);
    commit();
  },
  unsent: (exporter, limit) => engine.unsent(exporter, limit),
  markSent(exporter, through, dispatches) {
    engine.markSent(exporter, through, dispatches);
    // Until the commit, a crash would send these again, and an anomaly could page twice.
    if (dispatches.length > 0) commit();
    else commitSoon();
  },
  forget(request) {
    const remaining = engine.forget(request, (progress) => void host.forgetting(progress));
    commit();
    return remaining;
  },
  compact() {
    commit();
    return engine.compact();
  },
  commit: () => commit(),
  close() {
    commit();
    engine.close();
  },
};

const host = createBirpc<HostCalls, EngineCalls>(calls, {
  post: (message) => parentPort?.postMessage(message),
  on: (listener) => void parentPort?.on('message', listener),
  eventNames: ['committed', 'forgetting'],
  // After any failure memory may be ahead of the disk. Only a new thread, started from the disk, is sound.
  onFunctionError(error) {
    engine.close();
    setImmediate(() => {
      throw error;
    });
    parentPort?.removeAllListeners('message');
    return true;
  },
});

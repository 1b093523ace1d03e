// The loop that runs every job of a cluster: fence its last owner, restore, and then commit one step at a time.
import { setMaxListeners } from 'node:events';
import type { SpanReader } from '../../core/genai/index.ts';
import type { AnomalyEvent } from '../../core/records/events.ts';
import { SECOND } from '../../core/records/time.ts';
import type { Topology } from '../../core/topology.ts';
import { Connection } from '../../kafka/connection.ts';
import { hasCode, type OutageLog, pause } from '../../kafka/errors.ts';
import type { TailContext } from '../../kafka/tail.ts';
import { Transactions } from '../../kafka/transactions.ts';
import type { Write } from '../../kafka/writer.ts';
import type { Counters } from '../../support/counters.ts';
import type { Log } from '../../support/log.ts';
import { checkpointRecord, type Restore } from './changelog.ts';
import { NewerFormat } from './format.ts';
import { LostState, registryOf } from './lost-state.ts';
import type { ClusterConfig, JobSpec } from './plan.ts';
import { prefixOf } from './topics.ts';

/** How long a commit that is under way gets to finish when its job is stopped. */
const GRACE = 3 * SECOND;
const RESTART_WAIT = SECOND;
/** Under heavy input a commit waits this many intervals, since a few large ones cost far less than many small ones. */
const HEAVY = { intervals: 4, longestWait: 2 * SECOND };

/** What the jobs of one instance share. A reload or a rebalance changes it in place. */
export interface SharedContext {
  config: ClusterConfig;
  topology: Topology;
  reader: SpanReader;
  sources: readonly string[];
  openAnomalies: readonly AnomalyEvent[];
  /** Until this `performance.now()`, no commit is put off: a budget is near its limit, or someone waits. */
  urgentUntil: number;
  readonly counters: Counters;
  readonly log: Log;
  readonly outages: OutageLog;
  /** Resolves once Kafka has confirmed that the last assignment still holds. */
  confirm(): Promise<void>;
  fail(error: Error): void;
}

/** For one run of a job: from its fencing to its first error, or its stop. */
export interface JobContext extends Restore, TailContext {
  shared: SharedContext;
  /** Runs when this run of the job ends. */
  defer(cleanUp: () => unknown): void;
}

/** One transaction. */
export interface JobStep {
  writes: Write[];
  /** It says where the input stands, so offsets, state and outputs are committed as one. */
  checkpoint: object;
  /** For what may happen only once the step is committed. It must not reject. */
  committed?(): void | Promise<void>;
}

export interface Job {
  /** Offsets or records that wait for it. While there are any, it does not pause between steps. */
  readonly backlog: number;
  /** Someone may be waiting for its next step, so it does not pause then either. */
  readonly isAwaited?: boolean;
  /** Its input is heavy, so its next step may be put off. */
  readonly isHeavy?: boolean;
  /** Reads some input and handles it. Gives nothing if there is nothing worth a commit. */
  step(): Promise<JobStep | undefined>;
}

/** Keeps one job going until it is stopped. After any error memory may be ahead of Kafka, so it starts afresh. */
export class JobRunner {
  readonly spec: JobSpec;
  /** Absent while it restores. */
  job: Job | undefined;
  readonly #open: (context: JobContext) => Promise<Job>;
  readonly #shared: SharedContext;
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;

  constructor(spec: JobSpec, open: (context: JobContext) => Promise<Job>, shared: SharedContext) {
    this.spec = spec;
    this.#open = open;
    this.#shared = shared;
    this.#running = this.#run();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#running;
    this.#shared.outages.forget(this.spec.name);
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping;
    const { outages, confirm, fail } = this.#shared;
    const stopped = new Promise((resolve) => signal.addEventListener('abort', resolve));
    while (!signal.aborted) {
      try {
        await this.#runOnce();
      } catch (error) {
        if (signal.aborted) return;
        if (error instanceof NewerFormat || error instanceof LostState) return fail(error);
        // Being fenced is how a job usually learns that it has moved.
        if (!hasCode(error, 'INVALID_PRODUCER_EPOCH', 'INVALID_TXN_STATE'))
          outages.failed(this.spec.name, error);
        // The last to fence wins, so an instance that was frozen must not take the job back from its new owner.
        await pause(RESTART_WAIT, signal);
        await Promise.race([confirm(), stopped]);
      }
    }
  }

  async #runOnce(): Promise<void> {
    const shared = this.#shared;
    const { counters, log, outages } = shared;
    const { cluster } = shared.config.service;
    const { name, changelog } = this.spec;
    const thisRun = new AbortController();
    const { signal } = thisRun;
    const connection = new Connection(cluster);
    let graceTimer: NodeJS.Timeout | undefined;
    const onStop = (): void => {
      thisRun.abort();
      graceTimer = setTimeout(connection.close, this.job ? GRACE : 0);
    };
    const cleanUps: (() => unknown)[] = [];
    setMaxListeners(0, signal);
    this.#stopping.signal.addEventListener('abort', onStop);
    try {
      const began = performance.now();
      const transactions = await Transactions.fence(connection, `${prefixOf(cluster)}.${name}`);
      const job = (this.job = await this.#open({
        connection,
        transactions,
        job: name,
        changelog,
        registry: registryOf(cluster, changelog),
        shared,
        log,
        outages,
        signal,
        onLoss: (offsets) => counters.dropped('deleted_by_kafka', offsets),
        defer: (cleanUp) => void cleanUps.push(cleanUp),
      }));
      log.debug({ job: name, ms: Math.round(performance.now() - began) }, 'A job is restored.');
      while (!signal.aborted) {
        const step = await job.step();
        if (!step) continue;
        await transactions.commit([
          ...step.writes,
          { ...changelog, records: [checkpointRecord(name, step.checkpoint)] },
        ]);
        outages.recovered(name);
        await step.committed?.();
        // All jobs wake at the same multiples of the interval, so a stage gets the batches of all its senders at about
        // one time.
        const isPutOff = job.isHeavy && performance.now() >= shared.urgentUntil;
        const interval = Math.min(
          HEAVY.longestWait,
          cluster.commit_interval * (isPutOff ? HEAVY.intervals : 1),
        );
        if (job.backlog === 0 && !job.isAwaited) await pause(interval - (Date.now() % interval), signal);
      }
    } finally {
      this.job = undefined;
      this.#stopping.signal.removeEventListener('abort', onStop);
      clearTimeout(graceTimer);
      thisRun.abort();
      connection.close();
      for (const cleanUp of cleanUps) await cleanUp();
    }
  }
}

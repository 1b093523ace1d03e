// The thread that runs this instance's jobs. The core and SQLite block, so they stay off the thread that
// acknowledges spans and sends heartbeats.
import { mkdirSync, rmSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { workerData } from 'node:worker_threads';
import type { AnomalyEvent } from '../../core/records/events.ts';
import { PACKING_POOL_BYTES } from '../../core/records/packing.ts';
import { SECOND } from '../../core/records/time.ts';
import { OutageLog } from '../../kafka/errors.ts';
import type { Counters } from '../../support/counters.ts';
import { createLog } from '../../support/log.ts';
import { JobRunner, type SharedContext } from './job.ts';
import { openJob, rulesOf } from './open.ts';
import type { ClusterConfig, JobSpec } from './plan.ts';
import { scratchFolder } from './stage-job.ts';
import { serveThread } from './thread.ts';

export interface JobsCalls {
  /** Runs these jobs and no others. */
  assign(specs: JobSpec[], sources: string[]): Promise<void>;
  configure(config: ClusterConfig): Promise<void>;
  setOpenAnomalies(events: AnomalyEvent[]): void;
  /** Keeps commits from being put off for a while. */
  hurry(): void;
  stop(): Promise<void>;
}

export interface JobsReport {
  backlog: number;
  outbox: Record<string, number>;
}

export interface JobsHost extends Counters {
  confirm(): Promise<void>;
  report(report: JobsReport): void;
  fail(message: string): void;
}

const URGENT_FOR = 15 * SECOND;

Buffer.poolSize = PACKING_POOL_BYTES;

const runners = new Map<string, JobRunner>();
let changing = Promise.resolve();

function start(specs: readonly JobSpec[]): void {
  for (const spec of specs) {
    if (!runners.has(spec.name))
      runners.set(spec.name, new JobRunner(spec, (context) => openJob(spec, context), shared));
  }
}

async function stopWhere(isOver: (spec: JobSpec) => boolean): Promise<void> {
  const over = [...runners.values()].filter(({ spec }) => isOver(spec));
  for (const { spec } of over) runners.delete(spec.name);
  await Promise.all(over.map((runner) => runner.stop()));
}

const inTurn = (change: () => Promise<void>): Promise<void> => (changing = changing.then(change));

const host = serveThread<JobsHost, JobsCalls>({
  assign: (specs, sources) =>
    inTurn(async () => {
      const names = new Set(specs.map(({ name }) => name));
      shared.sources = sources;
      await stopWhere(({ name }) => !names.has(name));
      start(specs);
    }),
  configure: (config) =>
    inTurn(async () => {
      const before = shared.config.exporters;
      // The rebalance that follows a reload starts again those that remain.
      await stopWhere(
        (spec) =>
          spec.kind === 'export' &&
          !isDeepStrictEqual(before[spec.exporter], config.exporters[spec.exporter]),
      );
      Object.assign(shared, rulesOf(config));
    }),
  setOpenAnomalies(events) {
    shared.openAnomalies = events;
  },
  hurry() {
    shared.urgentUntil = performance.now() + URGENT_FOR;
  },
  stop: () => inTurn(() => stopWhere(() => true)),
});

const config = workerData as ClusterConfig;
const log = createLog(config.service.log);
const shared: SharedContext = {
  ...rulesOf(config),
  sources: [],
  openAnomalies: [],
  urgentUntil: 0,
  counters: host,
  log,
  outages: new OutageLog(log, 'The cluster'),
  // An assignment that came before the answer must have been applied.
  confirm: () => host.confirm().then(() => changing),
  fail: (error) => void host.fail(error.message),
};

rmSync(scratchFolder(config.service.data_dir), { recursive: true, force: true });
mkdirSync(scratchFolder(config.service.data_dir));

setInterval(() => {
  const report: JobsReport = { backlog: 0, outbox: {} };
  for (const { spec, job } of runners.values()) {
    const backlog = job?.backlog ?? 0;
    if (spec.kind === 'export') report.outbox[spec.exporter] = (report.outbox[spec.exporter] ?? 0) + backlog;
    else report.backlog += backlog;
  }
  void host.report(report);
}, SECOND);

// The thread that fills this instance's view from the cluster's outputs. Any error here ends the service.
import { setMaxListeners } from 'node:events';
import { workerData } from 'node:worker_threads';
import type { AnomalyEvent } from '../../core/records/events.ts';
import { SECOND } from '../../core/records/time.ts';
import { nameOf, type TopicPartition } from '../../kafka/connection.ts';
import { OutageLog } from '../../kafka/errors.ts';
import { Tail } from '../../kafka/tail.ts';
import type { Reader } from '../../storage/store/outbox.ts';
import { createLog } from '../../support/log.ts';
import { CommitTimer } from '../local/commit-schedule.ts';
import type { OutboxCalls } from '../local/outbox-senders.ts';
import { type OutputContents, outputsOf, BatchReader } from './batches.ts';
import type { ClusterConfig } from './plan.ts';
import { serveThread } from './thread.ts';
import { topicOf } from './topics.ts';
import { type ViewCommit, ViewStore } from './view-store.ts';

const FETCH_WAIT = 2 * SECOND;

export interface ViewCalls extends OutboxCalls {
  /** Gives the anomalies that were open before anything new was read. */
  start(readers: Reader[]): AnomalyEvent[];
  configure(config: ClusterConfig, readers: Reader[]): void;
  close(): void;
}

export interface ViewReport extends ViewCommit {
  /** Wall-clock time. The view covers all input that Kafka had by then. */
  asOf: number;
  /** It has yet to read all that the topics held when it started. */
  isCatchingUp: boolean;
  isCutOff: boolean;
  /** The commit held an output that could not wait. */
  wasUrgent: boolean;
}

export interface ViewHost {
  committed(report: ViewReport): void;
}

const config = workerData as ClusterConfig;
const { cluster } = config.service;
const log = createLog(config.service.log);
const store = new ViewStore(config);
const closing = new AbortController();
const outages = new OutageLog(log, 'The view');
/** For each partition, when all that it held had last been read. */
const readAt = new Map<Tail, number>();
let progressAsOf = 0;
const timer = new CommitTimer(() => store.unsaved, commit);
const { commitSoon } = timer;

function commit(): void {
  if (closing.signal.aborted) return;
  const began = performance.now();
  const oldest = Math.min(...readAt.values());
  void host.committed({
    wasUrgent: store.outputs.isUrgent,
    ...store.commit(),
    asOf: Math.min(progressAsOf, oldest),
    isCatchingUp: oldest === 0,
    isCutOff: [...readAt.keys()].some(({ failingSince }) => failingSince !== undefined),
  });
  timer.committed(performance.now() - began);
}

async function follow(source: TopicPartition): Promise<void> {
  const { signal } = closing;
  const name = nameOf(source);
  const cursor = store.cursorOf(name) ?? { resume: 0, read: 0 };
  const onLoss = (offsets: number): void => store.outputs.notices.drop('missing_from_view', offsets);
  const tail = new Tail(cluster, source, cursor.resume, { log, outages, signal, onLoss });
  const reader = new BatchReader<OutputContents>(tail, cursor, () =>
    store.outputs.notices.drop('damaged_internal_record', 1),
  );
  readAt.set(tail, 0);
  try {
    for (;;) {
      const batches = await reader.read(tail.lag > 0 ? 0 : FETCH_WAIT);
      const fresh = batches.filter(({ isRepeat }) => !isRepeat);
      let hasAnswer = false;
      // One at a time, so that each batch's outputs are freed while they are young.
      for (const batch of fresh) {
        const contents = outputsOf(batch);
        store.apply(contents);
        progressAsOf = contents.progress?.asOf ?? progressAsOf;
        hasAnswer ||= contents.outputs.some(({ kind }) => kind === 'answer');
      }
      store.moveCursor(name, reader.cursor);
      // An agent waits for each answer.
      if (tail.lag === 0 && hasAnswer) commit();
      else if (fresh.length > 0 || readAt.get(tail) === 0) commitSoon();
      if (tail.lag === 0) readAt.set(tail, Date.now());
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
}

const host = serveThread<ViewHost, ViewCalls>({
  start(readers) {
    store.configure(config, readers);
    setMaxListeners(0, closing.signal);
    void follow({ topic: topicOf(cluster, 'events'), partition: 0 });
    for (let partition = 0; partition < cluster.partitions; partition++) {
      void follow({ topic: topicOf(cluster, 'outputs'), partition });
    }
    commit();
    // An outage brings no records, and the main thread must still get a report.
    setInterval(commitSoon, FETCH_WAIT);
    return store.outputs.openAnomalies();
  },
  configure(next, readers) {
    store.configure(next, readers);
    commit();
  },
  unsent: async (exporter, limit) => store.outputs.unsent(exporter, limit),
  async markSent(exporter, through, dispatches) {
    store.outputs.markSent(exporter, through, dispatches);
    commit();
  },
  close() {
    commit();
    closing.abort();
    store.close();
  },
});

// Feeds one exporter from one partition of the cluster's outputs.
import type { z } from 'zod';
import type { ExporterSettings, KafkaExporterSettings } from '../../config/sections/exporters.ts';
import { type DeliveryResult, type Exportable, streamOf } from '../../core/records/streams.ts';
import { SECOND } from '../../core/records/time.ts';
import type { EXPORT_CHECKPOINT } from '../../core/stored/cluster.ts';
import { compileFilter } from '../../exporters/filter.ts';
import { createRoute } from '../../exporters/index.ts';
import { toWrites } from '../../exporters/kafka-writer.ts';
import { toMessage } from '../../exporters/message.ts';
import { ensureTopic } from '../../kafka/admin.ts';
import { startOffset } from '../../kafka/offsets.ts';
import { Tail } from '../../kafka/tail.ts';
import type { Write } from '../../kafka/writer.ts';
import { type OutputContents, outputsOf, BatchReader, toBatch } from './batches.ts';
import { restore } from './changelog.ts';
import type { Job, JobContext, JobStep } from './job.ts';
import { offsetMirror } from './offset-followers.ts';
import { type ExportSpec, isTransactional } from './plan.ts';
import { topicOf } from './topics.ts';

const FETCH_WAIT = SECOND;
/**
 * A commit shows that this instance still owns the job. If the last one is older than this, it commits before it
 * sends.
 */
const OWNERSHIP_TRUSTED_FOR = 2 * SECOND;
const IDLE_COMMIT = 10 * SECOND;
const KAFKA_BATCH = 5000;
/** Kafka's default limit, less room for the key and the headers. */
const KAFKA_RECORD_BYTES = 1_000_000;

type ExportCheckpoint = z.output<typeof EXPORT_CHECKPOINT>;

interface Sender {
  batch: number;
  /** Sends the records, or gives the writes that do. */
  send(
    records: readonly Exportable[],
  ): Promise<{ writes: Write[]; dispatches: DeliveryResult[]; committed?(): void }>;
}

/** At least once. */
function routeSender(id: string, settings: ExporterSettings, { shared, signal, defer }: JobContext): Sender {
  const { counters, log } = shared;
  const route = createRoute(id, settings, { counters, log, openAnomalies: () => shared.openAnomalies });
  defer(() => route.stop());
  return {
    batch: route.batch,
    send: async (records) => ({ writes: [], dispatches: await route.deliver(records, signal) }),
  };
}

/** Exactly once, since the records and the checkpoint share a transaction. */
function kafkaSender(
  id: string,
  settings: KafkaExporterSettings,
  { connection, shared }: JobContext,
): Sender {
  const wants = compileFilter(settings, false);
  return {
    batch: KAFKA_BATCH,
    async send(records) {
      const wanted = records.filter(wants);
      if (wanted.length === 0) return { writes: [], dispatches: [] };
      const all = toWrites(
        wanted.map(toMessage),
        settings.topic,
        await ensureTopic(connection, settings.topic),
      );
      const fits = all.map((write) => Buffer.byteLength(write.records[0]?.value ?? '') <= KAFKA_RECORD_BYTES);
      const writes = all.filter((_, index) => fits[index]);
      const dispatches = wanted.flatMap((record, index): DeliveryResult[] => {
        if (record.kind !== 'anomaly') return [];
        const error = fits[index] ? undefined : 'it is too large for a Kafka record';
        return [
          { exporter: id, anomaly: record.event.subject, event: record.event.id, time: Date.now(), error },
        ];
      });
      const committed = (): void => {
        shared.counters.exported(id, 'sent', writes.length);
        shared.counters.exported(id, 'rejected', all.length - writes.length);
      };
      return { writes, dispatches, committed };
    },
  };
}

export async function openExportJob(spec: ExportSpec, context: JobContext): Promise<Job> {
  const { connection, shared } = context;
  const { cluster } = shared.config.service;
  const settings = shared.config.exporters[spec.exporter] as ExporterSettings;
  const saved = await restore<ExportCheckpoint>(context);
  const first = saved ? 0 : await startOffset(connection, spec.group, spec.input);
  let { cursor, done } = saved ?? { cursor: { resume: first, read: first }, done: 0 };
  // The views count damaged records.
  const reader = new BatchReader<OutputContents>(
    new Tail(cluster, spec.input, cursor.resume, context),
    cursor,
    () => {},
  );
  const sender =
    settings.type === 'kafka' && isTransactional(settings, cluster)
      ? kafkaSender(spec.exporter, settings, context)
      : routeSender(spec.exporter, settings, context);
  const mirror = offsetMirror(context, connection, spec.group, spec.input);
  let toSkip = done;
  let queue: Exportable[] = [];
  let committedAt = 0;

  async function refill(): Promise<void> {
    const records = (await reader.read(FETCH_WAIT))
      .flatMap((batch) => (batch.isRepeat ? [] : outputsOf(batch).outputs))
      .filter((output): output is Exportable => streamOf(output) === spec.stream);
    queue = records.slice(toSkip);
    toSkip = Math.max(0, toSkip - records.length);
  }

  async function step(): Promise<JobStep | undefined> {
    if (queue.length === 0) await refill();
    const age = Date.now() - committedAt;
    if (queue.length === 0 && age < IDLE_COMMIT) {
      advanceCursor();
      return undefined;
    }
    const records = age < OWNERSHIP_TRUSTED_FOR ? queue.slice(0, sender.batch) : [];
    const { writes, dispatches, committed } = await sender.send(records);
    queue = queue.slice(records.length);
    done += records.length;
    advanceCursor();
    if (dispatches.length > 0) {
      writes.push(toBatch({ topic: topicOf(cluster, 'events'), partition: 0 }, spec.name, { dispatches }));
    }
    return {
      writes,
      checkpoint: { cursor, done } satisfies ExportCheckpoint,
      committed() {
        committedAt = Date.now();
        committed?.();
        mirror(cursor.resume);
      },
    };
  }

  /** Moves the cursor once all that was read is sent. */
  function advanceCursor(): void {
    if (queue.length > 0 || toSkip > 0) return;
    cursor = reader.cursor;
    done = 0;
  }

  return {
    get backlog() {
      return queue.length + reader.tail.lag;
    },
    step,
  };
}

import { SECOND } from '../core/records/time.ts';
import { type Connection, nameOf, type TopicPartition } from './connection.ts';
import { retrying } from './errors.ts';
import {
  type Broker,
  type ByTopic,
  type OutgoingRecord,
  murmur2,
  produce,
  type ProducerId,
} from './kafkajs.ts';
import { encodeProduce } from './produce.ts';

/** A batch stays under Kafka's default `max.message.bytes`, as long as each record does. */
const BATCH_BYTES = 900_000;
const RECORD_OVERHEAD = 100;
/** The partitions of one request, which keeps it far below a broker's limit of 100 MiB. */
const BATCHES_PER_REQUEST = 32;
const REPLICATION_TIMEOUT = 20 * SECOND;
const SEQUENCES = 2 ** 31;

export interface Write extends TopicPartition {
  records: readonly OutgoingRecord[];
}

interface Batch extends TopicPartition {
  messages: OutgoingRecord[];
  firstSequence: number;
}

/** An identity under which the brokers drop repeats, and its next sequence number in each partition. */
export interface Producer {
  id: ProducerId;
  sequences: Map<string, number>;
}

/** The partition that Kafka's Java client would choose. */
export function partitionOfKey(key: string, partitions: number): number {
  return (murmur2(key) & 0x7fffffff) % partitions;
}

export function byTopic<Entry extends { topic: string }>(entries: readonly Entry[]): ByTopic<Entry> {
  const topics = new Map<string, Entry[]>();
  for (const entry of entries) {
    const known = topics.get(entry.topic);
    if (known) known.push(entry);
    else topics.set(entry.topic, [entry]);
  }
  return [...topics].map(([topic, partitions]) => ({ topic, partitions }));
}

/** Each partition's batches, in order. */
function toBatches(writes: readonly Write[], producer: Producer | undefined): Batch[][] {
  const queues = new Map<string, { batches: Batch[]; room: number; sequence: number }>();
  for (const { topic, partition, records } of writes) {
    const name = nameOf({ topic, partition });
    const queue = queues.get(name) ?? { batches: [], room: 0, sequence: producer?.sequences.get(name) ?? 0 };
    queues.set(name, queue);
    for (const record of records) {
      const size =
        RECORD_OVERHEAD + Buffer.byteLength(record.key ?? '') + Buffer.byteLength(record.value ?? '');
      if (size > queue.room) {
        queue.batches.push({ topic, partition, messages: [], firstSequence: queue.sequence });
        queue.room = BATCH_BYTES;
      }
      queue.batches.at(-1)?.messages.push(record);
      queue.room -= size;
      queue.sequence = (queue.sequence + 1) % SEQUENCES;
    }
    producer?.sequences.set(name, queue.sequence);
  }
  return [...queues.values()].map(({ batches }) => batches);
}

/**
 * Sends the batches to their present leaders, and removes those that are acknowledged from `unsent`. kafkajs's producer
 * tracks them by broker instead, and so loses or repeats a batch whose leader moves.
 */
async function sendOnce(
  connection: Connection,
  unsent: Set<Batch>,
  id: ProducerId | undefined,
): Promise<void> {
  const byLeader = new Map<Broker, Batch[]>();
  for (const batch of unsent) {
    const leader = await connection.leader(batch);
    byLeader.set(leader, [...(byLeader.get(leader) ?? []), batch]);
  }
  const results = await Promise.allSettled(
    [...byLeader].map(async ([leader, batches]) => {
      await produce(
        leader,
        encodeProduce({ ...id, timeout: REPLICATION_TIMEOUT, topicData: byTopic(batches) }),
      );
      for (const batch of batches) unsent.delete(batch);
    }),
  );
  for (const result of results) if (result.status === 'rejected') throw result.reason;
}

/**
 * Resolves once all in-sync replicas have the records, in order within each partition. It retries for `retryFor`
 * milliseconds, which without a `producer` can write a record twice.
 */
export async function write(
  connection: Connection,
  writes: readonly Write[],
  retryFor: number,
  producer?: Producer,
): Promise<void> {
  const queues = toBatches(writes, producer);
  for (;;) {
    const waiting = queues.filter((batches) => batches.length > 0).slice(0, BATCHES_PER_REQUEST);
    if (waiting.length === 0) return;
    const unsent = new Set(waiting.flatMap((batches) => batches.splice(0, 1)));
    const action = `write to topic ${[...new Set([...unsent].map(({ topic }) => topic))].join(' or ')}`;
    await retrying(retryFor, () => connection.call(action, () => sendOnce(connection, unsent, producer?.id)));
  }
}

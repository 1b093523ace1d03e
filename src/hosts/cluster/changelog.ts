// A job's partition of a compacted topic. A key is one letter for its kind, and then a name.
import { randomUUID } from 'node:crypto';
import type { Clock } from '../../core/engine/store.ts';
import { SECOND } from '../../core/records/time.ts';
import type { KafkaRecord } from '../../kafka/batches.ts';
import type { Connection, TopicPartition } from '../../kafka/connection.ts';
import { COORDINATOR_TIMEOUT, retrying } from '../../kafka/errors.ts';
import type { OutgoingRecord } from '../../kafka/kafkajs.ts';
import { edgeOffset, fetchFrom } from '../../kafka/reader.ts';
import type { Transactions } from '../../kafka/transactions.ts';
import { decode, encode } from '../../core/records/codec.ts';
import { readPart, toParts } from './format.ts';
import { LostState } from './lost-state.ts';

/**
 * `stream` and `wall` are the timers of each clock. A restore reads up to its own `barrier`. `origin` is a job's
 * first record (see lost-state.ts). A `segment` holds the values and stream timers of several traces.
 */
export const KINDS = {
  barrier: 'b',
  checkpoint: 'c',
  origin: 'o',
  segment: 's',
  stream: 't',
  wall: 'w',
  value: 'v',
} as const;

export const valueKey = (table: string, key: string): string => KINDS.value + JSON.stringify([table, key]);

export const segmentKey = (id: number): string => `${KINDS.segment}[${id}]`;

export const timerKey = (clock: Clock, operator: string, key: string): string =>
  KINDS[clock] + JSON.stringify([operator, key]);

/** The key of one part of a value. */
export const partKey = (key: string, index: number): string => (index === 0 ? key : `${key}${index}`);

/** For what is sure to fit in one record. */
export function smallRecord(key: string, value: unknown): OutgoingRecord {
  return { key, value: value === undefined ? null : (toParts(encode(value))[0] as Buffer) };
}

/** Gives nothing for a tombstone, or for a value that burnline did not write. */
export function readSmall<Value>(value: Buffer | null): Value | undefined {
  const part = readPart(value);
  try {
    return part && decode<Value>(part.body);
  } catch {
    return undefined;
  }
}

export const checkpointRecord = (job: string, checkpoint: object): OutgoingRecord =>
  smallRecord(KINDS.checkpoint + job, checkpoint);

export const timerRecord = (
  clock: Clock,
  operator: string,
  key: string,
  at: number | undefined,
): OutgoingRecord => smallRecord(timerKey(clock, operator, key), at);

export interface Restore {
  connection: Connection;
  /** Already fenced, so that nobody else can add to the job's state. */
  transactions: Transactions;
  job: string;
  changelog: TopicPartition;
  /** A partition of another topic, with the second copy of the job's `origin` record. */
  registry: TopicPartition;
}

/** Reads up to a record of its own, since the end that Kafka reports falls short while any transaction is open. */
async function readCommitted(
  { connection, transactions, job }: Restore,
  source: TopicPartition,
  onRecord: (key: string, record: KafkaRecord) => void,
): Promise<void> {
  const nonce = randomUUID();
  await transactions.commit([{ ...source, records: [smallRecord(KINDS.barrier + job, nonce)] }]);
  let offset = await retrying(COORDINATOR_TIMEOUT, () => edgeOffset(connection, source, 'earliest'));
  for (;;) {
    const { records, next } = await retrying(COORDINATOR_TIMEOUT, () =>
      fetchFrom(connection, source, offset, SECOND),
    );
    for (const record of records) {
      const key = String(record.key);
      if (key === KINDS.barrier + job && readSmall(record.value) === nonce) return;
      onRecord(key, record);
    }
    offset = next;
  }
}

/** Gives `onRecord` all that was ever committed, and returns the job's checkpoint. Throws `LostState` if some is gone. */
export async function restore<Checkpoint>(
  context: Restore,
  onRecord?: (record: KafkaRecord) => void,
): Promise<Checkpoint | undefined> {
  const { transactions, job, changelog, registry } = context;
  const origin = KINDS.origin + job;
  let checkpoint: Checkpoint | undefined;
  let hasOrigin = false;
  await readCommitted(context, changelog, (key, record) => {
    if (key === origin) hasOrigin = true;
    else if (key === KINDS.checkpoint + job) checkpoint = readSmall(record.value) ?? checkpoint;
    else onRecord?.(record);
  });
  if (hasOrigin) return checkpoint;
  // A job that keeps nothing but its checkpoint has lost nothing while that is there.
  if (onRecord || checkpoint === undefined) {
    await readCommitted(context, registry, (key) => {
      if (key === origin)
        throw new LostState(
          `Partition ${changelog.partition} of topic ${changelog.topic} was emptied or made anew`,
        );
    });
  }
  await transactions.commit(
    [changelog, registry].map((target) => ({ ...target, records: [smallRecord(origin, true)] })),
  );
  return checkpoint;
}

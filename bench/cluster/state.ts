// Reads a cluster's state topics as an outsider would.
import { countPartitions } from '../../src/kafka/admin.ts';
import { fetchFrom } from '../../src/kafka/reader.ts';

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export async function* recordsOf(connection, source) {
  for (let fetched = { next: 0, lag: 1 }; fetched.lag > 0;) {
    fetched = await fetchFrom(connection, source, fetched.next, 0);
    yield* fetched.records;
  }
}

/** For each partition of a stage's state: its live bytes, the bytes that Kafka still holds, and its first offset. */
export async function readState(connection, id, stage) {
  const topic = `${id}.internal.${stage}-state`;
  const partitions = [];
  for (let partition = 0; partition < (await countPartitions(connection, topic)); partition++) {
    const sizes = new Map();
    let [held, first] = [0, undefined];
    for await (const { offset, key, value } of recordsOf(connection, { topic, partition })) {
      first ??= offset;
      held += key.length + (value?.length ?? 0);
      sizes.set(String(key), value ? key.length + value.length : 0);
    }
    partitions.push({ job: `${stage}.${partition}`, live: sum([...sizes.values()]), held, first });
  }
  return partitions;
}

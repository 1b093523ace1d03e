import { SECOND } from '../core/records/time.ts';
import type { Connection, TopicPartition } from './connection.ts';
import { hasCode, KafkaError, retrying } from './errors.ts';

const TOPIC_RESOURCE = 2;
const CREATION_TIMEOUT = 20 * SECOND;
const BROKER_DEFAULT = -1;

export interface TopicSpec {
  name: string;
  /** Without these two, the broker's defaults hold. */
  partitions?: number;
  replicas?: number | undefined;
  configs?: Readonly<Record<string, string>>;
}

/** Asks afresh. 0 means that there is no such topic. */
export async function countPartitions(connection: Connection, topic: string): Promise<number> {
  try {
    return (await connection.call(`describe topic ${topic}`, () => connection.leaders(topic, true))).length;
  } catch (error) {
    if (hasCode(error, 'UNKNOWN_TOPIC_OR_PARTITION')) return 0;
    throw error;
  }
}

/** Resolves once the topic can be used, whoever made it. */
export async function createTopic(connection: Connection, spec: TopicSpec): Promise<void> {
  const { name, partitions = BROKER_DEFAULT, replicas = BROKER_DEFAULT, configs = {} } = spec;
  const topic = {
    topic: name,
    numPartitions: partitions,
    replicationFactor: replicas,
    configEntries: Object.entries(configs).map(([key, value]) => ({ name: key, value })),
  };
  try {
    // Only the controller of a ZooKeeper cluster takes this, and each try asks another broker.
    await retrying(CREATION_TIMEOUT, () =>
      connection.call(`create topic ${name}`, async () =>
        (await connection.anyBroker()).createTopics({ topics: [topic], timeout: CREATION_TIMEOUT }),
      ),
    );
  } catch (error) {
    if (!hasCode(error, 'TOPIC_ALREADY_EXISTS')) throw error;
  }
  await retrying(CREATION_TIMEOUT, async () => {
    if ((await countPartitions(connection, name)) > 0) return;
    throw new KafkaError(
      `Topic ${name} was created, and has not appeared`,
      'UNKNOWN_TOPIC_OR_PARTITION',
      true,
    );
  });
}

/** Gives the number of partitions. A missing topic is created with the broker's defaults. */
export async function ensureTopic(connection: Connection, name: string): Promise<number> {
  const partitions = await countPartitions(connection, name);
  if (partitions > 0) return partitions;
  await createTopic(connection, { name });
  return ensureTopic(connection, name);
}

export function readConfigs(
  connection: Connection,
  name: string,
  keys: string[],
): Promise<Map<string, string>> {
  return connection.call(`read the settings of topic ${name}`, async () => {
    const request = { resources: [{ type: TOPIC_RESOURCE, name, configNames: keys }] };
    const { resources } = await (await connection.anyBroker()).describeConfigs(request);
    return new Map(
      resources[0]?.configEntries.map(({ configName, configValue }) => [configName, configValue]),
    );
  });
}

export async function deleteBefore(
  connection: Connection,
  target: TopicPartition,
  offset: number,
): Promise<void> {
  const { topic, partition } = target;
  await connection.call(`delete used records from topic ${topic}`, async () =>
    (await connection.leader(target)).deleteRecords({
      topics: [{ topic, partitions: [{ partition, offset: String(offset) }] }],
    }),
  );
}

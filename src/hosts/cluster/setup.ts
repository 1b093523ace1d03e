import { randomUUID } from 'node:crypto';
import { countPartitions, createTopic, ensureTopic, readConfigs } from '../../kafka/admin.ts';
import { Connection } from '../../kafka/connection.ts';
import { hasCode, KafkaError, retrying, STARTUP_PATIENCE } from '../../kafka/errors.ts';
import { checkGroupAccess } from '../../kafka/group.ts';
import { checkReadAccess } from '../../kafka/reader.ts';
import { Transactions } from '../../kafka/transactions.ts';
import { Failure } from '../../support/errors.ts';
import { type ClusterConfig, isTransactional } from './plan.ts';
import type { ClusterSettings } from './settings.ts';
import { type ClusterTopic, clusterTopics, prefixOf, USUAL_REPLICAS, withReplicas } from './topics.ts';

/** What the largest batch that we write needs. */
const LEAST_MESSAGE_BYTES = 1_000_000;

async function create(
  connection: Connection,
  topic: ClusterTopic,
  wanted: number | undefined,
): Promise<void> {
  for (let replicas = wanted ?? USUAL_REPLICAS; ; replicas--) {
    try {
      return await createTopic(connection, withReplicas(topic, replicas));
    } catch (error) {
      if (wanted !== undefined || replicas === 1 || !hasCode(error, 'INVALID_REPLICATION_FACTOR'))
        throw error;
    }
  }
}

/** What is wrong with a topic. It is created if it is missing. */
async function prepareTopic(
  connection: Connection,
  topic: ClusterTopic,
  settings: ClusterSettings,
): Promise<string[]> {
  const { name } = topic;
  const count = (): Promise<number> => retrying(STARTUP_PATIENCE, () => countPartitions(connection, name));
  if ((await count()) === 0) await create(connection, topic, settings.replication_factor);
  const partitions = await count();
  const configs = await retrying(STARTUP_PATIENCE, () =>
    readConfigs(connection, name, ['cleanup.policy', 'max.message.bytes']),
  );
  const problems: string[] = [];
  if (partitions !== topic.partitions) {
    problems.push(
      `Topic ${name} has ${partitions} partitions, and needs ${topic.partitions}. State is placed by service.cluster.partitions, which cannot change once a cluster has run.`,
    );
  }
  const [policy, wanted] = [configs.get('cleanup.policy'), topic.configs['cleanup.policy']];
  if (policy !== wanted) problems.push(`Topic ${name} has cleanup.policy=${policy}, and needs ${wanted}.`);
  const bytes = Number(configs.get('max.message.bytes'));
  if (bytes < LEAST_MESSAGE_BYTES) {
    problems.push(`Topic ${name} has max.message.bytes=${bytes}, and needs at least ${LEAST_MESSAGE_BYTES}.`);
  }
  return problems;
}

/** Creates the topics that are missing, checks the others, and tries each permission. Throws all that is wrong. */
export async function prepareCluster({ service, exporters }: ClusterConfig): Promise<void> {
  const settings = service.cluster;
  const connection = new Connection(settings);
  const topics = clusterTopics(settings);
  const exported = Object.values(exporters).flatMap((exporter) =>
    exporter.type === 'kafka' && exporter.enabled && isTransactional(exporter, settings)
      ? [exporter.topic]
      : [],
  );
  const problems: string[] = [];
  const note = (error: unknown): never[] => {
    const isAboutOneThing =
      error instanceof KafkaError && !hasCode(error, 'UNREACHABLE', 'SASL_AUTHENTICATION_FAILED');
    if (!isAboutOneThing) throw error;
    problems.push(`${error.message}.`);
    return [];
  };
  const stopAtProblems = (): void => {
    if (problems.length > 0)
      throw new Failure([...problems, '"burnline cluster topics" prints what a cluster needs.']);
  };
  try {
    for (const topic of topics)
      problems.push(...(await prepareTopic(connection, topic, settings).catch(note)));
    stopAtProblems();
    await checkGroupAccess(connection, prefixOf(settings)).catch(note);
    for (const { name } of topics) await checkReadAccess(connection, name).catch(note);
    await checkWriteAccess(connection, settings, [...topics.map(({ name }) => name), ...exported]).catch(
      note,
    );
    stopAtProblems();
  } finally {
    connection.close();
  }
}

/** An empty transaction needs the same permissions as a full one. */
async function checkWriteAccess(
  connection: Connection,
  settings: ClusterSettings,
  topics: string[],
): Promise<void> {
  const probe = await Transactions.fence(connection, `${prefixOf(settings)}.probe.${randomUUID()}`);
  for (const topic of topics) {
    await retrying(STARTUP_PATIENCE, () => ensureTopic(connection, topic));
    await probe.commit([{ topic, partition: 0, records: [] }]);
  }
}

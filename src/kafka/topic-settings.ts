// Managed Kafka lets a client set only some of a topic's settings, and differs in which.
import { createTopic, readConfigs, type TopicSpec } from './admin.ts';
import type { Connection } from './connection.ts';
import { hasCode, retrying, STARTUP_TIMEOUT } from './errors.ts';

type Configs = Readonly<Record<string, string>>;

/** The settings to leave out, in this order, if the broker refuses a topic. The cleanup policy is always needed. */
const DISPENSABLE = [
  ['min.cleanable.dirty.ratio', 'segment.ms', 'segment.bytes'],
  ['min.insync.replicas'],
  ['delete.retention.ms', 'message.timestamp.type'],
  ['max.message.bytes', 'retention.bytes'],
  ['retention.ms'],
];

/** Leaves settings out until the broker takes the topic, and gives their names. */
export async function createWithAllowedSettings(connection: Connection, spec: TopicSpec): Promise<string[]> {
  const all = Object.entries(spec.configs ?? {});
  let tried: number | undefined;
  let refusal: unknown;
  for (let step = 0; step <= DISPENSABLE.length; step++) {
    const omitted = DISPENSABLE.slice(0, step).flat();
    const kept = all.filter(([key]) => !omitted.includes(key));
    if (kept.length === tried) continue;
    tried = kept.length;
    try {
      await createTopic(connection, { ...spec, configs: Object.fromEntries(kept) });
      return omitted.filter((key) => spec.configs?.[key] !== undefined);
    } catch (error) {
      if (!hasCode(error, 'POLICY_VIOLATION', 'INVALID_CONFIG', 'INVALID_REQUEST')) throw error;
      refusal = error;
    }
  }
  throw refusal;
}

/** The values that the broker reports for these settings, which may be none. */
export async function knownSettings(connection: Connection, topic: string, keys: string[]): Promise<Configs> {
  try {
    return Object.fromEntries(await retrying(STARTUP_TIMEOUT, () => readConfigs(connection, topic, keys)));
  } catch (error) {
    if (hasCode(error, 'UNSUPPORTED_VERSION', 'INVALID_REQUEST')) return {};
    throw error;
  }
}

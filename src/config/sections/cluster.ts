import { z } from 'zod';
import { DAY, HOUR, SECOND } from '../../core/records/time.ts';
import { duration } from '../../core/schema/fields.ts';
import { connectionFields, sessionTimeout, topicName } from './kafka.ts';

export const clusterSettings = z.strictObject({
  ...connectionFields,
  id: topicName.default('burnline').describe('Instances with the same id form one cluster.'),
  partitions: z
    .int()
    .min(1)
    .max(256)
    .default(6)
    .describe('The number of shards of state, up to 256. It cannot be changed later.'),
  replication_factor: z
    .int()
    .min(1)
    .optional()
    .describe('The replicas of each new topic. The default is 3, or all brokers if there are fewer.'),
  retention: duration
    .refine((time) => time >= HOUR, 'expected at least 1h')
    .prefault('7d')
    .describe(
      'How long new topics keep records. It bounds how long the cluster may be down, and the history that a new instance gets.',
    ),
  commit_interval: duration
    .refine((time) => time >= 10 && time <= 2 * SECOND, 'expected between 10ms and 2s')
    .prefault('500ms')
    .describe(
      'From 10ms to 2s. A span passes four commits on its way to an event, so a shorter one gives earlier alerts for more CPU. Under heavy input the first commit waits four intervals, up to 2s, unless a budget is half spent.',
    ),
  session_timeout: sessionTimeout,
});

export type ClusterSettings = z.output<typeof clusterSettings>;

/** Anomalies, verdicts and commands are few, and a new instance needs all that still stand. */
export const EVENT_RETENTION = 400 * DAY;

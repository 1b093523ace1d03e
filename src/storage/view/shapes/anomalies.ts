import { z } from 'zod';
import { action, anomalyEvent, omissions, withEnvironment } from '../../../core/records/events.ts';
import { recordedAction } from './actions.ts';
import { paged, scope, time } from './common.ts';

const excess = z
  .record(z.string(), z.object({ usd: z.number(), time, ...omissions.partial().shape }))
  .describe("By id, the open anomalies' excess so far. It grows between their events.");

export const anomalyList = z.object({
  anomalies: z
    .array(anomalyEvent)
    .describe('The latest event of each: the open first, by severity, then the newest.'),
  excess,
  ...paged,
});

export const anomalyDetail = z.object({
  anomaly: anomalyEvent.describe('Its latest event.'),
  events: z.array(anomalyEvent).describe('Oldest first.'),
  dispatches: z.array(
    z.object({ event: z.string(), exporter: z.string(), time, error: z.string().nullable() }),
  ),
  unsent: z
    .array(z.object({ event: z.string(), exporter: z.string(), since: time.describe('By the wall clock.') }))
    .describe('The events that an exporter should have sent some seconds ago, and has not.'),
  actions: z.array(recordedAction).describe('What people did to it, or to its scope while it was open.'),
  excess,
  related: z.array(anomalyEvent).describe('The others of its group that were open at the same time.'),
});

export const verdict = z.object({ action, reasons: z.array(z.string()) });
export const verdictList = z.object({
  verdicts: z.array(z.object({ scope, ...verdict.shape, with_environment: withEnvironment, since: time })),
  ...paged,
});

export type AnomalyList = z.infer<typeof anomalyList>;
export type AnomalyDetail = z.infer<typeof anomalyDetail>;
export type VerdictList = z.infer<typeof verdictList>;

import { z } from 'zod';
import { action, anomalyEvent } from '../../core/records/events.ts';
import { paged, scope, time } from './common.ts';

export const recordedAction = z.object({
  id: z.string(),
  action: z.enum(['acknowledge', 'accept', 'silence', 'unsilence', 'pause', 'resume']),
  time: time.describe('The stream time at which it took effect.'),
  issued_at: time,
  by: z.string(),
  reason: z.string(),
  anomaly: z.string().optional(),
  scope: scope.optional(),
  verdict: action.optional(),
  until: time.optional(),
});

export const anomalyList = z.object({
  anomalies: z
    .array(anomalyEvent)
    .describe('The latest event of each: the open first, by severity, then the newest.'),
  ...paged,
});

export const anomalyDetail = z.object({
  anomaly: anomalyEvent.describe('Its latest event.'),
  events: z.array(anomalyEvent).describe('Oldest first.'),
  dispatches: z.array(
    z.object({ event: z.string(), exporter: z.string(), time, error: z.string().nullable() }),
  ),
  actions: z.array(recordedAction).describe('What people did to it, or to its scope while it was open.'),
  related: z.array(anomalyEvent).describe('The others of its group that were open at the same time.'),
});

export const actionList = z.object({ actions: z.array(recordedAction), ...paged });
export const silenceList = z.object({ silences: z.array(recordedAction), ...paged });

export const verdict = z.object({ action, reasons: z.array(z.string()) });
export const verdictList = z.object({
  verdicts: z.array(z.object({ scope, ...verdict.shape, since: time })),
  ...paged,
});

export type RecordedAction = z.infer<typeof recordedAction>;
export type AnomalyList = z.infer<typeof anomalyList>;
export type AnomalyDetail = z.infer<typeof anomalyDetail>;
export type ActionList = z.infer<typeof actionList>;
export type SilenceList = z.infer<typeof silenceList>;
export type VerdictList = z.infer<typeof verdictList>;

// The public events. Fields may be added, never renamed or removed.
import { z } from 'zod';

export const SEVERITIES = ['info', 'warning', 'critical'] as const;
export const ACTIONS = ['none', 'stop_spawning', 'kill'] as const;

export const severity = z
  .enum(SEVERITIES)
  .describe('`info` is meant for a log, `warning` for chat and `critical` for a pager.');
export const action = z
  .enum(ACTIONS)
  .describe('The verdict that is asked for: `none`, `stop_spawning` or `kill`.');
export const mode = z
  .enum(['shadow', 'enforce'])
  .describe('In `shadow`, the action is only reported. In `enforce`, agents get the verdict.');
const time = z.iso.datetime();
const texts = z.record(z.string(), z.string());

const reading = z.object({
  detector: z.string(),
  metric: z.string(),
  direction: z.enum(['spike', 'drop']),
  observed: z
    .number()
    .nullable()
    .describe('Null when the metric has no value, as with spend and no completions.'),
  expected: z.number(),
  score: z.number(),
  samples: z.number(),
  window_s: z.number(),
  scope: texts.optional().describe('What it is about, where that is not the anomaly’s scope.'),
});

const factor = z.object({
  factor: z.enum(['calls', 'input', 'output', 'cache', 'price', 'tools', 'completion', 'volume']),
  before: z.number(),
  after: z.number(),
  usd: z
    .number()
    .describe('Its part of the change in cost per completed task. For `volume`, the extra dollars an hour.'),
});

const cause = z.object({ dimension: z.string(), value: z.string(), share: z.number() });

/** What the dollars beside these fields leave out. Events have them only when something is. */
export const omissions = z.object({
  unpriced_calls: z.number().describe('Calls with no price, which the dollars leave out.'),
  unmetered_calls: z.number().describe('Calls with no token counts, which the dollars leave out.'),
  estimated: z.boolean().describe('Some of the spans were sampled.'),
});

const exemplar = z.object({
  task_id: z.string(),
  trace_id: z.string().optional(),
  cost_usd: z.number(),
  ...omissions.partial().shape,
});

const budgetFigures = z.object({
  limit_usd: z.number(),
  spent_usd: z.number(),
  left_usd: z.number(),
  runs_out_at: time.optional().describe('Absent when it lasts the period at this pace, or has run out.'),
  resets_at: time.optional(),
});

const envelope = {
  specversion: z.literal('1.0'),
  source: z.string(),
  id: z.string(),
  subject: z.string(),
  time: time.describe('The stream time of the decision.'),
};

export const anomalyEvent = z.object({
  ...envelope,
  type: z.enum(['burnline.anomaly.opened', 'burnline.anomaly.updated', 'burnline.anomaly.resolved']),
  data: z.object({
    severity,
    peak_severity: severity.describe(
      'The highest severity so far. Routing uses it, so a page gets its resolution.',
    ),
    action,
    mode,
    started_at: time,
    scope: texts,
    labels: texts,
    group: z.string().optional(),
    url: z.string(),
    summary: z.string(),
    signals: z.array(reading),
    factors: z.array(factor),
    causes: z.array(cause),
    excess_usd: z.number().optional(),
    ...omissions.partial().shape,
    exemplars: z.array(exemplar),
    budget: budgetFigures.optional(),
    breaker: z
      .enum(['open', 'trial', 'closed'])
      .optional()
      .describe('The state of a circuit breaker among its signals.'),
    shadow: z
      .object({ tasks: z.number(), saved_usd: z.number(), task_ids: z.array(z.string()) })
      .optional()
      .describe(
        'The ended tasks that `enforce` would have stopped, what that would have saved, and the first ids.',
      ),
    acknowledged: z.object({ by: z.string(), at: time }).optional(),
    silenced: z.boolean().optional().describe('A silence covers it: it is recorded, and no router is told.'),
    reason: z.enum(['recovered', 'accepted', 'expired']).optional(),
  }),
});

const verdict = z.object({
  action: action.describe('`none` lifts the verdict on this scope.'),
  reasons: z.array(z.string()),
  trial: z
    .literal(true)
    .optional()
    .describe('A breaker is waiting for its trial tasks. Running tasks should still start sub-agents.'),
});

export const withEnvironment = verdict
  .optional()
  .describe(
    'The verdict for work that names an environment, if a budget stops only the work that names none.',
  );

export const verdictEvent = z.object({
  ...envelope,
  type: z.literal('burnline.verdict.changed'),
  data: z.object({ scope: texts, ...verdict.shape, with_environment: withEnvironment }),
});

export const levelOf = (level: Severity): number => SEVERITIES.indexOf(level);

export type Severity = z.infer<typeof severity>;
export type Action = z.infer<typeof action>;
export type Mode = z.infer<typeof mode>;
export type Reading = z.infer<typeof reading>;
export type Factor = z.infer<typeof factor>;
export type BudgetFigures = z.infer<typeof budgetFigures>;
export type Cause = z.infer<typeof cause>;
export type Exemplar = z.infer<typeof exemplar>;
export type AnomalyEvent = z.infer<typeof anomalyEvent>;
export type VerdictEvent = z.infer<typeof verdictEvent>;

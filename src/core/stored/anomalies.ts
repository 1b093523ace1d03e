// The tables of the anomalies stage. Their stored names are older than some of the names in the code.
import { z } from 'zod';
import { maybe, number, scope, storedTable } from './table.ts';

const text = z.string();
const severity = z.enum(['info', 'warning', 'critical']);
const action = z.enum(['none', 'stop_spawning', 'kill']);
const mode = z.enum(['shadow', 'enforce']);
const endReason = z.enum(['recovered', 'accepted', 'expired']);

const omissions = z.strictObject({ unpriced_calls: number, unmetered_calls: number, estimated: z.boolean() });

const reading = z.strictObject({
  detector: text,
  metric: text,
  direction: z.enum(['spike', 'drop']),
  observed: number.nullable(),
  expected: number,
  score: number,
  samples: number,
  window_s: number,
  scope: scope.optional(),
});

/** What a signal and an anomaly's content have in common. */
const explanation = {
  severity,
  action,
  mode,
  summary: text,
  factors: z.array(
    z.strictObject({
      factor: z.enum(['calls', 'input', 'output', 'cache', 'price', 'tools', 'completion', 'volume']),
      before: number,
      after: number,
      usd: number,
    }),
  ),
  causes: z.array(z.strictObject({ dimension: text, value: text, share: number })),
  exemplars: z.array(
    z.strictObject({
      task_id: text,
      trace_id: text.optional(),
      cost_usd: number,
      ...omissions.partial().shape,
    }),
  ),
  budget: z
    .strictObject({
      limit_usd: number,
      spent_usd: number,
      left_usd: number,
      runs_out_at: text.optional(),
      resets_at: text.optional(),
    })
    .optional(),
};

const firing = z.strictObject({
  ...explanation,
  kind: z.literal('firing'),
  rule: text,
  series: text,
  about: z.enum(['agent', 'task', 'budget']),
  scope,
  onset: number,
  oneOff: z.boolean(),
  stops: z.array(scope).readonly().optional(),
  labels: scope,
  cooldown: number,
  reading,
  rank: number,
  excessUsd: maybe(number),
  omissions: omissions.optional(),
  symptom: z.boolean().optional(),
  breaker: z.enum(['open', 'trial']).optional(),
});

const statement = z.strictObject({
  content: z.strictObject({
    ...explanation,
    ...omissions.partial().shape,
    signals: z.array(reading),
    excess_usd: number.optional(),
    breaker: z.enum(['open', 'trial', 'closed']).optional(),
  }),
  labels: scope,
  group: maybe(text),
  silenced: z.boolean(),
  acknowledged: maybe(z.strictObject({ by: text, at: text })),
  shadow: z.strictObject({ tasks: number, saved: number, ids: z.array(text) }),
});

/** By subject. */
export const ALERTS = storedTable(
  'dossiers',
  z.strictObject({
    key: text,
    family: text,
    taskId: maybe(text),
    signals: z.map(
      text,
      z.strictObject({
        firing,
        milder: maybe(z.strictObject({ firing, at: number })),
        cleared: z.boolean(),
        leavesAt: number,
        reason: endReason,
        quietUntil: number,
      }),
    ),
    notices: z.map(text, z.strictObject({ severity, action, onset: maybe(number), cooldownEnds: number })),
    anomaly: maybe(
      z.strictObject({
        id: text,
        scope,
        onset: number,
        peak: severity,
        routed: z.boolean(),
        events: number,
        lastEventAt: number,
        said: statement,
        current: statement,
        lastWord: text.optional(),
        lastBudget: explanation.budget,
        excessUsd: number.optional(),
      }),
    ),
    reason: endReason,
    earliestOnset: number,
  }),
);
export const ACTIVE_ALERTS = storedTable('alerts.active', z.literal(true));
/** The subject of each open anomaly, by its id. */
export const ALERT_IDS = storedTable('dossiers.ids', text);
export const ALERTS_BY_SERVICE = storedTable('dossiers.services', z.array(text));
export const ALERT_FAMILIES = storedTable('dossiers.families', number);

/** By signal. */
export const STOPS = storedTable(
  'holds',
  z.strictObject({
    signal: z.strictObject({ rule: text, subject: text, isBudget: z.boolean() }),
    scopes: z.array(scope).readonly(),
    lacksEnvironment: z.literal(true).optional(),
    action,
    mode,
    reason: text,
    breaker: z.enum(['open', 'trial']).optional(),
    until: number,
    spent: maybe(number),
    onset: number.optional(),
    lifted: z.boolean(),
  }),
);

const intervention = z.strictObject({
  record: z.strictObject({
    kind: z.enum(['pause', 'silence']),
    id: text,
    scope,
    verdict: action,
    by: text,
    reason: text,
    time: number,
    issuedAt: number,
    until: maybe(number),
  }),
  stands: z.boolean(),
});

/** By id. */
export const PAUSES = storedTable('pauses', intervention);
export const SILENCES = storedTable('silences', intervention);
export const SILENCED_SCOPES = storedTable('silences.scopes', z.map(text, scope));

const plainVerdict = z.strictObject({ action, reasons: z.array(text), trial: z.literal(true).optional() });
const verdict = plainVerdict.extend({ with_environment: plainVerdict.optional() });

/** By scope. */
export const VERDICTS = storedTable(
  'verdicts',
  z.strictObject({ scope, demands: z.map(text, verdict), published: verdict, revision: number }),
);
export const VERDICT_OWNERS = storedTable('verdicts.owners', number);

/** By scope. */
export const SHADOWS = storedTable(
  'shadows',
  z.array(
    z.strictObject({
      holder: text,
      rule: text,
      subject: text,
      action,
      spent: maybe(number),
      lacksEnvironment: z.literal(true).optional(),
      from: number,
      to: number,
    }),
  ),
);
export const SHADOW_SHAPES = storedTable('shadows.shapes', z.array(z.array(text)));

const tally = z.strictObject({ ended: number, completed: number, cost: number });

/** By breaker and key. */
export const CIRCUITS = storedTable(
  'circuits',
  z.strictObject({
    breaker: text,
    scope,
    stops: z.array(scope),
    minutes: z.map(number, tally),
    usual: tally,
    alarms: z.map(text, z.strictObject({ rule: text, onset: number })),
    countsFrom: number,
    trip: maybe(
      z.strictObject({
        onset: number,
        rule: maybe(text),
        evidence: tally,
        failedTrials: number,
        until: number,
        trial: maybe(z.strictObject({ tally, running: z.set(text) })),
      }),
    ),
  }),
);
export const TRIPPED_CIRCUITS = storedTable('circuits.active', z.literal(true));

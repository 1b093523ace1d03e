// The tables of the detectors. Those of one rule, or of the built-in set, begin with the name of its operator.
import { z } from 'zod';
import { maybe, number, scope, storedTable, type StoredTable } from './table.ts';

const text = z.string();
const severity = z.enum(['info', 'warning', 'critical']);
const flag = z.boolean();
/** The columns of vectors are part of the format: see `detectors/model/stats.ts` and `responses.ts`. */
const vector = z.array(number);
const floats = z.custom<Float32Array>((value) => value instanceof Float32Array);
const histogram = z.map(number, number);

function numbers<const Name extends string>(...names: Name[]): Record<Name, typeof number> {
  return Object.fromEntries(names.map((name) => [name, number])) as Record<Name, typeof number>;
}

type Tables<Shapes extends Record<string, z.ZodType>> = {
  [Name in keyof Shapes]: StoredTable<z.output<Shapes[Name]>>;
};

function tablesOf<Shapes extends Record<string, z.ZodType>>(
  shapes: Shapes,
): (operator: string) => Tables<Shapes> {
  return (operator) =>
    Object.fromEntries(
      Object.entries(shapes).map(([name, shape]) => [name, storedTable(`${operator} ${name}`, shape)]),
    ) as Tables<Shapes>;
}

const sums = z.strictObject({
  ...numbers('tasks', 'completed', 'calls', 'inputTokens', 'cacheReadTokens', 'outputTokens'),
  ...numbers('freshCost', 'cacheReadCost', 'outputCost', 'otherCost'),
});
const slice = z.strictObject({
  dimension: z.enum(['tool', 'model', 'subagent', 'version', 'customer']),
  value: text,
  ...numbers('tasks', 'runs', 'errors', 'cost'),
});
const profile = z.strictObject({ sums, slices: z.map(text, slice) });
const exemplar = z.strictObject({
  task_id: text,
  trace_id: text.optional(),
  cost_usd: number,
  unpriced_calls: number.optional(),
  unmetered_calls: number.optional(),
  estimated: flag.optional(),
});

export const LIVENESS = storedTable(
  'fleet.pulse',
  z.strictObject(numbers('arrivedAt', 'inputTime', 'gapEndedAt')),
);

const sample = z.strictObject({
  key: text,
  abandoned: flag,
  customer: text,
  version: text,
  values: vector,
  totals: vector,
  slices: z.array(slice),
  exemplar,
  ...numbers('start', 'end', 'weight', 'unpricedCalls', 'unmeteredCalls'),
});
const summary = z.strictObject({
  ...numbers('tasks', 'duration', 'unpricedCalls', 'unmeteredCalls', 'sampledSpans'),
  moments: vector,
  slices: z.map(text, slice),
  costs: histogram,
});
const bucket = z.strictObject({
  ...numbers('start', 'end', 'local'),
  versions: z.map(text, z.map(text, vector)),
  summary,
  band: z.strictObject({ centre: vector, low: vector, high: vector }),
  outliers: maybe(profile),
  dearest: z.array(exemplar),
  failure: maybe(exemplar),
});
const customer = z.strictObject({
  seenAt: number,
  count: vector,
  near: vector,
  far: vector,
});
const routine = z.strictObject({ ...numbers('local', 'length', 'cost', 'responses'), isSure: flag });
const shift = z.strictObject({
  ...numbers('index', 'from', 'size', 'score'),
  direction: z.literal([1, -1]),
  group: maybe(z.strictObject({ dimension: z.enum(['customer', 'version']), value: text, isNew: flag })),
  hasEased: flag,
  sent: maybe(z.strictObject({ rule: text, at: number, severity })),
});
const incident = z.strictObject({
  ...numbers('onset', 'openedAt', 'sentAt', 'lead', 'pastExcessUsd', 'usualRate'),
  shifts: z.map(number, shift),
  earlierLead: maybe(number),
  returned: z.map(number, number),
  isIntermittent: flag,
  pattern: maybe(z.strictObject(numbers('cost', 'responses'))),
  routine: maybe(routine),
  isBatch: flag,
});
const alert = z.strictObject({ rule: text, firedAt: number });
const traffic = z.strictObject({
  ...numbers(
    'recentTasks',
    'surgeEndedAt',
    'seenAt',
    'weight',
    'firstHour',
    'hour',
    'highestRate',
    'arrivedAt',
    'inputTime',
    'meanPause',
    'deepestLull',
  ),
  hours: floats,
  usual: z.strictObject({ ...numbers('mean', 'average', 'peak'), isSeen: flag }),
  surge: maybe(
    alert.extend({
      ...numbers('onset', 'sentAt', 'usual', 'level', 'highAt'),
      isSeen: flag,
      severity,
      customer: maybe(text),
    }),
  ),
  accepted: maybe(z.strictObject(numbers('rate', 'hour'))),
  isSilenceReported: flag,
  silence: maybe(alert),
});

/** For `shift`, `surge` and silence, by series. `index` lists the series of each agent. */
export const engineTables = tablesOf({
  inbox: z.strictObject({ scope, size: number, numbers: vector, texts: z.array(text) }),
  index: z.set(text),
  baselines: z.strictObject({
    ...numbers('from', 'to', 'decayedAt'),
    slopes: vector,
    summary,
    customers: z.map(text, vector),
    hourlyTasks: z.map(text, vector),
    all: vector,
    seasons: maybe(floats),
    betweenLimits: vector,
  }),
  series: z.strictObject({
    ...numbers('clock', 'activeAt', 'closedAt'),
    shape: text,
    scope,
    seeds: z.array(sample),
    hasHistory: flag,
    buckets: z.array(bucket),
    customers: z.strictObject({
      known: z.map(text, customer),
      waiting: z.map(text, number),
      roundTasks: number,
      shared: vector,
    }),
    versions: z.map(text, z.strictObject(numbers('from', 'to'))),
    changeMarker: maybe(z.strictObject({ key: text, at: number })),
    bounds: vector,
    pending: z.map(number, number),
    incident: maybe(incident),
    routines: z.array(routine),
    traffic,
    published: z.strictObject({ metrics: z.map(text, text), states: text, at: number }),
  }),
});

const snapshot = z.strictObject({
  ...numbers('start', 'end'),
  key: text,
  scope,
  isRunning: flag,
  isMerged: flag,
  values: vector,
  sums,
  parts: z.array(
    z.strictObject({ dimension: z.enum(['tool', 'subagent', 'model']), value: text, share: number }),
  ),
  exemplar,
});

/** For `runaway`, by service. An agent's envelope is under its service. */
export const runawayTables = tablesOf({
  envelopes: z.strictObject({
    sums,
    count: vector,
    sum: vector,
    squares: vector,
    peaks: z.array(vector),
    ...numbers('from', 'to'),
  }),
  services: z.strictObject({
    ...numbers('mispricedAt', 'activeAt', 'dueAt'),
    shape: text,
    agents: z.set(text),
    candidates: z.map(
      text,
      z.strictObject({ task: snapshot, ...numbers('since', 'seenAt'), reportedBy: maybe(text) }),
    ),
    maxima: z.map(text, z.strictObject({ at: number, ended: maybe(snapshot) })),
    correlatedSince: maybe(number),
    reports: vector,
  }),
});

const direction = z.enum(['spike', 'drop']);
const step = z.strictObject({
  ...numbers('start', 'top', 'bottom', 'samples'),
  histogram: histogram.optional(),
  profile: profile.optional(),
  exemplars: z.array(exemplar).optional(),
  parts: z.map(text, number).optional(),
  uncosted: z.strictObject(numbers('unpricedCalls', 'unmeteredCalls', 'sampledSpans')).optional(),
});
/** Each is a time, a value, its samples and its seasonal slot. */
const history = z.array(z.tuple([number, number, number, number]).readonly());

/** For the types that judge one value at a time. */
export const ruleTables = tablesOf({
  series: z.strictObject({
    ...numbers('seenAt', 'dueAt', 'busyFor'),
    key: text,
    shape: text,
    scope,
    service: maybe(text),
    history,
    held: history,
    usual: maybe(z.strictObject({ sum: step, count: number })),
    run: z.strictObject({
      direction,
      recent: z.array(z.strictObject(numbers('time', 'tier'))),
      since: vector,
    }),
    incident: maybe(
      z.strictObject({ ...numbers('tier', 'onset', 'firedAt', 'sentAt', 'calm'), direction, muted: flag }),
    ),
    noticed: maybe(z.strictObject(numbers('time', 'tier'))),
    buckets: z.array(step),
  }),
  count: number,
  inbox: z.strictObject({ shape: text, buckets: z.array(step) }),
  tasks: z.strictObject({ scope, mayStop: flag, ...numbers('onset', 'tier', 'sentAt') }),
  notices: z.strictObject({
    gaps: z.array(
      z.strictObject({ kind: z.literal('gap'), final: flag.optional(), ...numbers('from', 'to') }),
    ),
    accepted: z.array(z.strictObject({ time: number, scope })),
  }),
});

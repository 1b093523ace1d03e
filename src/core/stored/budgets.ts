import { z } from 'zod';
import { dimensions, maybe, number, scope, storedTable } from './table.ts';

const usage = z.strictObject({
  cost: number,
  tasks: number,
  unpricedCalls: number,
  unmeteredCalls: number,
  sampledSpans: number,
});
const usageByTime = z.map(number, usage);
const signal = z.strictObject({ onset: number, gist: z.string(), isShared: z.boolean().optional() });
const text = z.string();
const terms = z.strictObject({ amount: number, periodStart: maybe(number), until: maybe(number) });

export const ACCOUNTS = storedTable(
  'budgets',
  z.strictObject({
    budget: z.string(),
    scope,
    stops: z.array(scope),
    terms: maybe(terms),
    isPlaceholder: z.boolean(),
    reserved: number,
    refusedUnder: number.optional(),
    period: z.strictObject({ start: number, end: number }),
    used: usage,
    carried: usage,
    recounted: z
      .strictObject({
        period: z.strictObject({ start: number, end: number }),
        usage,
        last: z.strictObject({ id: text, usage }),
      })
      .optional(),
    total: usage,
    minutes: usageByTime,
    olderUntil: maybe(number),
    late: z.array(z.strictObject({ service: z.string(), minute: number, arrivedAt: number, usage })),
    firstSpendAt: number,
    lastSpendAt: number,
    wallTimer: maybe(number),
    review: z.enum(['due', 'done', 'put_off']),
    firing: z.strictObject({ level: signal.optional(), pace: signal.optional() }),
  }),
);

export const SPEND_HISTORY = storedTable('budgets.history', usageByTime);

/** For each minute or hour: its start, its cost and its tasks. */
export const OLDER_SPEND = storedTable(
  'budgets.older_spend',
  z.custom<Float64Array>((value) => value instanceof Float64Array),
);

export const CLOCK_LAGS = storedTable('budgets.clock_lags', z.array(number));

export const ENVIRONMENTS = storedTable('budgets.environments', z.array(text));

/** The definition of each budget that has counted all spend since the first input. */
export const COMPLETE_BUDGETS = storedTable('budgets.complete', text);

/** The definition of each budget that has had the second round of a recount. */
export const RECOUNTED_BUDGETS = storedTable('budgets.recounted', text);

/** How many accounts got spend in one second of stream time. */
export const BOOKING_RATE = storedTable(
  'budgets.booking_rate',
  z.strictObject({ second: number, count: number }),
);

export const COUNTS = storedTable('budgets.counts', number);

export const LIMITS = storedTable(
  'budgets.limits',
  z.strictObject({
    budget: text,
    key: scope,
    limits: z.array(terms.extend({ id: text, by: text, reason: text, issuedAt: number })),
  }),
);

const amounts = z.map(text, number);
const refusal = z.strictObject({
  reason: z.enum(['used_up', 'reserved', 'stopped', 'unpriced']),
  message: text,
  budget: text,
  left: number,
});
const grant = z.strictObject({
  digest: text,
  dimensions: scope,
  route: maybe(z.strictObject({ model: maybe(text), provider: maybe(text), serviceTier: maybe(text) })),
  cost: number,
  ttl: number,
  commitsOnExpiry: z.boolean(),
  until: number,
  shadows: maybe(z.strictObject({ time: number, refusals: z.array(refusal) })),
});

export const RESERVATIONS = storedTable(
  'budgets.reservations',
  z.strictObject({
    id: text,
    grant: maybe(grant),
    isReleased: z.boolean(),
    committed: maybe(number),
    call: maybe(
      z.strictObject({
        cost: number,
        figure: z.enum(['whole', 'partial', 'unknown']),
        dimensions: maybe(dimensions),
      }),
    ),
    held: maybe(amounts),
    booked: maybe(z.strictObject({ minute: number, amounts })),
    isSpanMissing: z.literal(true).optional(),
    forgetAt: z.strictObject({ stream: number, wall: number }),
  }),
);

export const OPEN_RESERVATIONS = storedTable('budgets.open_reservations', z.literal(true));

import { randomUUID } from 'node:crypto';
import type { Context } from 'hono';
import { z } from 'zod';
import { isBudgetReason } from '../../../core/budgets/key-scope.ts';
import { nameOf } from '../../../core/genai/attributes/text.ts';
import { tierOf } from '../../../core/pricing/selectors.ts';
import { UNITS } from '../../../core/pricing/units.ts';
import {
  type Amount,
  type CallUsage,
  REFUSAL_REASONS,
  RESERVATION_STATES,
  type ReservationRefusal,
  type ReservationRequest,
} from '../../../core/records/budget-requests.ts';
import type { Scope } from '../../../core/records/dimensions.ts';
import { toNanos, toUsd } from '../../../core/records/money.ts';
import { DAY, formatTime, SECOND } from '../../../core/records/time.ts';
import { duration } from '../../../core/schema/fields.ts';
import { dimensionNames } from '../../../core/settings.ts';
import { checkNames } from '../../../storage/view/read/query.ts';
import { time } from '../../../storage/view/shapes/common.ts';
import { UsageError } from '../../../support/errors.ts';
import { json, type ApiParts, type Router, sendJson } from '../http/router.ts';
import { askBudgets } from './budget-requests.ts';
import { scope } from './steering.ts';

/** These limits are far above any real call. */
const MAX_USD = 1_000_000;
const MAX_COUNT = 1e9;

const USD_HINT = `expected dollars as a plain number from 0 to ${MAX_USD}, such as 0.25`;
const usd = z.number(USD_HINT).min(0, USD_HINT).max(MAX_USD, USD_HINT);
const COUNT_HINT = `expected a whole number from 0 to ${MAX_COUNT}`;
const quantity = z.number(COUNT_HINT).min(0, COUNT_HINT).max(MAX_COUNT, COUNT_HINT);
const count = quantity.multipleOf(1, COUNT_HINT);
const ttl = duration.refine((length) => length >= SECOND && length <= DAY, 'expected 1s to 24h');

/** Read as it is on a span, or the two would not match. */
const text = (dimension?: string): z.ZodType<string, string> =>
  z
    .string('expected text')
    .max(200)
    .transform((given) => nameOf(given, dimension) ?? '')
    .refine((read) => read !== '', 'expected a value that is not blank');

const UNIT_FIELDS = Object.entries(UNITS);

/** The names are those of a summary line. */
const callFields = z.strictObject({
  model: text('model').optional(),
  provider: text('provider').optional(),
  service_tier: text().optional(),
  input_tokens: count.describe('With those read from the cache or written to it.'),
  cache_read_tokens: count.default(0),
  cache_write_tokens: count.default(0),
  ...Object.fromEntries(UNIT_FIELDS.map(([, { name }]) => [name, quantity.optional()])),
});
type CallFields = z.output<typeof callFields>;

const reserveBody = z.strictObject({
  id: text().optional().describe('A repeat with the same id holds nothing more. By default, a new one.'),
  scope: scope.describe('Every dimension that the call’s span will have, and `task_id` and `trace_id`.'),
  usd: usd.optional(),
  call: callFields.extend({ model: text('model'), max_output_tokens: count }).optional(),
  ttl: ttl.prefault('60s'),
  on_expiry: z
    .enum(['release', 'commit'])
    .default('release')
    .describe('With `commit`, an amount that expires counts as spent until a commit or a span corrects it.'),
  running: z.boolean().default(false).describe('Its task has begun, so `stop_spawning` does not bar it.'),
});

const commitBody = z.strictObject({
  usd: usd.optional(),
  usage: callFields
    .extend({ output_tokens: count.describe('With reasoning.'), reasoning_tokens: count.default(0) })
    .optional(),
  model: text('model').optional().describe('For `usage`. By default, that of the reservation’s `call`.'),
});

const refusal = z.object({
  error: z.string(),
  reason: z.enum(REFUSAL_REASONS),
  budget: z.string().optional(),
  left_usd: z.number().optional().describe('What that budget could still grant.'),
});

const reservation = z.object({
  id: z.string(),
  usd: z.number().describe('The real cost once it is settled, and until then what was reserved.'),
  expires_at: time,
  state: z.enum(RESERVATION_STATES),
  budgets: z.array(z.string()).describe('Those that apply to its scope.'),
  shadow: refusal.optional().describe('Why a budget in shadow mode would have refused it.'),
});

function callOf(fields: CallFields, output: number, reasoning = 0): CallUsage {
  const {
    model,
    provider,
    input_tokens: input,
    cache_read_tokens: cacheRead,
    cache_write_tokens: cacheWrite,
  } = fields;
  if (cacheRead + cacheWrite > input)
    throw new UsageError('input_tokens: expected at least the tokens of the cache, since it includes them');
  if (reasoning > output)
    throw new UsageError('output_tokens: expected at least reasoning_tokens, since it includes them');
  const units = UNIT_FIELDS.flatMap(([key, { name }]) => {
    const given = (fields as Record<string, unknown>)[name] as number | undefined;
    return given ? [[key, given] as const] : [];
  });
  return {
    model,
    provider,
    serviceTier: tierOf(fields.service_tier, undefined),
    usage: { input, cacheRead, cacheWrite, output, reasoning },
    extras: units.length > 0 ? Object.fromEntries(units) : undefined,
  };
}

function amountOf(dollars: number | undefined, call: CallUsage | undefined, other: string): Amount {
  if (call && dollars === undefined) return { call };
  if (!call && dollars !== undefined) return { cost: toNanos(dollars) };
  throw new UsageError(`Give either usd or ${other}${call ? ', and not both' : ''}.`);
}

/**
 * The reason of a verdict that bars the call. A budget's own `stop_spawning` does not count, since the budget checks
 * what is left exactly.
 */
function stopReasonFor({ verdicts }: ApiParts, dimensions: Scope, isRunning: boolean): string | undefined {
  const { action, reasons } = verdicts.lookup(dimensions);
  if (action === 'kill') return reasons[0] ?? 'It is stopped.';
  return action === 'stop_spawning' && !isRunning
    ? reasons.find((reason) => !isBudgetReason(reason))
    : undefined;
}

const shown = ({ message, reason, budget, left }: ReservationRefusal): z.output<typeof refusal> => ({
  error: message,
  reason,
  ...(budget !== undefined && { budget, left_usd: toUsd(left ?? 0) }),
});

export function addReservationRoutes(router: Router): void {
  const { parts } = router;
  const common = { method: 'post', right: 'send', gives: json(reservation) } as const;

  async function respond(context: Context, request: ReservationRequest): Promise<Response> {
    const outcome = await askBudgets(parts, request);
    if (request.action === 'reserve')
      parts.metrics.reserved('refusal' in outcome ? outcome.refusal.reason : 'granted');
    if ('refusal' in outcome) return sendJson(context, shown(outcome.refusal), 402);
    if (!('reservation' in outcome)) throw new Error('The answer is not about a reservation.');
    const { id, cost, until, state, budgets, shadow } = outcome.reservation;
    const body = { id, usd: toUsd(cost), expires_at: formatTime(until), state, budgets };
    return sendJson(
      context,
      { ...body, ...(shadow && { shadow: shown(shadow) }) },
      request.action === 'reserve' ? 201 : 200,
    );
  }

  router.add(
    {
      ...common,
      path: '/v1/reservations',
      summary: 'Hold money for one call, in all the budgets that apply or in none',
      body: reserveBody,
      status: 201,
      refuses: refusal,
    },
    ({ context, body }) => {
      const { id = randomUUID(), call } = body;
      checkNames(
        Object.keys(body.scope),
        [...dimensionNames(parts.config), 'task_id', 'trace_id'],
        'scope by',
      );
      return respond(context, {
        action: 'reserve',
        id,
        scope: body.scope,
        amount: amountOf(body.usd, call && callOf(call, call.max_output_tokens), 'call'),
        ttl: body.ttl,
        commitsOnExpiry: body.on_expiry === 'commit',
        stop: stopReasonFor(parts, body.scope, body.running),
      });
    },
  );
  router.add(
    {
      ...common,
      path: '/v1/reservations/{id}/commit',
      summary: 'Book what the call cost, and free the rest',
      body: commitBody,
      refuses: refusal,
    },
    ({ context, id, body: { usd: dollars, usage, model } }) => {
      const call = usage && callOf({ model, ...usage }, usage.output_tokens, usage.reasoning_tokens);
      return respond(context, { action: 'commit', id, amount: amountOf(dollars, call, 'usage') });
    },
  );
  router.add(
    {
      ...common,
      path: '/v1/reservations/{id}/release',
      summary: 'Free the money of a call that cost nothing',
      body: z.strictObject({}),
    },
    ({ context, id }) => respond(context, { action: 'release', id }),
  );
  router.add(
    {
      ...common,
      path: '/v1/reservations/{id}/extend',
      summary: 'Hold the money for longer',
      body: z.strictObject({ ttl: ttl.optional().describe('From now. By default, its last one.') }),
    },
    ({ context, id, body }) => respond(context, { action: 'extend', id, ttl: body.ttl }),
  );
}

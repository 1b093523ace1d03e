// What a reservation costs, and whether the budgets have room for it.
import { createHash } from 'node:crypto';
import { Prices } from '../pricing/index.ts';
import { modelRoute } from '../pricing/route.ts';
import type { Amount, CallUsage, ReservationRefusal, ReserveRequest } from '../records/budget-requests.ts';
import { type Dimensions, type Scope, scopeKey } from '../records/dimensions.ts';
import { formatUsd, type Nanos, toUsd } from '../records/money.ts';
import type { Route } from '../records/step.ts';
import { type AccountGroup, type AccountRef, compileAccountGroups } from './account-refs.ts';
import { type Budget, compileBudgets } from './budget.ts';
import { nameBudget } from './key-scope.ts';
import type { BudgetsConfig } from './settings.ts';

/** What is made once from the settings. */
export interface BudgetSetup {
  budgets: ReadonlyMap<string, Budget>;
  groupOf(dimensions: Dimensions): AccountGroup;
  accountsOf(dimensions: Dimensions): AccountRef[];
  prices: Prices;
}

export function compileSetup(settings: BudgetsConfig): BudgetSetup {
  const budgets = compileBudgets(settings);
  const prices = new Prices(settings.processors.genai.prices);
  const groupOf = compileAccountGroups([...budgets.values()]);
  return { budgets, groupOf, accountsOf: (dimensions) => groupOf(dimensions).refs, prices };
}

/** The limit, the spend and the open reservations of one key of one budget. */
export interface Balance {
  budget: Budget;
  scope: Scope;
  limit: Nanos;
  spent: Nanos;
  reserved: Nanos;
}

export type CallRoute = Pick<CallUsage, 'model' | 'provider' | 'serviceTier'>;

export function routeOf(amount: Amount): CallRoute | undefined {
  if ('cost' in amount) return undefined;
  const { model, provider, serviceTier } = amount.call;
  return { model, provider, serviceTier };
}

/** Fills what a commit leaves out from its reservation. */
export function withRoute(amount: Amount, route: CallRoute | undefined): Amount {
  if ('cost' in amount) return amount;
  const { model = route?.model, provider = route?.provider, serviceTier = route?.serviceTier } = amount.call;
  return { call: { ...amount.call, model, provider, serviceTier } };
}

const priceRouteOf = ({ model, provider, serviceTier }: CallUsage): Route =>
  modelRoute(model, provider, serviceTier);

/** None for a model with no price. */
export function costOf(amount: Amount, prices: Prices, time: number): Nanos | undefined {
  if ('cost' in amount) return amount.cost;
  const { usage, extras } = amount.call;
  return prices.model({ usage, extras, calls: 1, ...priceRouteOf(amount.call) }, time)?.cost;
}

/** The scope, with the model and provider named as the call's span will name them. */
export function dimensionsOf({ scope, amount }: ReserveRequest, prices: Prices): Scope {
  if ('cost' in amount) return scope;
  const { model, provider } = prices.tariff(priceRouteOf(amount.call));
  return Object.assign({}, model !== undefined && { model }, provider !== undefined && { provider }, scope);
}

/** Tells a retry of a request from another request with the same id. */
export function requestHashOf({ scope, amount }: ReserveRequest): string {
  const text = scopeKey(scope) + JSON.stringify(amount);
  return createHash('sha256').update(text).digest('base64').slice(0, 12);
}

export function unpriced(model: string | undefined): ReservationRefusal {
  const message = `No price is known for the model ${model}. Add it under processors.genai.prices.models, or give usd.`;
  return { reason: 'unpriced', message };
}

/** Why one key cannot grant `cost`. A limit of 0 bars even a call that is free. */
export function refusalOf(balance: Balance, cost: Nanos): ReservationRefusal | undefined {
  const { budget, scope, limit, spent, reserved } = balance;
  if (limit > 0 && spent + reserved + cost <= limit) return undefined;
  const usd = (nanos: Nanos): string => formatUsd(toUsd(nanos));
  const name = nameBudget(budget.name, scope);
  const figures = { budget: budget.name, left: Math.max(0, limit - spent - reserved) };
  if (limit === 0) return { reason: 'used_up', message: `${name} has a limit of $0.`, ...figures };
  const lack = `${name} has no room for ${usd(cost)}: ${usd(spent)} of ${usd(limit)} is spent`;
  return spent + cost > limit
    ? { reason: 'used_up', message: `${lack}.`, ...figures }
    : { reason: 'reserved', message: `${lack}, and calls in flight hold ${usd(reserved)}.`, ...figures };
}

const PRECEDENCE: readonly ReservationRefusal['reason'][] = ['used_up', 'stopped', 'unpriced', 'reserved'];

/** The refusal to report. `reserved` tells the caller to wait, so it is given only when there is no other. */
export function mainRefusal(refusals: readonly ReservationRefusal[]): ReservationRefusal | undefined {
  return refusals.toSorted((a, b) => PRECEDENCE.indexOf(a.reason) - PRECEDENCE.indexOf(b.reason))[0];
}

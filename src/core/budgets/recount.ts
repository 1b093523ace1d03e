// A budget that is new or has changed catches up with the spend that a view has stored.
import type { Context } from '../engine/operator.ts';
import type { Store } from '../engine/store.ts';
import type { BudgetUsage, Recount } from '../records/budget-usage.ts';
import { COMPLETE_BUDGETS, RECOUNTED_BUDGETS } from '../stored/budgets.ts';
import { type Account, isSamePeriod } from './account.ts';
import type { Budget } from './budget.ts';
import { rowKey } from './row-keys.ts';
import { forEachBucket } from './older-spend.ts';
import type { Spending } from './pace.ts';
import { addUsage, NO_BUDGET_USAGE } from './usage.ts';

/** All that decides which spend a key's present period holds. */
export const definitionOf = ({ settings: { by, where, period }, zone }: Budget): string =>
  JSON.stringify([by, where, period, zone]);

const completeKey = (budget: string): string => rowKey('total', budget);

/** Call it when the settings change. A budget that was there before any input has all spend, until it changes. */
export function trackCompleteBudgets(
  budgets: ReadonlyMap<string, Budget>,
  { store, now }: Context<unknown>,
): void {
  const present = new Map([...budgets].map(([name, budget]) => [completeKey(name), definitionOf(budget)]));
  for (const table of [COMPLETE_BUDGETS, RECOUNTED_BUDGETS])
    for (const key of store.keys(table))
      if (store.table(table).get(key) !== present.get(key)) store.table(table).delete(key);
  if (now === 0) for (const [key, definition] of present) store.table(COMPLETE_BUDGETS).put(key, definition);
}

/**
 * Says whether to take a recount, and records a second round. An instance with a new folder recounts every budget, and
 * its view can still hold spend that an account has seen corrected. So a budget that was always there takes no recount,
 * and one that has had a second round takes only second rounds, which leave recent spend out. A recount for a key's own
 * period has no id, and is always taken.
 */
export function admitRecount({ budget, definition, id, isFinal }: Recount, store: Store): boolean {
  if (id === '') return true;
  const [key, recounted] = [completeKey(budget), store.table(RECOUNTED_BUDGETS)];
  if (store.table(COMPLETE_BUDGETS).get(key) === definition) return false;
  if (isFinal) recounted.put(key, definition);
  return isFinal || recounted.get(key) !== definition;
}

/**
 * Adds the difference between the view's spend and the account's. Its time within the period is unknown, so it enters
 * neither the history nor the pace, and counts in no other period.
 */
export function catchUp(
  { account, older }: Spending<Account>,
  stored: BudgetUsage,
  { id, before, isExact, isFinal }: Recount,
): void {
  const { period } = account;
  const earlier =
    account.recounted && isSamePeriod(account.recounted.period, period) ? account.recounted : undefined;
  let missing = addUsage(stored, account.used, -1);
  const isLater = (minute: number): boolean => minute >= before && minute < period.end;
  for (const [minute, usage] of account.minutes) if (isLater(minute)) missing = addUsage(missing, usage);
  // While a backlog is worked off, minutes can leave the account before the recount comes.
  forEachBucket(older, new Map(), (minute, cost, tasks) => {
    if (isLater(minute)) missing = addUsage(missing, { ...NO_BUDGET_USAGE, cost, tasks });
  });
  const mayGo = isFinal && earlier?.last.id === id ? earlier.last.usage : NO_BUDGET_USAGE;
  const fields = Object.keys(missing) as (keyof BudgetUsage)[];
  if (!isExact)
    for (const field of fields) missing[field] = Math.max(missing[field], Math.min(0, -mayGo[field]));
  if (fields.every((field) => missing[field] === 0)) return;
  const last = { id, usage: isFinal ? NO_BUDGET_USAGE : missing };
  account.recounted = { period, usage: addUsage(earlier?.usage ?? NO_BUDGET_USAGE, missing), last };
  account.used = addUsage(account.used, missing);
}

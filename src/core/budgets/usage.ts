import type { LedgerEntry } from '../records/facts.ts';
import type { BudgetUsage } from '../records/budget-usage.ts';
import { tasksOf } from '../records/totals.ts';

export type UsageByTime = Map<number, BudgetUsage>;

export const noUsage = (): BudgetUsage => ({
  cost: 0,
  tasks: 0,
  unpricedCalls: 0,
  unmeteredCalls: 0,
  sampledSpans: 0,
});

export const NO_BUDGET_USAGE: Readonly<BudgetUsage> = Object.freeze(noUsage());

/** Gives nothing for an entry with no cost, no ended task and no call of unknown cost. */
export function usageOf({ seenCost: cost, totals }: LedgerEntry): BudgetUsage | undefined {
  const { unpricedCalls, unmeteredCalls, sampledSpans } = totals;
  const tasks = tasksOf(totals);
  if (cost === 0 && tasks === 0 && unpricedCalls === 0 && unmeteredCalls === 0) return undefined;
  return { cost, tasks, unpricedCalls, unmeteredCalls, sampledSpans };
}

/** Changes `into`. `times` is -1 to take `next` away. */
export function addInto(into: BudgetUsage, next: BudgetUsage, times = 1): BudgetUsage {
  into.cost += next.cost * times;
  into.tasks += next.tasks * times;
  into.unpricedCalls += next.unpricedCalls * times;
  into.unmeteredCalls += next.unmeteredCalls * times;
  into.sampledSpans += next.sampledSpans * times;
  return into;
}

export const addUsage = (earlier: BudgetUsage, next: BudgetUsage, times = 1): BudgetUsage =>
  addInto(addInto(noUsage(), earlier), next, times);

export function addAt(buckets: UsageByTime, time: number, usage: BudgetUsage, times = 1): void {
  let bucket = buckets.get(time);
  if (!bucket) buckets.set(time, (bucket = noUsage()));
  addInto(bucket, usage, times);
}

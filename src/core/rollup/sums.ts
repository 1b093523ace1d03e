import type { SettledTask } from '../records/facts.ts';
import { costOf } from '../records/totals.ts';

/** What the cost of some ended tasks is made of. Costs are nano-dollars, and the four add up to the whole. */
export interface CostSums {
  tasks: number;
  completed: number;
  calls: number;
  inputTokens: number;
  cacheReadTokens: number;
  outputTokens: number;
  /** For input that was not read from a cache, and for whatever a sender's own figure does not split. */
  freshCost: number;
  cacheReadCost: number;
  outputCost: number;
  /** Tools and infrastructure. */
  otherCost: number;
}

export function emptySums(): CostSums {
  return {
    tasks: 0,
    completed: 0,
    calls: 0,
    inputTokens: 0,
    cacheReadTokens: 0,
    outputTokens: 0,
    freshCost: 0,
    cacheReadCost: 0,
    outputCost: 0,
    otherCost: 0,
  };
}

export function sumsOf({
  totals,
  models,
  outcome,
}: Pick<SettledTask, 'totals' | 'models' | 'outcome'>): CostSums {
  let cacheReadCost = 0;
  let outputCost = 0;
  for (const use of models) {
    cacheReadCost += use.cacheReadCost;
    outputCost += use.outputCost;
  }
  return {
    tasks: 1,
    completed: outcome === 'completed' ? 1 : 0,
    calls: totals.modelCalls,
    inputTokens: totals.inputTokens,
    cacheReadTokens: totals.cacheReadTokens,
    outputTokens: totals.outputTokens,
    freshCost: totals.modelCost - cacheReadCost - outputCost,
    cacheReadCost,
    outputCost,
    otherCost: costOf(totals) - totals.modelCost,
  };
}

/** Adds `times` × `from` to `into`. */
export function addSums(into: CostSums, from: CostSums, times = 1): CostSums {
  into.tasks += from.tasks * times;
  into.completed += from.completed * times;
  into.calls += from.calls * times;
  into.inputTokens += from.inputTokens * times;
  into.cacheReadTokens += from.cacheReadTokens * times;
  into.outputTokens += from.outputTokens * times;
  into.freshCost += from.freshCost * times;
  into.cacheReadCost += from.cacheReadCost * times;
  into.outputCost += from.outputCost * times;
  into.otherCost += from.otherCost * times;
  return into;
}

export function modelCostOf(sums: CostSums): number {
  return sums.freshCost + sums.cacheReadCost + sums.outputCost;
}

export function totalCostOf(sums: CostSums): number {
  return modelCostOf(sums) + sums.otherCost;
}

/** A quotient that is 0 where there is nothing to divide by. */
export function per(amount: number, units: number): number {
  return units > 0 ? amount / units : 0;
}

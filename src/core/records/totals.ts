import type { Nanos } from './money.ts';

/** Sums that are safe to add together. Input includes cache reads and writes; output includes reasoning. */
export interface Totals {
  spans: number;
  duplicates: number;
  completed: number;
  failed: number;
  interrupted: number;
  abandoned: number;
  modelCalls: number;
  modelErrors: number;
  toolCalls: number;
  toolErrors: number;
  inputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  outputTokens: number;
  reasoningTokens: number;
  modelCost: Nanos;
  toolCost: Nanos;
  infrastructureCost: Nanos;
  /** The whole cost of the tasks that ended, booked with their outcome. It repeats the three costs above. */
  taskCost: Nanos;
  /** The part of `taskCost` that belongs to failed tasks. */
  failedTaskCost: Nanos;
  unpricedCalls: number;
  unmeteredCalls: number;
  /** Spans whose figures were scaled up by a sampling rate. */
  sampledSpans: number;
}

export function emptyTotals(): Totals {
  return {
    spans: 0,
    duplicates: 0,
    completed: 0,
    failed: 0,
    interrupted: 0,
    abandoned: 0,
    modelCalls: 0,
    modelErrors: 0,
    toolCalls: 0,
    toolErrors: 0,
    inputTokens: 0,
    cacheReadTokens: 0,
    cacheWriteTokens: 0,
    outputTokens: 0,
    reasoningTokens: 0,
    modelCost: 0,
    toolCost: 0,
    infrastructureCost: 0,
    taskCost: 0,
    failedTaskCost: 0,
    unpricedCalls: 0,
    unmeteredCalls: 0,
    sampledSpans: 0,
  };
}

export const TOTALS_FIELDS = Object.keys(emptyTotals()) as readonly (keyof Totals)[];

/** Adds `times` × `from` to `into`; -1 takes it away. */
export function addTotals(into: Totals, from: Totals, times = 1): Totals {
  // Spelled out, since this runs several times for each span and a loop over the names is twenty times slower.
  into.spans += from.spans * times;
  into.duplicates += from.duplicates * times;
  into.completed += from.completed * times;
  into.failed += from.failed * times;
  into.interrupted += from.interrupted * times;
  into.abandoned += from.abandoned * times;
  into.modelCalls += from.modelCalls * times;
  into.modelErrors += from.modelErrors * times;
  into.toolCalls += from.toolCalls * times;
  into.toolErrors += from.toolErrors * times;
  into.inputTokens += from.inputTokens * times;
  into.cacheReadTokens += from.cacheReadTokens * times;
  into.cacheWriteTokens += from.cacheWriteTokens * times;
  into.outputTokens += from.outputTokens * times;
  into.reasoningTokens += from.reasoningTokens * times;
  into.modelCost += from.modelCost * times;
  into.toolCost += from.toolCost * times;
  into.infrastructureCost += from.infrastructureCost * times;
  into.taskCost += from.taskCost * times;
  into.failedTaskCost += from.failedTaskCost * times;
  into.unpricedCalls += from.unpricedCalls * times;
  into.unmeteredCalls += from.unmeteredCalls * times;
  into.sampledSpans += from.sampledSpans * times;
  return into;
}

export function isZero(totals: Totals): boolean {
  for (const field in totals) if (totals[field as keyof Totals] !== 0) return false;
  return true;
}

export function costOf(totals: Totals): Nanos {
  return totals.modelCost + totals.toolCost + totals.infrastructureCost;
}

export function tasksOf(totals: Totals): number {
  return totals.completed + totals.failed + totals.interrupted + totals.abandoned;
}

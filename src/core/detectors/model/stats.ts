// Sufficient statistics of some tasks. Their size does not grow with the tasks, and they add up.
import { addHistogram, addValue, type Histogram, quantile } from '../../rollup/histogram.ts';
import { mergeSlices, type Slices } from '../../rollup/profile.ts';
import type { CostSums } from '../../rollup/sums.ts';
import { RESPONSE_COUNT } from './responses.ts';

export const at = (vector: readonly number[], index: number): number => vector[index] as number;
export const clamp = (value: number, low: number, high: number): number =>
  Math.min(high, Math.max(low, value));

export function addAt(vector: number[], index: number, amount: number): void {
  vector[index]! += amount;
}

/** Adds `times` × `from` to `into`. */
export function addVector(into: number[], from: readonly number[], times = 1): number[] {
  for (let index = 0; index < from.length; index++) into[index]! += from[index]! * times;
  return into;
}

/** V8 holds these as doubles from the start, so that all vectors take one fast path. */
export function zerosOf(length: number): () => number[] {
  const zeros: number[] = [];
  while (zeros.length < length) zeros.push(0.5);
  zeros.fill(0);
  return () => zeros.slice();
}

/** One number for each response. */
export const zeros = zerosOf(RESPONSE_COUNT);

/**
 * One customer's tasks: the fields of `CostSums`, the top and bottom of one further metric, and then a count and
 * a sum of winsorised values for each response. There is one in each bucket, so it is a flat vector.
 */
export type Stats = number[];

export const [TASKS, TOP, BOTTOM, FIRST_RESPONSE] = [0, 10, 11, 12];
export const emptyStats = zerosOf(FIRST_RESPONSE + 2 * RESPONSE_COUNT);

export const countIn = (stats: Stats, response: number): number => stats[FIRST_RESPONSE + 2 * response]!;
export const sumIn = (stats: Stats, response: number): number => stats[FIRST_RESPONSE + 2 * response + 1]!;

export function addValues(stats: Stats, response: number, count: number, sum: number): void {
  addAt(stats, FIRST_RESPONSE + 2 * response, count);
  addAt(stats, FIRST_RESPONSE + 2 * response + 1, sum);
}

export function statsOf(byCustomer: Map<string, Stats>, customer: string): Stats {
  let stats = byCustomer.get(customer);
  if (!stats) byCustomer.set(customer, (stats = emptyStats()));
  return stats;
}

const COST_FIELDS = [
  ...(['tasks', 'completed', 'calls', 'inputTokens', 'cacheReadTokens', 'outputTokens'] as const),
  ...(['freshCost', 'cacheReadCost', 'outputCost', 'otherCost'] as const),
];

export const costVector = (sums: CostSums): number[] => COST_FIELDS.map((field) => sums[field]);

export function costsIn(stats: Stats): CostSums {
  const sums = {} as CostSums;
  COST_FIELDS.forEach((field, index) => (sums[field] = at(stats, index)));
  return sums;
}

/** The sums that are kept of each response's residuals. */
export const MOMENT = {
  count: 0,
  second: 1,
  third: 2,
  fourth: 3,
  /** The count of products with earlier residuals: with the mean of its customer's last few, and of their last many. */
  pairs: 4,
  near: 5,
  far: 6,
  /** Products with the residual of the same task's input. */
  withInput: 7,
  /** Products with the mean of all customers' latest residuals. */
  shared: 8,
  /** Squares of the distance from the mean of all customers. */
  pooled: 9,
};
export const MOMENT_COUNT = 10;
const emptyMoments = zerosOf(MOMENT_COUNT * RESPONSE_COUNT);

/** What is kept for all customers together. */
export interface Summary {
  tasks: number;
  duration: number;
  /** Calls that add nothing to the cost, and spans that stand for others. */
  unpricedCalls: number;
  unmeteredCalls: number;
  sampledSpans: number;
  moments: number[];
  slices: Slices;
  costs: Histogram;
}

export function emptySummary(): Summary {
  return {
    tasks: 0,
    duration: 0,
    unpricedCalls: 0,
    unmeteredCalls: 0,
    sampledSpans: 0,
    moments: emptyMoments(),
    slices: new Map(),
    costs: new Map(),
  };
}

export function addSummary(into: Summary, from: Summary, times = 1): Summary {
  into.tasks += from.tasks * times;
  into.duration += from.duration * times;
  into.unpricedCalls += from.unpricedCalls * times;
  into.unmeteredCalls += from.unmeteredCalls * times;
  into.sampledSpans += from.sampledSpans * times;
  addVector(into.moments, from.moments, times);
  mergeSlices(into.slices, from.slices, times);
  addHistogram(into.costs, from.costs, times);
  return into;
}

export const momentOf = ({ moments }: Summary, response: number, moment: number): number =>
  moments[MOMENT_COUNT * response + moment]!;

/** Costs go in as fifth roots, which makes bins 10% wide and the histogram a fifth of the size. */
const ROOT = 5;

export const addCost = ({ costs }: Summary, cost: number): void => addValue(costs, cost ** (1 / ROOT));
export const costQuantile = ({ costs }: Summary, share: number): number =>
  (quantile(costs, share) ?? 0) ** ROOT;

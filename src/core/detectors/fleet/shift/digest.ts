// A summary of tasks whose size does not grow with their number. A baseline is one, and so is each recent bucket.
import { addHistogram, addValue, type Histogram, quantile } from '../../../rollup/histogram.ts';
import { addSlices, type Slices } from '../../../rollup/profile.ts';
import { addSums, type CostSums, emptySums } from '../../../rollup/sums.ts';
import { at, bump, type Figures, zeros } from './gauges.ts';

/** The tasks of one customer. */
export interface Tally {
  count: Figures;
  /** Of the clipped figures. */
  sum: Figures;
  sums: CostSums;
}

const MOMENTS = ['count', 'second', 'third', 'fourth', 'pairs', 'near', 'far'] as const;

/** Sums of powers of residuals, and of their products with the mean of a few, and of many, residuals before. */
export type Moments = Record<(typeof MOMENTS)[number], Figures>;

const EXTRAS = ['tasks', 'descendants', 'duration', 'durationSquared'] as const;

export interface Digest extends Record<(typeof EXTRAS)[number], number> {
  customers: Map<string, Tally>;
  moments: Moments;
  slices: Slices;
  costs: Histogram;
}

export function emptyTally(): Tally {
  return { count: zeros(), sum: zeros(), sums: emptySums() };
}

export function emptyDigest(): Digest {
  return {
    tasks: 0,
    descendants: 0,
    duration: 0,
    durationSquared: 0,
    customers: new Map(),
    moments: {
      count: zeros(),
      second: zeros(),
      third: zeros(),
      fourth: zeros(),
      pairs: zeros(),
      near: zeros(),
      far: zeros(),
    },
    slices: new Map(),
    costs: new Map(),
  };
}

export function tallyOf(digest: Digest, customer: string): Tally {
  let tally = digest.customers.get(customer);
  if (!tally) digest.customers.set(customer, (tally = emptyTally()));
  return tally;
}

function addFigures(into: Figures, from: Figures, times: number): void {
  for (let index = 0; index < from.length; index++) bump(into, index, at(from, index) * times);
}

export function addTally(into: Tally, from: Tally, times = 1): Tally {
  addFigures(into.count, from.count, times);
  addFigures(into.sum, from.sum, times);
  addSums(into.sums, from.sums, times);
  return into;
}

export function addDigest(into: Digest, from: Digest, times = 1): Digest {
  for (const field of EXTRAS) into[field] += from[field] * times;
  for (const [customer, tally] of from.customers) addTally(tallyOf(into, customer), tally, times);
  for (const field of MOMENTS) addFigures(into.moments[field], from.moments[field], times);
  addSlices(into.slices, from.slices.values(), times);
  addHistogram(into.costs, from.costs, times);
  return into;
}

export function sumsOfAll(digest: Digest): CostSums {
  const sums = emptySums();
  for (const tally of digest.customers.values()) addSums(sums, tally.sums);
  return sums;
}

/** Costs go in as fifth roots, which makes buckets 10% wide and the histogram a fifth of the size. */
const ROOT = 5;

export function addCost(digest: Digest, cost: number): void {
  addValue(digest.costs, cost ** (1 / ROOT));
}

export function costQuantile(digest: Digest, share: number): number {
  return (quantile(digest.costs, share) ?? 0) ** ROOT;
}

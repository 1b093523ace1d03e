// A summary of tasks whose size does not grow with their number. A baseline is one, and so is each recent bucket.
import { addHistogram, addValue, type Histogram, quantile } from '../../../rollup/histogram.ts';
import { mergeSlices, type Slices } from '../../../rollup/profile.ts';
import { addFigures, type Figures, zeros } from './gauges.ts';
import { emptyTally, type Tally } from './tally.ts';

export const MOMENTS = ['count', 'second', 'third', 'fourth', 'pairs', 'near', 'far', 'withCalls'] as const;

/**
 * Sums of powers of residuals, and of their products with the mean of a few residuals before, with that of many,
 * and with the residual of the same task's calls.
 */
export type Moments = Record<(typeof MOMENTS)[number], Figures>;

export interface Digest {
  tasks: number;
  descendants: number;
  duration: number;
  durationSquared: number;
  customers: Map<string, Tally>;
  moments: Moments;
  slices: Slices;
  costs: Histogram;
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
      withCalls: zeros(),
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

export function addDigest(into: Digest, from: Digest, times = 1): Digest {
  into.tasks += from.tasks * times;
  into.descendants += from.descendants * times;
  into.duration += from.duration * times;
  into.durationSquared += from.durationSquared * times;
  for (const [customer, tally] of from.customers) addFigures(tallyOf(into, customer), tally, times);
  for (const field of MOMENTS) addFigures(into.moments[field], from.moments[field], times);
  mergeSlices(into.slices, from.slices, times);
  addHistogram(into.costs, from.costs, times);
  return into;
}

export function tallyOfAll(digest: Digest): Tally {
  const all = emptyTally();
  for (const tally of digest.customers.values()) addFigures(all, tally);
  return all;
}

/** Costs go in as fifth roots, which makes buckets 10% wide and the histogram a fifth of the size. */
const ROOT = 5;

export function addCost(digest: Digest, cost: number): void {
  addValue(digest.costs, cost ** (1 / ROOT));
}

export function costQuantile(digest: Digest, share: number): number {
  return (quantile(digest.costs, share) ?? 0) ** ROOT;
}

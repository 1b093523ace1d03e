// Scores how far the latest tasks lie from the baseline, over every window that the buckets allow.
import { per } from '../../../rollup/sums.ts';
import { type Baseline, type Level, levelIn, type Noise, noiseOf, overallLevel } from './baseline.ts';
import type { Bucket } from './bucket.ts';
import { at, FAILURE, type Gauge, GAUGES, OUTAGE } from './gauges.ts';
import { countIn, sumIn } from './tally.ts';

export type Direction = 1 | -1;

/** One customer's tasks in a window. */
export interface Part extends Level {
  customer: string;
  tasks: number;
  /** The sum of their residuals, signed so that the direction asked about is positive. */
  residual: number;
}

export interface Evidence {
  tasks: number;
  /** The mean residual, positive in the direction asked about. */
  shift: number;
  /** Its standard error, were the noise normal. */
  error: number;
  /** The shift in standard errors, less what heavy tails make of it. */
  score: number;
}

const NO_EVIDENCE: Evidence = { tasks: 0, shift: 0, error: Infinity, score: 0 };

/** How unlikely one task makes a mean of `shift`, for noise made of rare jumps: Bennett's bound. */
function surpriseOfJumps(shift: number, variance: number, jump: number): number {
  const ratio = (jump * shift) / variance;
  return ratio < 1e-4
    ? shift ** 2 / (2 * variance)
    : (variance / jump ** 2) * ((1 + ratio) * Math.log1p(ratio) - ratio);
}

/** The same for a flag that is usually set with chance `usual`: the Kullback-Leibler divergence. */
function surpriseOfFlags(shift: number, usual: number): number {
  const seen = Math.min(1 - 1e-9, usual + shift);
  return seen * Math.log(seen / usual) + (1 - seen) * Math.log((1 - seen) / (1 - usual));
}

/** Looks at one gauge in one direction. */
export class Lens {
  readonly gauge: Gauge;
  readonly noise: Noise;
  readonly #baseline: Baseline;
  readonly #index: number;
  /** Cheap tasks come in streaks, so a cheap failure is never taken to be very much rarer than any. */
  readonly #floor: number;
  readonly #direction: Direction;

  constructor(baseline: Baseline, index: number, direction: Direction) {
    const gauge = GAUGES[index];
    if (!gauge) throw new RangeError(`There is no gauge ${index}.`);
    this.gauge = gauge;
    this.noise = noiseOf(baseline, index, gauge);
    this.#baseline = baseline;
    this.#index = index;
    this.#floor = index === OUTAGE ? 0.25 * overallLevel(baseline, FAILURE) : 0;
    this.#direction = direction;
  }

  /** Visits the windows that end now, shortest first, and gives the longest. `parts` changes between visits. */
  sweep(buckets: readonly Bucket[], visit?: (first: Bucket, parts: readonly Part[]) => void): Part[] {
    const index = this.#index;
    const parts: Part[] = [];
    const byCustomer = new Map<string, Part>();
    for (let position = buckets.length - 1; position >= 0; position--) {
      const bucket = buckets[position];
      if (!bucket) continue;
      const excused = at(this.#direction > 0 ? bucket.allowance.high : bucket.allowance.low, index);
      for (const [customer, tally] of bucket.digest.customers) {
        const tasks = countIn(tally, index);
        if (tasks === 0) continue;
        let part = byCustomer.get(customer);
        if (!part) {
          const { mean, doubt, variance, count } = levelIn(
            this.#baseline,
            this.#baseline.digest.customers.get(customer),
            index,
            this.noise,
          );
          part = { mean, doubt, variance, count, customer, tasks: 0, residual: 0 };
          byCustomer.set(customer, part);
          parts.push(part);
        }
        part.tasks += tasks;
        part.residual += this.#direction * (sumIn(tally, index) - tasks * (part.mean + excused));
      }
      visit?.(bucket, parts);
    }
    return parts;
  }

  /** Pools customers by their precision, so a rush from one whose level is in doubt says little. */
  weigh(parts: readonly Part[]): Evidence {
    let [tasks, precision, shift, variance, level] = [0, 0, 0, 0, 0];
    for (const part of parts) {
      const weight = 1 / (part.variance / part.tasks + part.doubt);
      tasks += part.tasks;
      precision += weight;
      shift += (weight * part.residual) / part.tasks;
      variance += weight * part.variance;
      level += weight * part.mean;
    }
    if (tasks === 0) return NO_EVIDENCE;
    shift /= precision;
    variance /= precision;
    const { clump, wander, jumpUp, jumpDown } = this.noise;
    const error = Math.sqrt(clump / precision + wander);
    if (shift < 2 * error) return { tasks, shift, error, score: shift / error };
    const surprise =
      this.gauge.scale === 'flag'
        ? surpriseOfFlags(
            shift,
            Math.min(0.999, Math.max(level / precision, this.noise.variance, this.#floor)),
          )
        : surpriseOfJumps(shift, variance, this.#direction > 0 ? jumpUp : jumpDown);
    const sampling = (clump * shift ** 2) / (2 * Math.max(1e-12, surprise) * variance * precision);
    return { tasks, shift, error, score: shift / Math.sqrt(sampling + wander) };
  }

  /** The variance of the residuals in some buckets, around their own mean. */
  scatterOf(buckets: readonly Bucket[]): number {
    let [count, second] = [0, 0];
    for (const { digest } of buckets) {
      count += at(digest.moments.count, this.#index);
      second += at(digest.moments.second, this.#index);
    }
    return per(second, count) - this.weigh(this.sweep(buckets)).shift ** 2;
  }

  /** The evidence of one customer, or with none named of all. */
  weighOf(parts: readonly Part[], customer: string | undefined): Evidence {
    return this.weigh(customer === undefined ? parts : parts.filter((part) => part.customer === customer));
  }
}

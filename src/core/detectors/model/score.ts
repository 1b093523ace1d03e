// The test statistic: the mean residual of a window, over its standard error.
import { type Level, levelOf, meanIn, type Model } from './baseline.ts';
import type { Bucket } from './bucket.ts';
import { TUNING } from './constants.ts';
import type { Noise } from './noise.ts';
import { FAILURE, OUTAGE } from './responses.ts';
import { countIn, sumIn } from './stats.ts';

/** 1 is a rise of the response, which is the harmful direction. */
export type Direction = 1 | -1;

/** The tasks of one customer or version. */
export interface Group {
  dimension: 'customer' | 'version';
  value: string;
  /** A customer with no history, which is held against the others. */
  isNew: boolean;
}

/** Which response is tested, in which direction, on which tasks. */
export interface Test {
  index: number;
  direction: Direction;
  group?: Group | undefined;
  /** All tasks but those of the group. */
  isRest?: boolean;
}

/** One customer's tasks in a window. `residual` is their sum, positive in the direction of the test. */
export interface Stratum extends Level {
  customer: string;
  tasks: number;
  residual: number;
  correlation: number;
}

export interface Evidence {
  tasks: number;
  /** The mean residual, and its standard error were the noise normal. */
  shift: number;
  error: number;
  /** The shift in standard errors, lowered to allow for heavy tails. */
  score: number;
}

/** One over the variance of its mean. The design effect is that of a cluster sample, and levels off at a session's length. */
export function precisionOf({ tasks, variance, levelVariance, correlation }: Stratum): number {
  const neighbours = ((tasks - 1) * TUNING.sessionTasks) / (tasks - 1 + TUNING.sessionTasks);
  return tasks / (variance * (1 + correlation * neighbours) + tasks * levelVariance);
}

/** Strata pooled by their precision, so that a customer whose level is uncertain has little weight. */
export class Pool {
  tasks = 0;
  precision = 0;
  shift = 0;
  variance = 0;
  level = 0;

  /** A `sign` of -1 takes a stratum out again. */
  add(stratum: Stratum, sign = 1): this {
    const { tasks, residual, variance, mean } = stratum;
    const weight = sign * precisionOf(stratum);
    this.tasks += sign * tasks;
    this.precision += weight;
    this.shift += (weight * residual) / tasks;
    this.variance += weight * variance;
    this.level += weight * mean;
    return this;
  }
}

const admits = ({ group, isRest = false }: Test, dimension: Group['dimension'], value: string): boolean =>
  group?.dimension !== dimension || (group.value === value) !== isRest;

/** Visits the windows that end with the last bucket, shortest first, with the strata that each has added to. */
export function sweep(
  model: Model,
  buckets: readonly Bucket[],
  test: Test,
  visit?: (first: Bucket, pool: Pool, grown: readonly Stratum[]) => void,
): { pool: Pool; strata: Map<string, Stratum> } {
  const { index, direction } = test;
  const { correlation, designEffect } = model.noises[index] as Noise;
  const [pool, strata] = [new Pool(), new Map<string, Stratum>()];
  for (let position = buckets.length - 1; position >= 0; position--) {
    const bucket = buckets[position] as Bucket;
    const seasonal = (direction > 0 ? bucket.band.high : bucket.band.low)[index]!;
    const grown: Stratum[] = [];
    for (const [version, customers] of bucket.versions) {
      if (!admits(test, 'version', version)) continue;
      for (const [customer, stats] of customers) {
        const tasks = countIn(stats, index);
        if (tasks === 0 || !admits(test, 'customer', customer)) continue;
        let stratum = strata.get(customer);
        if (stratum) pool.add(stratum, -1);
        else {
          const level = levelOf(model, model.baseline.customers.get(customer), index);
          const { mean, variance, count } = level;
          const levelVariance = test.group?.isNew && !test.isRest ? 0 : designEffect * level.levelVariance;
          stratum = { mean, levelVariance, variance, count, correlation, customer, tasks: 0, residual: 0 };
          strata.set(customer, stratum);
        }
        stratum.tasks += tasks;
        stratum.residual += direction * (sumIn(stats, index) - tasks * (stratum.mean + seasonal));
        pool.add(stratum);
        grown.push(stratum);
      }
    }
    if (grown.length > 0) visit?.(bucket, pool, grown);
  }
  return { pool, strata };
}

/** Minus the log of the chance of a mean of `shift`, for each task, in noise made of rare jumps: Bennett's bound. */
function bennett(shift: number, variance: number, jump: number): number {
  const ratio = (jump * shift) / variance;
  if (ratio < 1e-4) return shift ** 2 / (2 * variance);
  return (variance / jump ** 2) * ((1 + ratio) * Math.log1p(ratio) - ratio);
}

/** The same for a flag that is usually set with chance `usual`: the Kullback-Leibler divergence. */
function divergence(shift: number, usual: number): number {
  const seen = Math.min(1 - 1e-9, usual + shift);
  return seen * Math.log(seen / usual) + (1 - seen) * Math.log((1 - seen) / (1 - usual));
}

export function scoreOf(model: Model, { index, direction, group, isRest }: Test, pool: Pool): Evidence {
  const { tasks, precision } = pool;
  if (tasks === 0) return { tasks, shift: 0, error: Infinity, score: 0 };
  const noise = model.noises[index] as Noise;
  const [shift, variance] = [pool.shift / precision, pool.variance / precision];
  const isOneCustomer = group?.dimension === 'customer' && !isRest;
  const between = isOneCustomer ? noise.customerBetween : noise.between;
  const inflation = isOneCustomer ? noise.customerInflation : 1;
  const error = Math.sqrt(inflation / precision + between);
  if (shift < 2 * error) return { tasks, shift, error, score: shift / error };
  // Cheap tasks are serially correlated, so cheap failures are taken to be at least a quarter of all failures.
  const floor = index === OUTAGE ? meanIn(model.baseline.all, FAILURE) / 4 : 0;
  const surprise =
    model.responses[index]?.scale === 'flag' && direction > 0
      ? divergence(shift, Math.min(0.999, Math.max(pool.level / precision, noise.variance, floor)))
      : bennett(shift, variance, direction > 0 ? noise.jumpUp : noise.jumpDown);
  // The sampling variance that would make a normal mean as unlikely.
  const sampling = (inflation * shift ** 2) / (2 * Math.max(1e-12, surprise) * variance * precision);
  return { tasks, shift, error, score: shift / Math.sqrt(sampling + between) };
}

export function evidenceOf(model: Model, buckets: readonly Bucket[], test: Test): Evidence {
  return scoreOf(model, test, sweep(model, buckets, test).pool);
}

/** How far one group lies above another that ran beside it, in standard errors. What they share cancels. */
export function contrastOf(model: Model, index: number, own: Evidence, rest: Evidence): number {
  const shared = model.noises[index]?.between ?? 0;
  return (own.shift - rest.shift) / Math.sqrt(own.error ** 2 + rest.error ** 2 - shared);
}

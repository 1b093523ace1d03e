// Recent tasks wait in buckets, so that they are judged before the baseline learns them.
import type { Exemplar } from '../../records/events.ts';
import { toNanos } from '../../records/money.ts';
import { floorTo } from '../../records/time.ts';
import { addProfile, addSlices, emptyProfile, type Profile } from '../../rollup/profile.ts';
import { addSums } from '../../rollup/sums.ts';
import { levelOf, meanIn, MIN_LEVEL_TASKS, type Model, predictedInput } from './baseline.ts';
import { TUNING } from './constants.ts';
import type { Customer } from './customers.ts';
import { addResidual, type Noise } from './noise.ts';
import { CALLS, COST, COVARIATES, FAILURE, INPUT, OUTAGE, OUTPUT, type Response, TAIL } from './responses.ts';
import type { Sample } from './sample.ts';
import { bandAt, type SeasonalBand, SLOT_LENGTH } from './seasons.ts';
import {
  addCost,
  addSummary,
  addValues,
  addVector,
  at,
  addAt,
  clamp,
  costsIn,
  countIn,
  emptySummary,
  MOMENT,
  MOMENT_COUNT,
  type Stats,
  statsOf,
  type Summary,
  zeros,
} from './stats.ts';

/** Tasks from one half-hour of local time. */
export interface Bucket {
  start: number;
  end: number;
  local: number;
  /** By version, and then by customer. */
  versions: Map<string, Map<string, Stats>>;
  summary: Summary;
  band: SeasonalBand;
  /** Tasks of extreme cost. They are kept apart, so that one wrong price does not distort the averages. */
  outliers: Profile | undefined;
  dearest: Exemplar[];
  /** The latest task that did not complete. */
  failure: Exemplar | undefined;
}

export const MAX_EXEMPLARS = 3;
/** However alike tasks are, one that costs half as much again is not in the tail. */
const MIN_TAIL_SD = 0.3;
/** Neighbours merge while they hold no more than this part of what came after them. */
const MERGE_RATIO = 0.7;

export const isSameSlot = (a: number, b: number): boolean =>
  floorTo(a, SLOT_LENGTH) === floorTo(b, SLOT_LENGTH);
export const since = (buckets: readonly Bucket[], time: number): Bucket[] =>
  buckets.filter(({ start }) => start >= time);
export const tasksIn = (buckets: readonly Bucket[]): number =>
  buckets.reduce((sum, { summary }) => sum + summary.tasks, 0);
export const dearestOf = (exemplars: readonly Exemplar[]): Exemplar[] =>
  exemplars.toSorted((a, b) => b.cost_usd - a.cost_usd).slice(0, MAX_EXEMPLARS);

export function openBucket({ baseline, noises }: Model, time: number, local: number, last?: Bucket): Bucket {
  return {
    start: time,
    end: time,
    local,
    versions: new Map(),
    summary: emptySummary(),
    band: last && isSameSlot(last.local, local) ? last.band : bandAt(baseline.seasons, local, noises),
    outliers: undefined,
    dearest: [],
    failure: undefined,
  };
}

function customersOf({ versions }: Bucket, version: string): Map<string, Stats> {
  let customers = versions.get(version);
  if (!customers) versions.set(version, (customers = new Map()));
  return customers;
}

/** Adds a task, with each value winsorised so that one hard task moves little. `minClip` widens the limits. */
export function addSample(
  model: Model,
  bucket: Bucket,
  sample: Sample,
  {
    version,
    name,
    customer,
    shared,
  }: { version: string; name: string; customer: Customer; shared: number[] },
  minClip: number,
): void {
  const { baseline, responses, noises } = model;
  const { summary, band } = bucket;
  const stats = statsOf(customersOf(bucket, version), name);
  const own = baseline.customers.get(name);
  const { values } = sample;
  const failed = at(values, FAILURE);
  // A failed task with no known cost counts as cheap if it made no output.
  let outage = Number.isNaN(at(values, COST)) && costsIn(sample.totals).outputTokens === 0 ? failed : NaN;
  let [tail, isOutlier] = [NaN, false];
  const residuals = zeros();
  for (let index = 0; index < responses.length; index++) {
    let value = index === TAIL ? tail : index === OUTAGE ? outage : at(values, index);
    if (Number.isNaN(value)) continue;
    if (index === INPUT) value -= predictedInput(baseline, (covariate) => at(values, covariate) || 0);
    const response = responses[index] as Response;
    const level = levelOf(model, own, index);
    // Output varies from call to call, so its mean over fewer calls than usual has less weight.
    const weight =
      index === OUTPUT ? Math.min(1, Math.exp(at(values, CALLS) - meanIn(baseline.all, CALLS))) : 1;
    const sd = Math.sqrt(level.variance / weight + level.levelVariance);
    const [expected, high] = [level.mean + at(band.centre, index), level.mean + at(band.high, index)];
    const hasLevel = countIn(baseline.all, index) > 0.5;
    if (index === COST) {
      isOutlier = hasLevel && value - expected > clamp(5 * sd, Math.log(100), Math.log(1000));
      outage = failed * Number(expected - value > Math.max(MIN_TAIL_SD, sd) / 2);
    }
    if (index <= CALLS) {
      // The longer of the two tails counts. A task with no cost is in none, and stays NaN.
      const distance = (value - Math.max(level.mean, high)) / Math.max(MIN_TAIL_SD, sd) - TUNING.tailStart;
      tail = clamp(distance, index === COST ? 0 : tail, TUNING.tailLength);
    }
    if (response.scale === 'log' && hasLevel) {
      const least = Math.max(
        minClip,
        index === INPUT ? TUNING.minNetClip : TUNING.minClip,
        TUNING.clipInBetween * Math.sqrt((noises[index] as Noise).between),
      );
      const clip = clamp(TUNING.clip[response.size ?? 'none'] * sd, least, 4);
      value = clamp(value, level.mean + at(band.low, index) - clip, high + clip);
    } else if (response.scale === 'rate' && hasLevel) value = Math.min(value, level.mean + TUNING.rateClip);
    addValues(stats, index, weight, weight * value);
    if (isOutlier) continue;
    if (hasLevel)
      addAt(
        summary.moments,
        MOMENT_COUNT * index + MOMENT.pooled,
        weight * (value - meanIn(baseline.all, index)) ** 2,
      );
    if (level.count < MIN_LEVEL_TASKS) continue;
    addResidual(
      summary,
      customer,
      shared,
      [index, response],
      Math.sqrt(weight) * (value - expected),
      { levelVariance: level.levelVariance, share: level.count / countIn(baseline.all, index) },
      noises[index] as Noise,
    );
    residuals[index] = value - expected;
  }
  for (const index of COVARIATES)
    addAt(
      summary.moments,
      MOMENT_COUNT * index + MOMENT.withInput,
      at(residuals, index) * at(residuals, INPUT),
    );

  summary.tasks += 1;
  summary.duration += Math.max(0, sample.end - sample.start);
  summary.unpricedCalls += sample.unpricedCalls;
  summary.unmeteredCalls += sample.unmeteredCalls;
  summary.sampledSpans += Number(sample.weight > 1);
  const outliers = isOutlier ? (bucket.outliers ??= emptyProfile()) : undefined;
  if (outliers) addSums(outliers.sums, costsIn(sample.totals));
  else addVector(stats, sample.totals);
  addSlices((outliers ?? summary).slices, sample.slices);
  addCost(summary, toNanos(sample.exemplar.cost_usd));
  if (sample.exemplar.cost_usd > (bucket.dearest[MAX_EXEMPLARS - 1]?.cost_usd ?? -1))
    bucket.dearest = dearestOf([...bucket.dearest, sample.exemplar]);
  if (failed === 1) bucket.failure = sample.exemplar;
}

function merge(into: Bucket, next: Bucket): void {
  for (const [version, customers] of next.versions)
    for (const [customer, stats] of customers)
      addVector(statsOf(customersOf(into, version), customer), stats);
  addSummary(into.summary, next.summary);
  if (next.outliers) addProfile((into.outliers ??= emptyProfile()), next.outliers);
  into.end = next.end;
  into.dearest = dearestOf([...into.dearest, ...next.dearest]);
  into.failure = next.failure ?? into.failure;
}

/** Keeps the number of buckets logarithmic in the tasks. None grows across a half-hour or one of `boundaries`. */
export function compact(buckets: Bucket[], boundaries: readonly (number | undefined)[]): void {
  let later = 0;
  for (let index = buckets.length - 1; index > 0; index--) {
    const [older, newer] = [buckets[index - 1] as Bucket, buckets[index] as Bucket];
    const isSmall = older.summary.tasks + newer.summary.tasks <= MERGE_RATIO * later;
    if (isSmall && isSameSlot(older.local, newer.local) && !boundaries.includes(newer.start)) {
      merge(older, newer);
      buckets.splice(index, 1);
    } else later += newer.summary.tasks;
  }
}

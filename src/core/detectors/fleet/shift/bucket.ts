// Recent tasks wait in buckets before the baseline learns them, so that an incident is judged before it is learned.
import type { Exemplar } from '../../../records/events.ts';
import { DAY, floorTo } from '../../../records/time.ts';
import { addProfile, addSlices, emptyProfile, type Profile } from '../../../rollup/profile.ts';
import { addSums, totalCostOf } from '../../../rollup/sums.ts';
import { type Baseline, type Lesson, levelIn, MIN_CLIP, type Noise, RATE_CLIP } from './baseline.ts';
import { addCost, addDigest, emptyDigest, type Moments, tallyOf } from './digest.ts';
import {
  at,
  bump,
  CALLS,
  clamp,
  COST,
  FAILURE,
  GAUGES,
  netFigure,
  OUTAGE,
  TAIL,
  TAIL_LENGTH,
  TAIL_START,
} from './gauges.ts';
import type { Trail } from './roster.ts';
import type { Sample } from './sample.ts';
import { type Allowance, allowanceAt, SLOTS_PER_DAY } from './seasons.ts';
import { addCosts, addFigure, countIn } from './tally.ts';

export interface Bucket extends Lesson {
  allowance: Allowance;
  /** Tasks of absurd cost. They are kept apart, so that one wrong price bends no average. */
  wild: Profile | undefined;
  dearest: Exemplar[];
  /** The latest task that did not complete. */
  failure: Exemplar | undefined;
}

export const MAX_EXEMPLARS = 3;
const NEAR_TASKS = 4;
const FAR_TASKS = 40;
/** In standard errors. */
const ADRIFT = 2.75;
/** The outage gauge counts failures that cost this many deviations less than usual. */
const CHEAP = -0.5;
/** However alike tasks are, one that costs a quarter more is not in the tail. */
const MIN_DEVIATION = 0.2;
/** In deviations. What grows with a task has the heavier tail. */
const CLIPS = { wholly: 3, partly: 4, other: 4.5 };
/** A gauge that is net of calls is so steady that its deviation would clip a tripling. */
const MIN_NET_CLIP = 1.1;
/** Neighbours merge while they hold no more than this part of what came after them. */
const MERGE_RATIO = 0.7;

export function halfHourOf(local: number): number {
  return floorTo(local, DAY / SLOTS_PER_DAY);
}

export function openBucket(
  baseline: Baseline,
  noises: readonly Noise[],
  time: number,
  local: number,
  last?: Bucket,
): Bucket {
  const isSameSlot = last && halfHourOf(last.local) === halfHourOf(local);
  const allowance = isSameSlot ? last.allowance : allowanceAt(baseline.seasons, local, noises);
  return {
    digest: emptyDigest(),
    start: time,
    end: time,
    local,
    allowance,
    wild: undefined,
    dearest: [],
    failure: undefined,
  };
}

export function dearestOf(exemplars: readonly Exemplar[]): Exemplar[] {
  return exemplars.toSorted((a, b) => b.cost_usd - a.cost_usd).slice(0, MAX_EXEMPLARS);
}

function addResidual(
  moments: Moments,
  trail: Trail,
  index: number,
  residual: number,
  doubt: number,
  noise: Noise,
): void {
  const seen = at(trail.count, index);
  const far = at(trail.far, index);
  // A change that goes unreported must not pass for noise, or it would hide itself and the next. The tail
  // is too skewed for this test.
  const isAdrift =
    index !== TAIL &&
    seen >= 2 * NEAR_TASKS &&
    far ** 2 > ADRIFT ** 2 * (noise.wander + doubt + (noise.clump * noise.variance) / seen);
  const own = isAdrift ? residual - far : residual;
  const square = own * own;
  bump(moments.count, index, 1);
  bump(moments.second, index, square);
  bump(moments.third, index, square * own);
  bump(moments.fourth, index, square * square);
  if (seen >= 2 * NEAR_TASKS && !isAdrift) {
    // An error in the level is shared by neighbours too, and is no wander.
    bump(moments.pairs, index, 1);
    bump(moments.near, index, residual * at(trail.near, index) - doubt);
    bump(moments.far, index, residual * far - doubt);
  }
  trail.count[index] = Math.min(FAR_TASKS, seen + 1);
  bump(trail.near, index, (residual - at(trail.near, index)) / Math.min(NEAR_TASKS, seen + 1));
  bump(trail.far, index, (residual - at(trail.far, index)) / Math.min(FAR_TASKS, seen + 1));
}

/** Adds a task under the name `customer`. Each figure is clipped, so one hard task moves little. */
export function addSample(
  bucket: Bucket,
  sample: Sample,
  [customer, trail]: [string, Trail],
  baseline: Baseline,
  noises: readonly Noise[],
): void {
  const { digest, allowance } = bucket;
  const tally = tallyOf(digest, customer);
  const usual = baseline.digest.customers.get(customer);
  const figures = sample.figures.slice();
  let [isWild, callsResidual] = [false, 0];
  for (let index = 0; index < GAUGES.length; index++) {
    const noise = noises[index] as Noise;
    let value = netFigure(figures, baseline.slopes, index);
    if (index === OUTAGE && Number.isNaN(at(figures, COST)))
      value = sample.sums.outputTokens > 0 ? NaN : at(figures, FAILURE);
    if (Number.isNaN(value)) continue;
    const level = levelIn(baseline, usual, index, noise);
    const deviation = Math.sqrt(level.variance + level.doubt);
    const expected = level.mean + at(allowance.centre, index);
    if (index === COST) {
      const distance = (value - expected) / Math.max(MIN_DEVIATION, deviation);
      isWild =
        countIn(baseline.all, COST) > 0 &&
        value - expected > clamp(5 * deviation, Math.log(100), Math.log(1000));
      figures[OUTAGE] = at(figures, FAILURE) * Number(distance < CHEAP);
    }
    if (index === COST || index === CALLS) {
      const excess = (value - level.mean - at(allowance.high, index)) / Math.max(MIN_DEVIATION, deviation);
      // A task without a price is in no tail, and stays NaN.
      figures[TAIL] = clamp(excess - TAIL_START, index === COST ? 0 : at(figures, TAIL), TAIL_LENGTH);
    }
    if (GAUGES[index]?.scale === 'log' && countIn(baseline.all, index) > 0) {
      const least = GAUGES[index]?.netOfCalls ? MIN_NET_CLIP : MIN_CLIP;
      const clip = clamp(CLIPS[GAUGES[index]?.sized ?? 'other'] * deviation, least, 4);
      value = clamp(
        value,
        level.mean + at(allowance.low, index) - clip,
        level.mean + at(allowance.high, index) + clip,
      );
    } else if (GAUGES[index]?.scale === 'rate' && index !== TAIL)
      value = Math.min(value, level.mean + RATE_CLIP);
    addFigure(tally, index, 1, value);
    if (level.count < 3 || isWild) continue;
    addResidual(digest.moments, trail, index, value - expected, level.doubt, noise);
    if (index === CALLS) callsResidual = value - expected;
    bump(digest.moments.withCalls, index, (value - expected) * callsResidual);
  }

  const duration = Math.max(0, sample.end - sample.start);
  digest.tasks += 1;
  digest.descendants += sample.descendants;
  digest.duration += duration;
  digest.durationSquared += duration ** 2;
  if (isWild) addSums((bucket.wild ??= emptyProfile()).sums, sample.sums);
  else addCosts(tally, sample.sums);
  addSlices(isWild && bucket.wild ? bucket.wild.slices : digest.slices, sample.slices);
  addCost(digest, totalCostOf(sample.sums));
  if (sample.exemplar.cost_usd > (bucket.dearest[MAX_EXEMPLARS - 1]?.cost_usd ?? -1))
    bucket.dearest = dearestOf([...bucket.dearest, sample.exemplar]);
  if (at(figures, FAILURE) === 1) bucket.failure = sample.exemplar;
}

function mergeBuckets(into: Bucket, next: Bucket): void {
  addDigest(into.digest, next.digest);
  into.end = next.end;
  if (next.wild) addProfile((into.wild ??= emptyProfile()), next.wild);
  into.dearest = dearestOf([...into.dearest, ...next.dearest]);
  into.failure = next.failure ?? into.failure;
}

/** Keeps the number of buckets logarithmic in the tasks. None grows across a half-hour or across one of `boundaries`. */
export function compact(buckets: Bucket[], boundaries: readonly (number | undefined)[]): void {
  let later = 0;
  for (let index = buckets.length - 1; index > 0; index--) {
    const [older, newer] = [buckets[index - 1], buckets[index]];
    if (!older || !newer) continue;
    const isSmall = older.digest.tasks + newer.digest.tasks <= MERGE_RATIO * later;
    if (isSmall && halfHourOf(older.local) === halfHourOf(newer.local) && !boundaries.includes(newer.start)) {
      mergeBuckets(older, newer);
      buckets.splice(index, 1);
    } else later += newer.digest.tasks;
  }
}

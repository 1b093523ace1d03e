// Recent tasks wait in buckets before the baseline learns them, so that an incident is judged before it is learned.
import type { Exemplar } from '../../../records/events.ts';
import { DAY, floorTo } from '../../../records/time.ts';
import { addProfile, addSlices, emptyProfile, type Profile } from '../../../rollup/profile.ts';
import { addSums, totalCostOf } from '../../../rollup/sums.ts';
import { type Baseline, type Lesson, levelOf, MIN_CLIP, type Noise } from './baseline.ts';
import { addCost, addDigest, emptyDigest, type Moments, tallyOf } from './digest.ts';
import {
  at,
  bump,
  COST,
  FAILURE,
  type Figures,
  GAUGES,
  OUTAGE,
  TAIL,
  TAIL_LENGTH,
  TAIL_START,
} from './gauges.ts';
import type { Trail } from './roster.ts';
import type { Sample } from './sample.ts';
import { type Allowance, allowanceAt, SLOTS_PER_DAY } from './seasons.ts';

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
/** The outage gauge counts failures that cost this many deviations less than usual. */
const CHEAP = -0.5;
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

function clamp(value: number, low: number, high: number): number {
  return Math.min(high, Math.max(low, value));
}

function addResidual(moments: Moments, trail: Trail, index: number, residual: number, doubt: number): void {
  const square = residual * residual;
  bump(moments.count, index, 1);
  bump(moments.second, index, square);
  bump(moments.third, index, square * residual);
  bump(moments.fourth, index, square * square);
  const seen = at(trail.count, index);
  if (seen >= 2 * NEAR_TASKS) {
    // An error in the level is shared by neighbours too, and is no wander.
    bump(moments.pairs, index, 1);
    bump(moments.near, index, residual * at(trail.near, index) - doubt);
    bump(moments.far, index, residual * at(trail.far, index) - doubt);
  }
  trail.count[index] = Math.min(FAR_TASKS, seen + 1);
  bump(trail.near, index, (residual - at(trail.near, index)) / Math.min(NEAR_TASKS, seen + 1));
  bump(trail.far, index, (residual - at(trail.far, index)) / Math.min(FAR_TASKS, seen + 1));
}

/** Adds a task under the name `customer`, and gives its residuals. Each is clipped, so one hard task moves little. */
export function addSample(
  bucket: Bucket,
  sample: Sample,
  [customer, trail]: [string, Trail],
  baseline: Baseline,
  noises: readonly Noise[],
): Figures {
  const { digest, allowance } = bucket;
  const tally = tallyOf(digest, customer);
  const figures = [...sample.figures];
  let isWild = false;
  const residuals = GAUGES.map((gauge, index) => {
    const noise = noises[index];
    let value = at(figures, index);
    if (index === OUTAGE && Number.isNaN(at(figures, COST)))
      value = sample.sums.outputTokens > 0 ? NaN : at(figures, FAILURE);
    if (!noise || Number.isNaN(value)) return 0;
    const level = levelOf(baseline, customer, index, gauge, noise);
    const deviation = Math.sqrt(level.variance + level.doubt);
    const expected = level.mean + at(allowance.centre, index);
    if (index === COST) {
      const distance = (value - expected) / Math.max(0.1, deviation);
      isWild =
        at(baseline.all.count, COST) > 0 &&
        value - expected > clamp(5 * deviation, Math.log(100), Math.log(1000));
      figures[TAIL] = clamp(distance - TAIL_START, 0, TAIL_LENGTH);
      figures[OUTAGE] = at(figures, FAILURE) * Number(distance < CHEAP);
    }
    if (gauge.scale === 'log' && at(baseline.all.count, index) > 0) {
      const clip = clamp(3 * deviation, MIN_CLIP, 4);
      value = clamp(
        value,
        level.mean + at(allowance.low, index) - clip,
        level.mean + at(allowance.high, index) + clip,
      );
    }
    bump(tally.count, index, 1);
    bump(tally.sum, index, value);
    if (level.count >= 3 && !isWild) addResidual(digest.moments, trail, index, value - expected, level.doubt);
    return value - expected;
  });

  const duration = Math.max(0, sample.end - sample.start);
  digest.tasks += 1;
  digest.descendants += sample.descendants;
  digest.duration += duration;
  digest.durationSquared += duration ** 2;
  addSums(isWild ? (bucket.wild ??= emptyProfile()).sums : tally.sums, sample.sums);
  addSlices(isWild && bucket.wild ? bucket.wild.slices : digest.slices, sample.slices);
  addCost(digest, totalCostOf(sample.sums));
  if (sample.exemplar.cost_usd > (bucket.dearest[MAX_EXEMPLARS - 1]?.cost_usd ?? -1))
    bucket.dearest = dearestOf([...bucket.dearest, sample.exemplar]);
  if (at(figures, FAILURE) === 1) bucket.failure = sample.exemplar;
  return residuals;
}

export function mergeBuckets(into: Bucket, next: Bucket): void {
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

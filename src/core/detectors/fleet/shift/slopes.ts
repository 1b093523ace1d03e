// A long task has a long context, so much of the noise in the input of a call is only the length of its task.
// Such a gauge is kept net of that: its figure less a learned slope times the figure of the calls.
import { per } from '../../../rollup/sums.ts';
import type { Baseline } from './baseline.ts';
import type { Bucket } from './bucket.ts';
import type { Moments } from './digest.ts';
import { at, bump, CALLS, clamp, GAUGES } from './gauges.ts';
import { tiltSeasons } from './seasons.ts';
import { addFigure, countIn, sumIn, type Tally } from './tally.ts';

/** A slope moves only when it is off by this many standard errors, and by this much. */
const [MIN_SCORE, MIN_STEP] = [3, 0.02];
const MIN_TASKS = 30;
/** A context can grow with the square of the calls, and so its mean no faster than they do. */
const MAX_SLOPE = 1;

function tiltTally(tally: Tally, index: number, step: number): void {
  const calls = per(sumIn(tally, CALLS), countIn(tally, CALLS));
  addFigure(tally, index, 0, -step * calls * countIn(tally, index));
}

/** The variance is exact. The shape of the noise, and its wander, are taken to stay as they were. */
function tiltMoments(moments: Moments, index: number, step: number): void {
  const [second, joint, calls] = [
    at(moments.second, index),
    at(moments.withCalls, index),
    at(moments.withCalls, CALLS),
  ];
  const ratio = Math.max(0.1, per(second - 2 * step * joint + step ** 2 * calls, second));
  bump(moments.withCalls, index, -step * calls);
  const scale = (figures: number[], power: number): void => {
    figures[index] = at(figures, index) * ratio ** power;
  };
  scale(moments.second, 1);
  scale(moments.third, 1.5);
  scale(moments.fourth, 2);
}

/** Takes up what the baseline has learned of each slope, and restates all that was summed with the old one. */
export function fitSlopes(baseline: Baseline, buckets: readonly Bucket[]): void {
  const { count, second, withCalls } = baseline.digest.moments;
  const calls = at(withCalls, CALLS);
  GAUGES.forEach(({ netOfCalls }, index) => {
    if (!netOfCalls || at(count, index) < MIN_TASKS || calls <= 0) return;
    const slope = at(baseline.slopes, index);
    const step = clamp(slope + at(withCalls, index) / calls, -MAX_SLOPE, MAX_SLOPE) - slope;
    const error = Math.sqrt(at(second, index) / at(count, index) / calls);
    if (Math.abs(step) < Math.max(MIN_STEP, MIN_SCORE * error)) return;
    bump(baseline.slopes, index, step);
    tiltTally(baseline.all, index, step);
    tiltSeasons(baseline.seasons, index, step);
    for (const { digest } of [baseline, ...buckets]) {
      for (const tally of digest.customers.values()) tiltTally(tally, index, step);
      tiltMoments(digest.moments, index, step);
    }
  });
}

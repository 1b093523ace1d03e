// The variance components of a response, by the method of moments.
import { DAY, HOUR } from '../../records/time.ts';
import { per } from '../../rollup/sums.ts';
import type { Baseline } from './baseline.ts';
import { TUNING } from './constants.ts';
import type { Customer } from './customers.ts';
import { COST, OUTAGE, type Response, TAIL } from './responses.ts';
import { at, addAt, clamp, MOMENT, MOMENT_COUNT, momentOf, type Summary } from './stats.ts';

export interface Noise {
  /** Of one task around its customer's level. */
  variance: number;
  /** The variance that tasks share over hours, which no sample size averages away. */
  between: number;
  /** The same for one customer's tasks. Among many customers, most of this averages away. */
  customerBetween: number;
  /** Of one customer's consecutive tasks, as in a session. */
  correlation: number;
  /** The factor by which that multiplies the variance of a mean of many tasks. */
  designEffect: number;
  /** What multiplies that again in the test of one customer. */
  customerInflation: number;
  /** The size of the rare jumps up, and down, that would explain its skew and its tails. */
  jumpUp: number;
  jumpDown: number;
}

/** The lengths of the two running means. The short one shows sessions, and the long one swings over hours. */
const [NEAR_TASKS, FAR_TASKS] = [4, 40];

/** `level` is what the residual was taken from, and `share` its customer's part of the tasks. */
export function addResidual(
  { moments }: Summary,
  { count, near, far }: Customer,
  shared: number[],
  [index, { scale }]: [number, Response],
  residual: number,
  { levelVariance, share }: { levelVariance: number; share: number },
  noise: Noise,
): void {
  const [seen, lately, first] = [at(count, index), at(far, index), MOMENT_COUNT * index];
  const hasRun = seen >= 2 * NEAR_TASKS;
  const runVariance = noise.customerBetween + levelVariance + (noise.designEffect * noise.variance) / seen;
  // A shift that has not fired yet must not inflate the noise estimate. The tail is too skewed for this test.
  const isChange = hasRun && scale !== 'tail' && lately ** 2 > TUNING.changeScore ** 2 * runVariance;
  const own = isChange ? residual - lately : residual;
  const square = own * own;
  addAt(moments, first + MOMENT.count, 1);
  addAt(moments, first + MOMENT.second, square);
  addAt(moments, first + MOMENT.third, square * own);
  addAt(moments, first + MOMENT.fourth, square * square);
  if (hasRun && !isChange) {
    // Neighbours also share the error in their level, which is no variance between windows.
    addAt(moments, first + MOMENT.pairs, 1);
    addAt(moments, first + MOMENT.near, residual * at(near, index) - levelVariance);
    addAt(moments, first + MOMENT.far, residual * lately - levelVariance);
    addAt(moments, first + MOMENT.shared, residual * at(shared, index) - share * levelVariance);
  }
  addAt(shared, index, (own - at(shared, index)) / FAR_TASKS);
  count[index] = Math.min(FAR_TASKS, seen + 1);
  addAt(near, index, (residual - at(near, index)) / Math.min(NEAR_TASKS, seen + 1));
  addAt(far, index, (residual - lately) / Math.min(FAR_TASKS, seen + 1));
}

/** The covariance of neighbours, beyond what they share over hours. */
function serialOf(summary: Summary, index: number): number {
  const lasting = Math.max(0, momentOf(summary, index, MOMENT.far));
  return (
    Math.max(0, momentOf(summary, index, MOMENT.near) - lasting) /
    (momentOf(summary, index, MOMENT.pairs) + 20)
  );
}

const varianceOf = (summary: Summary, index: number): number =>
  per(momentOf(summary, index, MOMENT.second), momentOf(summary, index, MOMENT.count));

export function noiseOf(
  { summary, customers, from, to, betweenLimits }: Baseline,
  index: number,
  { scale, size }: Response,
): Noise {
  const [age, isMany] = [to - from, customers.size > TUNING.manyCustomers];
  const moment = (which: number): number => momentOf(summary, index, which);
  // One pseudo-observation at the winsorising limit keeps a short history from understating the noise.
  const unseen = scale === 'tail' ? TUNING.tailLength : scale === 'flag' ? 1 : TUNING.minClip;
  const count = moment(MOMENT.count) + 1;
  const second = (moment(MOMENT.second) + unseen * unseen) / count;
  const skewJump = moment(MOMENT.third) / count / second;
  const fourth = (moment(MOMENT.fourth) + unseen * unseen * unseen * unseen) / count;
  const tailJump = 0.8 * Math.sqrt(Math.max(0, fourth / second - 3 * second));
  const pairs = moment(MOMENT.pairs) + 20;
  const far = moment(MOMENT.far) / pairs;
  const serial = serialOf(summary, index);
  const shared = isMany ? moment(MOMENT.shared) / pairs : far;
  const priorWeight = scale === 'log' ? Math.max(1 / (1 + age / (2 * HOUR)), 0.35 * 2 ** (-age / DAY)) : 0;
  const least = TUNING.minBetween[scale] ** 2 + priorWeight * TUNING.priorBetween[size ?? 'none'] ** 2;
  const most = Math.max(TUNING.maxBetween ** 2, second / 4);
  // An estimate that is too low would raise false alarms, so its own standard error is added.
  const correction = second / Math.sqrt(80 * pairs + 20_000) - TUNING.nearInFar * serial;
  const betweenOf = (covariance: number): number =>
    Math.min(least + clamp(covariance + correction, 0, most), at(betweenLimits, index) || Infinity);
  // Tasks in the tail, and cheap ones, come in runs as costs do. They are too rare to show it themselves.
  const ofCost =
    index === TAIL || index === OUTAGE ? per(serialOf(summary, COST), varianceOf(summary, COST)) : 0;
  // The short running mean holds about half of the covariance of two neighbours.
  const correlation = Math.min(1, 2 * Math.max(serial / second, ofCost));
  const inflation = correlation * TUNING.sessionTasks;
  const minJump = scale === 'rate' || scale === 'tail' ? TUNING.minRateJump : 0;
  return {
    variance: second * (1 + Math.min(2, 12 / count)),
    between: betweenOf(shared),
    customerBetween: betweenOf(Math.max(far, shared)),
    correlation,
    designEffect: 1 + inflation,
    customerInflation: isMany ? (1 + TUNING.customerSessions * inflation) / (1 + inflation) : 1,
    jumpUp: Math.max(skewJump, tailJump, minJump),
    jumpDown: Math.max(-skewJump, tailJump),
  };
}

// Reasons to wait before a score past its threshold is believed.
import { MINUTE } from '../../../records/time.ts';
import { per, totalCostOf } from '../../../rollup/sums.ts';
import { digestOf } from './account.ts';
import type { Baseline } from './baseline.ts';
import type { Bucket } from './bucket.ts';
import { type Direction, Lens } from './evidence.ts';
import { at, CALLS, FAILURE, OUTAGE, TAIL } from './gauges.ts';
import { compareSums } from './readings.ts';
import { findSuspect, type Hit } from './search.ts';
import { costsIn } from './tally.ts';

/** A fall is seldom urgent, and the tasks that end first in a rush are the short ones. */
const MIN_FALL = 10 * MINUTE;
const RUSH = 1.5;
const MIN_TAIL_GROWTH = 1.25;

/** Tasks a minute from `from` up to `to`, taking each bucket's tasks as spread evenly. */
function rateBetween(buckets: readonly Bucket[], from: number, to: number, customer?: string): number {
  let tasks = 0;
  for (const { start, end, digest } of buckets) {
    const inside = Math.min(end + 1, to) - Math.max(start, from);
    if (inside <= 0) continue;
    const own = customer === undefined ? undefined : digest.customers.get(customer);
    const count = customer === undefined ? digest.tasks : own ? costsIn(own).tasks : 0;
    tasks += (count * inside) / (end + 1 - start);
  }
  return per(tasks * MINUTE, to - from);
}

/** Tasks a minute in the hour before `time`, or over the whole history where the buckets hold little of it. */
export function rateBefore(buckets: readonly Bucket[], time: number, baseline: Baseline): number {
  const earliest = Math.max(buckets[0]?.start ?? time, time - 60 * MINUTE);
  return time - earliest >= 30 * MINUTE
    ? rateBetween(buckets, earliest, time)
    : per(baseline.digest.tasks * MINUTE, baseline.to - baseline.from);
}

/** Whether tasks have come markedly faster since `from` than `usual`, in tasks a minute. */
export function isRush(buckets: readonly Bucket[], from: number, clock: number, usual: number): boolean {
  const start = Math.max(from, buckets[0]?.start ?? from);
  const minutes = Math.max(2, (clock + 1 - start) / MINUTE);
  const [tasks, expected] = [
    rateBetween(buckets, start, start + minutes * MINUTE) * minutes,
    usual * minutes,
  ];
  return tasks >= Math.max(RUSH * expected, expected + 3 * Math.sqrt(expected));
}

/** The tail and the outage are measured against the usual cost, so they also move when only that is a little off. */
export function isBorneOut(
  index: number,
  direction: Direction,
  hit: Hit,
  buckets: readonly Bucket[],
  baseline: Baseline,
): boolean {
  const slope = at(baseline.slopes, index);
  if (index !== TAIL && index !== OUTAGE && slope === 0) return true;
  const window = buckets.filter(({ start }) => start >= hit.from);
  if (slope !== 0) {
    // Net of calls, a gauge also moves when only the calls do.
    const lens = new Lens(baseline, CALLS, direction);
    return slope * lens.weighOf(lens.sweep(window), hit.customer).shift > -0.6 * hit.shift;
  }
  if (index === OUTAGE) {
    const lens = new Lens(baseline, FAILURE, 1);
    const { shift, score } = lens.weighOf(lens.sweep(window), hit.customer);
    return shift > 0.7 * hit.shift && score > 2.5;
  }
  const { before, after } = compareSums(baseline, digestOf(window), hit.customer);
  return window.some(({ wild }) => wild) || totalCostOf(after) > MIN_TAIL_GROWTH * totalCostOf(before);
}

/** Whether a window is too short to tell a change in tasks from a change in which tasks have ended. */
export function isTooSoon(
  lens: Lens,
  direction: Direction,
  hit: Hit,
  clock: number,
  buckets: readonly Bucket[],
  { digest }: Baseline,
): boolean {
  const [{ gauge }, { from }] = [lens, hit];
  // The mean duration of the task that a running moment belongs to.
  const longTask = per(digest.durationSquared, digest.duration);
  const length = clock - from;
  if (direction < 0) return length < (gauge.sized ? Math.max(MIN_FALL, 4 * longTask) : MIN_FALL / 2);
  if (!gauge.sized) return false;
  // The tasks that end last after a rush are the long ones.
  const since = buckets.filter(({ start }) => start >= from);
  const customer = hit.customer ?? findSuspect(lens, lens.sweep(since))?.customer;
  if (customer !== undefined && !since.at(-1)?.digest.customers.has(customer)) return true;
  const window = digestOf(since);
  const longest = Math.max(longTask, per(window.durationSquared, window.duration));
  if (length > 3 * longest) return false;
  const span = Math.max(2 * MINUTE, 2 * longest);
  const justBefore = rateBetween(buckets, from - span, from, customer);
  const earlier = rateBetween(buckets, buckets[0]?.start ?? from, from - span, customer);
  const latest = rateBetween(buckets, clock - Math.max(MINUTE, length / 2), clock + 1, customer);
  return justBefore > 1.5 * latest && justBefore > 1.5 * earlier && justBefore * longest > 5 * MINUTE;
}

// Reasons to wait before a score past its threshold is believed.
import { MINUTE } from '../../../records/time.ts';
import { per } from '../../../rollup/sums.ts';
import type { Baseline } from './baseline.ts';
import type { Bucket } from './bucket.ts';
import type { Direction } from './evidence.ts';
import type { Gauge } from './gauges.ts';

/** A fall is seldom urgent, and the tasks that end first in a rush are the short ones. */
const MIN_FALL = 10 * MINUTE;

/** Tasks a minute from `from` up to `to`, taking each bucket's tasks as spread evenly. */
function rateBetween(buckets: readonly Bucket[], from: number, to: number): number {
  let tasks = 0;
  for (const { start, end, digest } of buckets) {
    const inside = Math.min(end + 1, to) - Math.max(start, from);
    if (inside > 0) tasks += (digest.tasks * inside) / (end + 1 - start);
  }
  return per(tasks * MINUTE, to - from);
}

/** The rate of tasks since `from` over that of the hour before. */
export function surgeSince(buckets: readonly Bucket[], from: number, clock: number): number {
  const earliest = Math.max(buckets[0]?.start ?? from, from - 60 * MINUTE);
  const before = rateBetween(buckets, earliest, from);
  return per(rateBetween(buckets, from, Math.max(clock + 1, from + MINUTE)), before) || 1;
}

/** Whether a window is too short to tell a change in tasks from a change in which tasks have ended. */
export function isTooSoon(
  gauge: Gauge,
  direction: Direction,
  from: number,
  clock: number,
  buckets: readonly Bucket[],
  { digest }: Baseline,
): boolean {
  // The mean duration of the task that a running moment belongs to.
  const longTask = per(digest.durationSquared, digest.duration);
  const length = clock - from;
  if (direction < 0) return length < (gauge.sized ? Math.max(MIN_FALL, 4 * longTask) : MIN_FALL / 2);
  if (!gauge.sized || length > 3 * longTask) return false;
  // The tasks that end last after a rush are the long ones.
  const span = Math.max(2 * MINUTE, 2 * longTask);
  const justBefore = rateBetween(buckets, from - span, from);
  const earlier = rateBetween(buckets, buckets[0]?.start ?? from, from - span);
  const latest = rateBetween(buckets, clock - Math.max(MINUTE, length / 2), clock + 1);
  return justBefore > 1.5 * latest && justBefore > 1.5 * earlier && justBefore * longTask > 5 * MINUTE;
}

// Which customer sends the most tasks, and what share of the traffic it usually has.
import { HOUR } from '../../records/time.ts';
import { per } from '../../rollup/sums.ts';
import type { Baseline, Model } from '../model/baseline.ts';
import { type Bucket, since, tasksByCustomer, tasksIn } from '../model/bucket.ts';
import { hourOfDay } from '../model/calendar.ts';
import { TUNING } from '../model/constants.ts';
import { isNamed } from '../model/customers.ts';
import { at, clamp, TASKS } from '../model/stats.ts';
import type { Evaluation } from '../shift/state.ts';

export interface Sender {
  name: string;
  tasks: number;
  /** Of the tasks in the window, and at most as usual. */
  share: number;
  usualShare: number;
}

/** The highest of its shares: overall, in the hours around `local`, and in the buckets just before. */
function usualShareOf(baseline: Baseline, name: string, local: number, before: readonly Bucket[]): number {
  const { customers, all, hourlyTasks } = baseline;
  const tasks = customers.get(name)?.[TASKS] ?? 0;
  const shareIn = (some: readonly Bucket[]): number =>
    (tasksByCustomer(some).get(name) ?? 0) / (tasksIn(some) + 1);
  const lastHour = since(before, (before.at(-1)?.end ?? 0) - HOUR);
  const shares = [per(tasks, at(all, TASKS)), shareIn(before), shareIn(lastHour)];
  // A new customer may well be larger than an average one.
  if (tasks < TUNING.customerTasks) shares.push(clamp(1.5 / customers.size, 0.15, 0.35));
  for (const step of [-1, 0, 1]) {
    const hour = hourOfDay(local + step * HOUR);
    let total = TUNING.customerTasks;
    for (const hours of hourlyTasks.values()) total += at(hours, hour);
    shares.push((hourlyTasks.get(name)?.[hour] ?? 0) / total);
  }
  return Math.min(0.95, Math.max(...shares));
}

/** The customer that has over half of the tasks since `from`, if any. */
export function busiestCustomer(
  { series: { buckets }, localOf, now }: Evaluation,
  { baseline }: Model,
  from: number,
): Sender | undefined {
  const window = since(buckets, from);
  const all = tasksIn(window);
  const [[name, tasks] = ['', 0]] = [...tasksByCustomer(window)].sort(([, a], [, b]) => b - a);
  if (!isNamed(name) || tasks <= all / 2) return undefined;
  const before = buckets.filter(({ start }) => start < from);
  return { name, tasks, share: tasks / all, usualShare: usualShareOf(baseline, name, localOf(now), before) };
}

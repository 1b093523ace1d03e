// Which customer sends the most tasks, and what share of the traffic it usually has.
import { HOUR } from '../../records/time.ts';
import { per } from '../../rollup/sums.ts';
import type { Model } from '../model/baseline.ts';
import { type Bucket, since, tasksIn } from '../model/bucket.ts';
import { hourOfDay } from '../model/calendar.ts';
import { TUNING } from '../model/constants.ts';
import { isNamed } from '../model/customers.ts';
import { at, clamp, TASKS } from '../model/stats.ts';
import type { Evaluation } from '../shift/state.ts';

export function tasksOf(customer: string | undefined, buckets: readonly Bucket[]): number {
  let tasks = 0;
  for (const { versions } of buckets)
    for (const customers of versions.values()) tasks += customers.get(customer ?? '')?.[TASKS] ?? 0;
  return tasks;
}

export function busiestIn(buckets: readonly Bucket[]): string | undefined {
  const tasks = new Map<string, number>();
  let busiest = '';
  for (const customers of buckets.flatMap(({ versions }) => [...versions.values()]))
    for (const [name, stats] of customers) {
      tasks.set(name, (tasks.get(name) ?? 0) + at(stats, TASKS));
      if (tasks.get(name)! > (tasks.get(busiest) ?? 0)) busiest = name;
    }
  return isNamed(busiest) ? busiest : undefined;
}

/** The highest of its shares: overall, at this time of day, and in the hours before `from`. */
export function usualShareOf(
  { series: { buckets }, localOf, now }: Evaluation,
  { baseline: { customers, all, hourlyTasks } }: Model,
  name: string,
  from: number,
): number {
  const tasks = customers.get(name)?.[TASKS] ?? 0;
  const before = buckets.filter(({ start }) => start < from);
  const shareIn = (some: readonly Bucket[]): number => tasksOf(name, some) / (tasksIn(some) + 1);
  const shares = [per(tasks, at(all, TASKS)), shareIn(before), shareIn(since(before, from - HOUR))];
  // A new customer may well be larger than an average one.
  if (tasks < TUNING.customerTasks) shares.push(clamp(1.5 / customers.size, 0.15, 0.35));
  for (const step of [-1, 0, 1]) {
    const hour = hourOfDay(localOf(now) + step * HOUR);
    let total = TUNING.customerTasks;
    for (const hours of hourlyTasks.values()) total += at(hours, hour);
    shares.push((hourlyTasks.get(name)?.[hour] ?? 0) / total);
  }
  return Math.min(0.95, Math.max(...shares));
}

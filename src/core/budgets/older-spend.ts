// The spend that a key's pace still counts, once it has left the account. An account is written at every commit, and
// this only each quarter hour.
import type { Nanos } from '../records/money.ts';
import { floorTo, HOUR } from '../records/time.ts';
import type { UsageByTime } from './usage.ts';

/** For each minute or hour with spend: its start, its cost and its tasks. */
export type OlderSpend = Float64Array;

export const NO_OLDER_SPEND: OlderSpend = new Float64Array();

export function forEachBucket(
  older: OlderSpend,
  minutes: UsageByTime,
  visit: (start: number, cost: Nanos, tasks: number) => void,
): void {
  for (let at = 0; at < older.length; at += 3)
    visit(older[at] as number, older[at + 1] as number, older[at + 2] as number);
  for (const [minute, { cost, tasks }] of minutes) visit(minute, cost, tasks);
}

/** Adds `minutes`. Spend before `byMinuteFrom` is summed by the hour, and hours that end by `keptFrom` are dropped. */
export function extendOlderSpend(
  older: OlderSpend,
  minutes: UsageByTime,
  byMinuteFrom = -Infinity,
  keptFrom = -Infinity,
): OlderSpend {
  const buckets = new Map<number, [start: number, cost: Nanos, tasks: number]>();
  forEachBucket(older, minutes, (time, cost, tasks) => {
    const start = time < byMinuteFrom ? floorTo(time, HOUR) : time;
    if (start + HOUR <= keptFrom) return;
    const [, earlierCost = 0, earlierTasks = 0] = buckets.get(start) ?? [];
    buckets.set(start, [start, earlierCost + cost, earlierTasks + tasks]);
  });
  return new Float64Array([...buckets.values()].flat());
}

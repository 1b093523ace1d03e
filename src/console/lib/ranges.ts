// Ranges end at stream time, so that a backtest reads as a live service does.
import { DAY, HOUR, MINUTE } from '../../core/records/time.ts';
import { useAddress } from './address.ts';
import { useStatus } from './data.ts';
import { ZONE } from './format.ts';

export type Period = 'minute' | 'hour' | 'day';

export const LENGTHS = { minute: MINUTE, hour: HOUR, day: DAY };

export const RANGES: Record<string, { label: string; period: Period; periods: number }> = {
  '1h': { label: 'last hour', period: 'minute', periods: 60 },
  '24h': { label: 'last 24 hours', period: 'hour', periods: 24 },
  '7d': { label: 'last 7 days', period: 'hour', periods: 7 * 24 },
  '30d': { label: 'last 30 days', period: 'day', periods: 30 },
  '90d': { label: 'last 90 days', period: 'day', periods: 90 },
};

/** A stretch of time, cut into the periods of a chart. */
export interface Timeline {
  from: number;
  to: number;
  period: Period;
  /** The start of each period. */
  times: number[];
  /** For the API. */
  query: { from: string; to?: string };
}

export function startOf(time: number, period: Period, later = 0): number {
  const local = new Date(time);
  if (period === 'day')
    return new Date(local.getFullYear(), local.getMonth(), local.getDate() + later).getTime();
  const start = time - (time % MINUTE);
  return period === 'minute' ? start + later * MINUTE : start - local.getMinutes() * MINUTE + later * HOUR;
}

export function timelineOf(start: number, to: number, period: Period): Timeline {
  const from = startOf(start, period);
  const times: number[] = [];
  for (let time = from; time <= to; time = startOf(time, period, 1)) times.push(time);
  return { from, to, period, times, query: { from: new Date(from).toISOString() } };
}

/** The report's parameters for a chart over a timeline. */
export function overTime({ period, query }: Timeline, ...by: string[]): Record<string, string> {
  return { ...query, by: [...by, period].join(), time_zone: ZONE };
}

/** When the period of a group in such a report begins. */
export function timeOf({ key }: { key: Record<string, string | null> }): number {
  return Date.parse(key.day ? `${key.day}T00:00` : (key.hour ?? key.minute ?? ''));
}

/** The range in the address. An unknown one is thrown, and shown as the page's error. */
export function useRange(): Timeline & { name: string; label: string } {
  const { now, host } = useStatus();
  const { range: name = host === 'replay' ? '30d' : '24h' } = useAddress().params;
  const range = Object.hasOwn(RANGES, name) ? RANGES[name] : undefined;
  if (!range) throw new Error(`"${name}" is no range; expected one of ${Object.keys(RANGES).join(', ')}.`);
  const { label, period, periods } = range;
  return { name, label, ...timelineOf(startOf(now, period, 1 - periods), now, period) };
}

/** The shortest range that shows some of the time before `start` as well. */
export function rangeSince(start: number, now: number): string | undefined {
  const names = Object.entries(RANGES).filter(
    ([, { period, periods }]) => 0.75 * periods * LENGTHS[period] > now - start,
  );
  return names[0]?.[0] ?? Object.keys(RANGES).at(-1);
}

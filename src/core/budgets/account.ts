// What one key of one budget has spent, and how fast.
import type { Scope } from '../records/dimensions.ts';
import type { Nanos } from '../records/money.ts';
import { DAY, floorTo, HOUR, MINUTE } from '../records/time.ts';
import type { Budget } from './budget.ts';
import type { Period } from './period.ts';

/** Spend, and the tasks that ended, in one stretch of time. */
export interface Usage {
  cost: Nanos;
  tasks: number;
}

export type Concern = 'level' | 'pace';

export interface Account {
  budget: string;
  shape: string;
  scope: Scope;
  stops: Scope[];
  period: Period;
  used: Usage;
  /** Spans from a sender whose clock is ahead can belong to the next period. */
  ahead: Usage;
  /** For the burn rate. Minutes with no spend are absent. */
  minutes: Map<number, Usage>;
  /** For the projection of a day, a week or a month. */
  hours: Map<number, Usage>;
  firstSpendAt: number;
  lastSpendAt: number;
  /** The onset of each signal that stands, and what it last said. */
  firing: Partial<Record<Concern, { onset: number; gist: string }>>;
}

const NOTHING: Usage = { cost: 0, tasks: 0 };

export function addUsage(earlier: Usage | undefined, { cost, tasks }: Usage): Usage {
  return { cost: (earlier?.cost ?? 0) + cost, tasks: (earlier?.tasks ?? 0) + tasks };
}

export function openAccount(budget: Budget, scope: Scope, now: number): Account {
  return {
    budget: budget.name,
    shape: budget.shape,
    scope,
    stops: [],
    period: budget.periodAt(now),
    used: NOTHING,
    ahead: NOTHING,
    minutes: new Map(),
    hours: new Map(),
    firstSpendAt: now,
    lastSpendAt: now,
    firing: {},
  };
}

/** Late spend counts in the period of its own minute, so it never uses up a later one. */
export function book(account: Account, minute: number, usage: Usage, now: number): void {
  if (minute >= account.period.end) account.ahead = addUsage(account.ahead, usage);
  else if (minute >= account.period.start) account.used = addUsage(account.used, usage);
  const hour = floorTo(minute, HOUR);
  account.minutes.set(minute, addUsage(account.minutes.get(minute), usage));
  account.hours.set(hour, addUsage(account.hours.get(hour), usage));
  account.firstSpendAt = Math.min(account.firstSpendAt, minute);
  account.lastSpendAt = now;
}

/** Begins a new period if it is time, and says whether it did. After a change of zone the period keeps its spend. */
export function rollOver(account: Account, budget: Budget, now: number): boolean {
  const isOver = now >= account.period.end;
  if (isOver) Object.assign(account, { used: account.ahead, ahead: NOTHING });
  account.period = budget.periodAt(now);
  return isOver;
}

/** The stretch whose pace is taken to go on. A week evens out weekends, and a day evens out nights. */
function outlookSpan({ start, end }: Period): number {
  return end - start === Infinity ? HOUR : Math.min(7 * DAY, end - start);
}

export function prune(account: Account, budget: Budget, now: number): void {
  const longest = budget.windows.reduce((most, { long }) => Math.max(most, long), HOUR);
  const outlook = outlookSpan(account.period);
  for (const minute of account.minutes.keys())
    if (minute + MINUTE <= now - longest) account.minutes.delete(minute);
  for (const hour of account.hours.keys()) if (hour + HOUR <= now - outlook) account.hours.delete(hour);
}

/** The sum over the `span` before `now`. A bucket that the span cuts counts in proportion. */
function sumOver(buckets: Map<number, Usage>, size: number, span: number, now: number): Usage {
  const sum = { cost: 0, tasks: 0 };
  for (const [start, { cost, tasks }] of buckets) {
    const share = Math.min(1, Math.max(0, (start + size - (now - span)) / size));
    sum.cost += Math.round(cost * share);
    sum.tasks += Math.round(tasks * share);
  }
  return sum;
}

export function usageOver({ minutes }: Account, span: number, now: number): Usage {
  return sumOver(minutes, MINUTE, span, now);
}

/** Spend over `span` as a multiple of the pace that would just use the budget up. */
export function burnRate(account: Account, limit: Nanos, span: number, now: number): number {
  const { start, end } = account.period;
  return (usageOver(account, span, now).cost * (end - start)) / (limit * span);
}

export interface Outlook extends Usage {
  span: number;
}

/** Recent spend, over no more time than the key has been known. */
export function outlookOf(account: Account, now: number): Outlook {
  const whole = outlookSpan(account.period);
  const { cost, tasks } =
    whole > HOUR ? sumOver(account.hours, HOUR, whole, now) : usageOver(account, whole, now);
  return { cost, tasks, span: Math.max(MINUTE, Math.min(whole, now - account.firstSpendAt)) };
}

/** When what is left is gone at a pace of `cost` in `span`; nothing if the period ends first. */
export function runsOutAt(
  account: Account,
  limit: Nanos,
  { cost, span }: Omit<Outlook, 'tasks'>,
  now: number,
): number | undefined {
  const left = limit - account.used.cost;
  if (left <= 0 || cost <= 0) return undefined;
  const time = Math.round(now + (left * span) / cost);
  return time < Math.min(account.period.end, now + 3650 * DAY) ? time : undefined;
}

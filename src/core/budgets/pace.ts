// How fast a key spends. Windows end at stream time, and forecasts start at wall time.
import type { Nanos } from '../records/money.ts';
import type { BudgetUsage, Period } from '../records/budget-usage.ts';
import { DAY, floorTo, HOUR, MINUTE } from '../records/time.ts';
import { forEachBucket, type OlderSpend } from './older-spend.ts';
import { NO_BUDGET_USAGE, type UsageByTime } from './usage.ts';

/** The fields of an account from which its pace is measured. */
interface Paced {
  period: Period;
  used: BudgetUsage;
  minutes: UsageByTime;
  firstSpendAt: number;
}

export interface Spending<Account extends Paced = Paced> {
  account: Account;
  older: OlderSpend;
}

export interface Recent {
  cost: Nanos;
  tasks: number;
}

/**
 * The stretch of recent spend that a projection extrapolates. A week evens out weekends, and a day evens out nights.
 */
export function outlookSpan({ start, end }: Period): number {
  return end - start === Infinity ? HOUR : Math.min(7 * DAY, end - start);
}

/** The sums of the bucket that begins at `edge` and of all later ones, both without the present minute. */
interface PastSums {
  size: number;
  edge: number;
  cut: Recent;
  whole: Recent;
}

/** Within one minute, spend mostly goes to that minute alone, so the others are added up once. */
const pastSums = new WeakMap<Paced, { minute: number; sums: PastSums[] }>();

/** Call it for each change to an account's spend, with the minute if only that one has changed. */
export function noteChange(account: Paced, minute?: number): void {
  if (pastSums.get(account)?.minute !== minute) pastSums.delete(account);
}

/** Whether its pace was worked out in this minute, and no other minute has changed since. */
export const hasPaceAt = (account: Paced, now: number): boolean =>
  pastSums.get(account)?.minute === floorTo(now, MINUTE);

function sumPast({ account, older }: Spending, size: number, edge: number, minute: number): PastSums {
  let known = pastSums.get(account);
  if (known?.minute !== minute) pastSums.set(account, (known = { minute, sums: [] }));
  for (const sums of known.sums) if (sums.size === size && sums.edge === edge) return sums;
  const sums = { size, edge, cut: { cost: 0, tasks: 0 }, whole: { cost: 0, tasks: 0 } };
  forEachBucket(older, account.minutes, (time, cost, tasks) => {
    // Only a wrong wall clock leaves spend more than an hour ahead.
    if (time < edge || time === minute || floorTo(time, size) > minute + HOUR) return;
    const sum = time < edge + size ? sums.cut : sums.whole;
    sum.cost += cost;
    sum.tasks += tasks;
  });
  known.sums.push(sums);
  return sums;
}

/** The sum over the `span` before `now`, by the minute or the hour. The bucket that it cuts counts in proportion. */
export function usageOver(spending: Spending, span: number, now: number, size = MINUTE): Recent {
  const [edge, minute] = [floorTo(now - span, size), floorTo(now, MINUTE)];
  const share = (edge + size - (now - span)) / size;
  const { cut, whole } = sumPast(spending, size, edge, minute);
  const present = spending.account.minutes.get(minute) ?? NO_BUDGET_USAGE;
  const presentShare = minute < edge + size ? share : 1;
  return {
    cost: whole.cost + Math.round(cut.cost * share + present.cost * presentShare),
    tasks: whole.tasks + Math.round(cut.tasks * share + present.tasks * presentShare),
  };
}

/** In how many minutes of `span` it spent anything, and how long ago the first of them began. */
export function activityOver(
  { account, older }: Spending,
  span: number,
  now: number,
): { count: number; age: number } {
  let [count, first] = [0, now];
  forEachBucket(older, account.minutes, (minute, cost) => {
    if (cost > 0 && minute + MINUTE > now - span) [count, first] = [count + 1, Math.min(first, minute)];
  });
  return { count, age: Math.min(span, now - first) };
}

/** Spend over `span` as a multiple of the pace that would just use the budget up. */
export function burnRate(spending: Spending, limit: Nanos, span: number, now: number): number {
  const { start, end } = spending.account.period;
  return (usageOver(spending, span, now).cost * (end - start)) / (limit * span);
}

export interface Outlook extends Recent {
  span: number;
}

/** Recent spend, over no more time than the key has been known. */
export function outlookOf(spending: Spending, now: number): Outlook {
  const { period, firstSpendAt } = spending.account;
  const whole = outlookSpan(period);
  const { cost, tasks } = usageOver(spending, whole, now, whole > HOUR ? HOUR : MINUTE);
  return { cost, tasks, span: Math.max(MINUTE, Math.min(whole, now - firstSpendAt)) };
}

/** When what is left is gone at a pace of `cost` in `span`; nothing if the period ends first. */
export function runsOutAt(
  account: Paced,
  limit: Nanos,
  { cost, span }: Omit<Outlook, 'tasks'>,
  wall: number,
): number | undefined {
  const left = limit - account.used.cost;
  if (left <= 0 || cost <= 0) return undefined;
  const time = Math.round(wall + (left * span) / cost);
  return time < Math.min(account.period.end, wall + 3650 * DAY) ? time : undefined;
}

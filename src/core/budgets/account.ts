// What one key of one budget has spent.
import type { Table } from '../engine/store.ts';
import type { LimitTerms } from '../records/budget-requests.ts';
import type { Scope } from '../records/dimensions.ts';
import type { Nanos } from '../records/money.ts';
import type { BudgetUsage, Period } from '../records/budget-usage.ts';
import { floorTo, HOUR } from '../records/time.ts';
import type { Budget } from './budget.ts';
import type { LateSpend } from './clock-lags.ts';
import { extendHistory } from './history.ts';
import { addStop } from './key-scope.ts';
import { hasPaceAt, noteChange, outlookSpan } from './pace.ts';
import { addAt, addInto, NO_BUDGET_USAGE, noUsage, type UsageByTime } from './usage.ts';

export type SignalKind = 'level' | 'pace';

/** Recent spend is in `minutes`. Older spend moves to the key's history, a separate row that is seldom written. */
export interface Account {
  budget: string;
  scope: Scope;
  /** The scopes that get a verdict when it is used up. */
  stops: Scope[];
  /** The key's own limit, where one is in force. */
  terms: LimitTerms | undefined;
  /** It was made for a limit, and nothing has been spent or reserved under it. */
  isPlaceholder: boolean;
  /** The sum of the open reservations. It is not spend, and carries over into the next period. */
  reserved: Nanos;
  /** The limit that applied when it last refused a reservation as `used_up`, in this period. */
  refusedUnder?: Nanos | undefined;
  /** The present one, by the wall clock. */
  period: Period;
  used: BudgetUsage;
  /** The part of `used` that a wrong wall clock placed in a later period. */
  carried: BudgetUsage;
  /** The spend that recounts added in that period, and the last recount's part of it. It counts in `used` alone. */
  recounted?: { period: Period; usage: BudgetUsage; last: { id: string; usage: BudgetUsage } } | undefined;
  /** Since the account was opened. */
  total: BudgetUsage;
  /** For the burn rate. Minutes with no spend are absent. */
  minutes: UsageByTime;
  /** For the projection of a day, a week or a month. */
  hours: UsageByTime;
  /** Spend that came late. It moves to a later minute if its sender's clock turns out to be behind. */
  late: LateSpend[];
  /** The start of the spend from which the pace is measured. */
  firstSpendAt: number;
  /** The later of stream time and wall time at its last spend. */
  lastSpendAt: number;
  /** When its wall timer is due. Setting a timer is a write, so it is set only when this changes. */
  wallTimer: number | undefined;
  /** A review is `due` at once in a new account or period. One that is `put_off` waits for a timer. */
  review: 'due' | 'done' | 'put_off';
  /** The onset of each active signal. `gist` is what it last sent, which is not repeated. */
  firing: Partial<Record<SignalKind, { onset: number; gist: string; isShared?: boolean | undefined }>>;
}

/** Where one account's history is. */
export interface HistoryRow {
  table: Table<UsageByTime>;
  key: string;
}

export function openAccount(
  budget: Budget,
  scope: Scope,
  terms: LimitTerms | undefined,
  now: number,
  wall: number,
): Account {
  return {
    budget: budget.name,
    scope,
    stops: [],
    terms,
    isPlaceholder: false,
    reserved: 0,
    period: budget.periodAt(wall, terms?.periodStart),
    used: noUsage(),
    carried: NO_BUDGET_USAGE,
    total: noUsage(),
    minutes: new Map(),
    hours: new Map(),
    late: [],
    firstSpendAt: now,
    lastSpendAt: now,
    wallTimer: undefined,
    review: 'due',
    firing: {},
  };
}

export const limitOf = ({ terms, scope }: Account, budget: Budget): Nanos =>
  terms?.amount ?? budget.limitOf(scope);

export const isSamePeriod = (a: Period, b: Period): boolean => a.start === b.start && a.end === b.end;

export const isWithin = ({ start, end }: Period, time: number): boolean => time >= start && time < end;

/** Spend counts in the period of its own minute, so late spend never uses up a later one. `times` -1 takes it back. */
export function book(account: Account, minute: number, usage: BudgetUsage, times = 1): void {
  if (isWithin(account.period, minute)) addInto(account.used, usage, times);
  addInto(account.total, usage, times);
  addAt(account.minutes, minute, usage, times);
  addAt(account.hours, floorTo(minute, HOUR), usage, times);
  noteChange(account, minute);
  account.firstSpendAt = Math.min(account.firstSpendAt, minute);
}

/** Makes `period` the present one, with the spend that lies in it. */
export function enterPeriod(
  account: Account,
  period: Period,
  wall: number,
  { table, key }: HistoryRow,
): void {
  // The wall clock has gone back, so one of the two periods is wrong. The spend is real and recent either way, so it is
  // carried over.
  if (wall < account.period.start) account.carried = account.used;
  else if (wall >= account.period.end) account.carried = NO_BUDGET_USAGE;
  account.period = period;
  account.refusedUnder = undefined;
  account.review = 'due';
  account.used = addInto(noUsage(), period.end === Infinity ? account.total : account.carried);
  const { recounted } = account;
  if (recounted && isSamePeriod(recounted.period, period)) addInto(account.used, recounted.usage);
  if (period.end === Infinity) return;
  for (const [time, usage] of [...(table.get(key) ?? []), ...account.minutes])
    if (isWithin(period, time)) addInto(account.used, usage);
}

/** Adds another account of the same key. `enterPeriod` must follow. */
export function mergeAccount(
  account: Account,
  other: Account,
  history: UsageByTime,
  { table, key }: HistoryRow,
): void {
  const merged = table.get(key) ?? new Map();
  for (const [time, usage] of history) addAt(merged, time, usage);
  table.put(key, merged);
  for (const [minute, usage] of other.minutes) addAt(account.minutes, minute, usage);
  for (const [hour, usage] of other.hours) addAt(account.hours, hour, usage);
  noteChange(account);
  for (const stop of other.stops) addStop(account.stops, stop);
  addInto(account.total, other.total);
  account.firing = { ...other.firing, ...account.firing };
  account.firstSpendAt = Math.min(account.firstSpendAt, other.firstSpendAt);
  account.lastSpendAt = Math.max(account.lastSpendAt, other.lastSpendAt);
  account.isPlaceholder = false;
}

function moveToHistory(
  account: Account,
  budget: Budget,
  before: number,
  now: number,
  { table, key }: HistoryRow,
): void {
  let moved: UsageByTime | undefined;
  for (const [minute, usage] of account.minutes) {
    if (minute >= before) continue;
    (moved ??= new Map()).set(minute, usage);
    account.minutes.delete(minute);
  }
  if (moved) table.put(key, extendHistory(table.get(key) ?? new Map(), moved, now, budget.startOfDay));
}

/** `now` is the time that both clocks have passed. */
export function prune(account: Account, budget: Budget, now: number, history: HistoryRow): void {
  if (hasPaceAt(account, now)) return;
  noteChange(account);
  const longest = budget.windows.reduce((most, { long }) => Math.max(most, long), HOUR);
  // A quarter of an hour at a time, so that the history is written seldom.
  moveToHistory(account, budget, floorTo(now - longest, HOUR / 4), now, history);
  const outlook = outlookSpan(account.period);
  for (const hour of account.hours.keys()) if (hour + HOUR <= now - outlook) account.hours.delete(hour);
}

/** Forgets the pace after a limit is raised, so that only later spend can cause a pace alert. */
export function restartPace(account: Account, budget: Budget, now: number, history: HistoryRow): void {
  moveToHistory(account, budget, Infinity, now, history);
  account.hours.clear();
  noteChange(account);
  account.firstSpendAt = now;
}

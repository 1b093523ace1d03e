// What one key of one budget has spent.
import type { Store } from '../engine/store.ts';
import type { LimitTerms } from '../records/budget-requests.ts';
import type { Scope } from '../records/dimensions.ts';
import type { Nanos } from '../records/money.ts';
import type { BudgetUsage, Period } from '../records/budget-usage.ts';
import { floorTo, HOUR, MINUTE } from '../records/time.ts';
import { OLDER_SPEND, SPEND_HISTORY } from '../stored/budgets.ts';
import type { Budget } from './budget.ts';
import type { LateSpend } from './clock-lags.ts';
import { extendHistory } from './history.ts';
import { addStop } from './key-scope.ts';
import { extendOlderSpend, NO_OLDER_SPEND, type OlderSpend } from './older-spend.ts';
import { hasPaceAt, noteChange, outlookSpan } from './pace.ts';
import { addAt, addInto, NO_BUDGET_USAGE, noUsage, type UsageByTime } from './usage.ts';

export type SignalKind = 'level' | 'pace';

/** Each quarter hour, spend moves from `minutes` to two rows that are seldom written: the history and the older spend. */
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
  /** Minutes with no spend are absent. */
  minutes: UsageByTime;
  /** When its older spend stops counting. Absent while it has no such row. */
  olderUntil: number | undefined;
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

/** Where one account's other rows are. */
export interface Rows {
  store: Store;
  key: string;
}

/** An account with its other rows. */
export interface WholeAccount {
  account: Account;
  history: UsageByTime;
  older: OlderSpend;
}

export const historyOf = ({ store, key }: Rows): UsageByTime =>
  store.table(SPEND_HISTORY).get(key) ?? new Map();

export const olderSpendOf = ({ olderUntil }: Account, { store, key }: Rows): OlderSpend =>
  (olderUntil !== undefined && store.table(OLDER_SPEND).get(key)) || NO_OLDER_SPEND;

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
    olderUntil: undefined,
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
  noteChange(account, minute);
  account.firstSpendAt = Math.min(account.firstSpendAt, minute);
}

/** Makes `period` the present one, with the spend that lies in it. */
export function enterPeriod(account: Account, period: Period, wall: number, rows: Rows): void {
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
  for (const [time, usage] of [...historyOf(rows), ...account.minutes])
    if (isWithin(period, time)) addInto(account.used, usage);
}

/** Adds another account of the same key. `enterPeriod` must follow. */
export function mergeAccount(
  account: Account,
  { account: other, history, older }: WholeAccount,
  rows: Rows,
): void {
  const { store, key } = rows;
  const merged = historyOf(rows);
  for (const [time, usage] of history) addAt(merged, time, usage);
  store.table(SPEND_HISTORY).put(key, merged);
  if (other.olderUntil !== undefined) {
    store.table(OLDER_SPEND).put(key, Float64Array.of(...olderSpendOf(account, rows), ...older));
    account.olderUntil = Math.max(other.olderUntil, account.olderUntil ?? 0);
  }
  for (const [minute, usage] of other.minutes) addAt(account.minutes, minute, usage);
  noteChange(account);
  for (const stop of other.stops) addStop(account.stops, stop);
  addInto(account.total, other.total);
  account.firing = { ...other.firing, ...account.firing };
  account.firstSpendAt = Math.min(account.firstSpendAt, other.firstSpendAt);
  account.lastSpendAt = Math.max(account.lastSpendAt, other.lastSpendAt);
  account.isPlaceholder = false;
}

/** Gives the minutes that have moved. */
function moveToHistory(
  account: Account,
  budget: Budget,
  before: number,
  now: number,
  rows: Rows,
): UsageByTime {
  const moved: UsageByTime = new Map();
  for (const [minute, usage] of account.minutes) {
    if (minute >= before) continue;
    moved.set(minute, usage);
    account.minutes.delete(minute);
  }
  if (moved.size > 0)
    rows.store
      .table(SPEND_HISTORY)
      .put(rows.key, extendHistory(historyOf(rows), moved, now, budget.startOfDay));
  return moved;
}

function dropOlderSpend(account: Account, { store, key }: Rows): void {
  if (account.olderUntil !== undefined) store.table(OLDER_SPEND).delete(key);
  account.olderUntil = undefined;
}

/** `now` is the time that both clocks have passed. */
export function prune(account: Account, budget: Budget, now: number, rows: Rows): void {
  if (hasPaceAt(account, now)) return;
  noteChange(account);
  // A quarter of an hour at a time, so that the other rows are written seldom.
  const moved = moveToHistory(account, budget, floorTo(now - 5 * MINUTE, HOUR / 4), now, rows);
  if (moved.size > 0) {
    const longest = budget.windows.reduce((most, { long }) => Math.max(most, long), HOUR);
    const kept = Math.max(longest, outlookSpan(account.period));
    const older = extendOlderSpend(
      olderSpendOf(account, rows),
      moved,
      floorTo(now - longest, HOUR),
      now - kept,
    );
    rows.store.table(OLDER_SPEND).put(rows.key, older);
    for (const minute of moved.keys())
      account.olderUntil = Math.max(account.olderUntil ?? 0, floorTo(minute, HOUR) + HOUR + kept);
  }
  if (now >= (account.olderUntil ?? Infinity)) dropOlderSpend(account, rows);
}

/** Forgets the pace after a limit is raised, so that only later spend can cause a pace alert. */
export function restartPace(account: Account, budget: Budget, now: number, rows: Rows): void {
  moveToHistory(account, budget, Infinity, now, rows);
  dropOlderSpend(account, rows);
  noteChange(account);
  account.firstSpendAt = now;
}

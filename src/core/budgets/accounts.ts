// The life cycle of accounts: booking spend, starting new periods, applying new settings, and deleting idle ones.
import type { Context } from '../engine/operator.ts';
import type { Table } from '../engine/store.ts';
import type { Recount } from '../records/budget-usage.ts';
import { pick, type Scope } from '../records/dimensions.ts';
import type { Nanos } from '../records/money.ts';
import type { Signal } from '../records/signals.ts';
import { DAY, floorTo, HOUR, MINUTE, SECOND } from '../records/time.ts';
import {
  ACCOUNTS,
  BOOKING_RATE,
  CLOCK_LAGS,
  ENVIRONMENTS,
  OLDER_SPEND,
  SPEND_HISTORY,
} from '../stored/budgets.ts';
import type { AccountRef } from './account-refs.ts';
import {
  type Account,
  book,
  enterPeriod,
  isSamePeriod,
  isWithin,
  limitOf,
  mergeAccount,
  olderSpendOf,
  openAccount,
  prune,
  restartPace,
  type Rows,
  type WholeAccount,
} from './account.ts';
import type { Balance } from './admission.ts';
import { type Budget, LONGEST_PERIOD } from './budget.ts';
import {
  addLateSpend,
  correctMinute,
  hasLag,
  mayStillBeCorrected,
  nextRecheck,
  ORDINARY_DELAY,
} from './clock-lags.ts';
import { type Clocks, describeRecovery, isNearlyUsedUp, judge, stateOf } from './judge.ts';
import { addStop, currentStops, isEnforceable, isKeyOf } from './key-scope.ts';
import { findTerms } from './limits.ts';
import type { Booking } from './message.ts';
import { NO_OLDER_SPEND } from './older-spend.ts';
import type { Spending } from './pace.ts';
import { admitRecount, catchUp, definitionOf } from './recount.ts';
import { accountKey, OPERATOR, rowKey } from './row-keys.ts';
import { BudgetSignals, SIGNAL_KINDS } from './signals.ts';
import { NO_BUDGET_USAGE } from './usage.ts';

/** How long the accounts of a budget are kept after it was removed from the configuration. */
const KEPT_WITHOUT_BUDGET = { periodic: LONGEST_PERIOD, lifetime: 400 * DAY };
/** A new limit finds its accounts by trying each environment. With more than these, all accounts are looked at. */
const MAX_ENVIRONMENTS = 100;
/**
 * A review judges an account against its levels and its pace. With more bookings than this in a second, accounts that
 * are far from their levels are reviewed only at this interval.
 */
const BUSY = { bookings: 100, interval: 10 * SECOND };
const RATE = rowKey('total', 'bookings');
const ALL_ENVIRONMENTS = rowKey('total', 'environments');

/** A key that has a limit of its own, or money held, is never idle. */
const isInUse = ({ terms, reserved }: Account): boolean => terms !== undefined || reserved > 0;

function forgottenAt(account: Account, budget: Budget | undefined): number {
  if (budget && isInUse(account)) return Infinity;
  const kept = KEPT_WITHOUT_BUDGET[account.period.end === Infinity ? 'lifetime' : 'periodic'];
  return account.lastSpendAt + (budget?.forgetAfter ?? kept);
}

/** A budget that is disabled goes on counting, and a key that is idle keeps what it has. Neither is judged. */
function isJudged(account: Account, budget: Budget, wall: number): boolean {
  const isIdle = budget.idleAfter < budget.forgetAfter && wall >= account.lastSpendAt + budget.idleAfter;
  return budget.settings.enabled && (!isIdle || isInUse(account));
}

/** The accounts during one message or timer. Those that it touches are judged once, at its end. */
export class Accounts {
  readonly #budgets: ReadonlyMap<string, Budget>;
  readonly #context: Context<Signal>;
  readonly #clocks: Clocks;
  readonly #table: Table<Account>;
  readonly #signals: BudgetSignals;
  readonly #touched = new Map<string, Account>();
  #isAllDue = false;
  /** By service. */
  #hasLag: Map<string, boolean> | undefined;

  constructor(budgets: ReadonlyMap<string, Budget>, context: Context<Signal>) {
    this.#budgets = budgets;
    this.#context = context;
    // Before the first span there is no stream time, and commits and limits can come all the same.
    this.#clocks = { now: context.now || context.wall, wall: context.wall };
    this.#table = context.store.table(ACCOUNTS);
    this.#signals = new BudgetSignals(context, this.#clocks.now);
  }

  /** The account, which is made if there is none. */
  open({ key, budget, scope, stop }: AccountRef): Account {
    const account = this.#touch(key) ?? this.#create(key, budget, scope);
    if (stop) addStop(account.stops, stop);
    if (account.isPlaceholder)
      Object.assign(account, { isPlaceholder: false, firstSpendAt: this.#clocks.now });
    account.lastSpendAt = Math.max(this.#clocks.now, this.#clocks.wall);
    return account;
  }

  /** Creates no account, since a refused reservation must leave no state behind. */
  balanceOf({ key, budget, scope }: AccountRef): Balance {
    const { store, wall } = this.#context;
    const known = this.#find(key);
    const account = known && !isWithin(known.period, wall) ? this.#touch(key) : known;
    const limit = account ? limitOf(account, budget) : findTerms(store, budget, scope, wall)?.amount;
    const [spent, reserved] = [account?.used.cost ?? 0, account?.reserved ?? 0];
    return { budget, scope, limit: limit ?? budget.limitOf(scope), spent, reserved };
  }

  /**
   * Reservations stop spend just short of the limit, where no level fires. So a refusal is recorded, and raises the
   * alert.
   */
  noteRefusal(key: string, { limit, spent }: Balance): void {
    const account =
      isNearlyUsedUp(spent, limit) && this.#find(key)?.refusedUnder !== limit && this.#touch(key);
    if (account) account.refusedUnder = limit;
  }

  addReserved(key: string, change: Nanos): void {
    const account = this.#touch(key);
    if (account) account.reserved += change;
  }

  /**
   * Books a reservation's cost that is not in the ledger. A negative cost is ignored if the account has been deleted.
   */
  charge(ref: AccountRef, minute: number, cost: Nanos): void {
    if (cost > 0 || this.#find(ref.key)) book(this.open(ref), minute, { ...NO_BUDGET_USAGE, cost });
  }

  applyBooking(booking: Booking, targets = booking.targets): void {
    const { service, spend, hasCost } = booking;
    const { store, now, wall } = this.#context;
    for (const [stamped, usage] of spend) {
      const minute = Math.min(correctMinute(store, service, stamped, wall), floorTo(wall, MINUTE));
      const isLate = minute === stamped && minute < wall - ORDINARY_DELAY;
      for (const { key, budget: name, scope, stop } of targets) {
        const budget = this.#budgets.get(name);
        // A booking may have been routed before a reload, and is kept all the same.
        const account = budget ? this.open({ key, budget, scope, stop: undefined }) : this.#touch(key);
        if (!account) continue;
        // A count of tasks has no model, but it is not spend that escapes a verdict.
        if (stop && (hasCost || isEnforceable(stop))) addStop(account.stops, stop);
        book(account, minute, usage);
        if (isLate) addLateSpend(account.late, { service, minute, arrivedAt: wall, usage });
        account.lastSpendAt = Math.max(now, wall);
      }
    }
  }

  /** Books a new price for past spend. That is not activity, so it does not bring back a deleted account. */
  applyCorrection(booking: Booking): void {
    const changes = [...booking.spend];
    for (const target of booking.targets) {
      const account = this.#touch(target.key);
      if (account) for (const [minute, usage] of changes) book(account, minute, usage);
      // Spend that was free, such as a tool's, opened no account.
      else if (changes.every(([minute, { cost }]) => cost > 0 && minute > this.#clocks.wall - DAY))
        this.applyBooking(booking, [target]);
    }
  }

  /**
   * A recount that was made for other settings, or for another period than a key's, is ignored. Its sender makes a new
   * one.
   */
  recount(given: Recount): void {
    const { budget: name, definition, period, isExact, rows } = given;
    const { store, wall } = this.#context;
    const budget = this.#budgets.get(name);
    if (!budget || definitionOf(budget) !== definition) return;
    // With a sender's clock behind, accounts and the view put its spend in different minutes, so the recount must cover
    // all minutes.
    const hasLags = store.keys(CLOCK_LAGS).length > 0;
    const recount = hasLags ? { ...given, before: Infinity, isFinal: false } : given;
    if (!admitRecount(recount, store)) return;
    for (const { scope, stops, usage } of rows) {
      const key = accountKey(name, scope);
      const own = budget.periodAt(wall, findTerms(store, budget, scope, wall)?.periodStart);
      const isEmpty = Object.values(usage).every((figure) => figure === 0);
      if (!isSamePeriod(own, period) || (isEmpty && !this.#find(key))) continue;
      const known = this.#touch(key);
      const account =
        known && !known.isPlaceholder ? known : this.open({ key, budget, scope, stop: undefined });
      this.#followWallClock(key, account, budget);
      for (const stop of stops) addStop(account.stops, stop);
      catchUp(this.#spending(key, account), usage, recount);
      if (isExact) this.refresh(key);
    }
  }

  /** Takes over an account from format 1, and merges it with any spend that has come for its key since. */
  adopt(moved: WholeAccount): void {
    const { store } = this.#context;
    const { account, history, older } = moved;
    const key = accountKey(account.budget, account.scope);
    const known = this.#find(key);
    if (known) mergeAccount(known, moved, this.#rows(key));
    else {
      store.table(SPEND_HISTORY).put(key, history);
      if (account.olderUntil !== undefined) store.table(OLDER_SPEND).put(key, older);
    }
    this.#touched.set(key, known ?? account);
    this.#noteEnvironment(account.scope);
    this.refresh(key, true);
  }

  /** For a timer on the stream's clock. */
  wake(key: string): void {
    if (!this.#forgetIfDue(key)) this.#touch(key);
  }

  /** Brings an account into line with the settings, its limit and the wall clock. */
  refresh(key: string, mustRecount = false): void {
    const { store, wall } = this.#context;
    const account = this.#find(key);
    if (!account) return;
    const budget = this.#budgetOf(account);
    account.terms = budget && findTerms(store, budget, account.scope, wall);
    account.wallTimer = undefined;
    this.#touched.set(key, account);
    if (this.#forgetIfDue(key)) return;
    if (budget) this.#followWallClock(key, account, budget, mustRecount);
    if (budget && isJudged(account, budget, wall)) this.#applySettings(key, account, budget);
    else this.#withdraw(account);
  }

  /** A key's limit has changed. With a limit and no spend, it gets an account so that it is listed. */
  followLimit(name: string, scope: Scope): void {
    const { store, wall } = this.#context;
    const budget = this.#budgets.get(name);
    if (!budget || !this.#budgetOf({ budget: name, scope })) return;
    const key = accountKey(name, scope);
    if (!this.#find(key) && findTerms(store, budget, scope, wall)) {
      const account = this.#create(key, budget, scope);
      account.isPlaceholder = true;
      account.stops = currentStops([scope], budget.settings, budget.matches);
    }
    this.#isAllDue ||= this.#environments().length >= MAX_ENVIRONMENTS;
    for (const own of [key, ...this.#keysInEnvironments(name, scope)]) this.refresh(own);
  }

  /** Sets a timer for each account, so that they are refreshed one by one and need not all be in memory. */
  refreshAll(): void {
    const { store, wall } = this.#context;
    for (const key of store.keys(ACCOUNTS)) store.setTimer(OPERATOR, key, wall, 'wall');
  }

  /** Ends its signals, takes it off the list and deletes it. */
  remove(key: string, account: Account): void {
    this.#withdraw(account);
    this.delete(key);
  }

  delete(key: string): void {
    const { store } = this.#context;
    this.#touched.delete(key);
    this.#table.delete(key);
    store.table(SPEND_HISTORY).delete(key);
    store.table(OLDER_SPEND).delete(key);
    store.setTimer(OPERATOR, key, undefined);
    store.setTimer(OPERATOR, key, undefined, 'wall');
  }

  /** With `isOnlySpend`, nobody waits for an answer, so reviews may be put off. */
  flush(isOnlySpend = false): void {
    if (isOnlySpend && this.#countBookings() > BUSY.bookings)
      for (const [key, account] of this.#touched)
        if (this.#deferReview(key, account)) this.#touched.delete(key);
    const touched = [...this.#touched.keys()]
      .sort()
      .map((key) => [key, this.#touched.get(key) as Account] as const);
    for (const [key, account] of touched) this.#review(key, account);
    this.#signals.flush();
    for (const [key, account] of touched) this.#save(key, account);
    this.#touched.clear();
    if (this.#isAllDue) this.refreshAll();
  }

  #find(key: string): Account | undefined {
    return this.#touched.get(key) ?? this.#table.get(key);
  }

  #touch(key: string): Account | undefined {
    const account = this.#find(key);
    if (!account) return undefined;
    this.#touched.set(key, account);
    const budget = !isWithin(account.period, this.#clocks.wall) && this.#budgetOf(account);
    if (budget) this.#followWallClock(key, account, budget);
    return account;
  }

  #create(key: string, budget: Budget, scope: Scope): Account {
    const { now, wall } = this.#clocks;
    const terms = findTerms(this.#context.store, budget, scope, wall);
    const account = openAccount(budget, scope, terms, now, wall);
    this.#touched.set(key, account);
    this.#noteEnvironment(scope);
    if (terms) this.#forgetIfDue(accountKey(budget.name, pick(scope, budget.settings.by)));
    return account;
  }

  /** None if the budget is gone, or now has other keys. */
  #budgetOf({ budget: name, scope }: Pick<Account, 'budget' | 'scope'>): Budget | undefined {
    const budget = this.#budgets.get(name);
    return budget && isKeyOf(scope, budget.settings.by) ? budget : undefined;
  }

  #rows(key: string): Rows {
    return { store: this.#context.store, key };
  }

  #spending(key: string, account: Account): Spending<Account> {
    return { account, older: olderSpendOf(account, this.#rows(key)) };
  }

  #environments(): string[] {
    return this.#context.store.table(ENVIRONMENTS).get(ALL_ENVIRONMENTS) ?? [];
  }

  #noteEnvironment({ environment }: Scope): void {
    const known = this.#environments();
    if (environment !== undefined && known.length < MAX_ENVIRONMENTS && !known.includes(environment))
      this.#context.store.table(ENVIRONMENTS).put(ALL_ENVIRONMENTS, [...known, environment]);
  }

  #keysInEnvironments(budget: string, scope: Scope): string[] {
    const environments = scope.environment === undefined ? this.#environments() : [];
    return environments.map((environment) => accountKey(budget, { ...scope, environment }));
  }

  /**
   * A placeholder goes once its key has a real account or no limit. One with a limit of 0 stays, to stop the key in
   * every environment.
   */
  #isUnusedPlaceholder({ isPlaceholder, terms, budget, scope }: Account): boolean {
    if (!isPlaceholder || terms?.amount === 0) return false;
    return !terms || this.#keysInEnvironments(budget, scope).some((key) => this.#find(key));
  }

  #forgetIfDue(key: string): boolean {
    const account = this.#find(key);
    if (!account) return true;
    const isDue =
      this.#earlierClock >= forgottenAt(account, this.#budgetOf(account)) ||
      this.#isUnusedPlaceholder(account);
    if (isDue) this.remove(key, account);
    return isDue;
  }

  get #earlierClock(): number {
    return Math.min(this.#clocks.now, this.#clocks.wall);
  }

  #followWallClock(key: string, account: Account, budget: Budget, mustRecount = false): void {
    const { wall } = this.#clocks;
    const period = budget.periodAt(wall, account.terms?.periodStart);
    if (!mustRecount && isSamePeriod(period, account.period)) return;
    if (wall >= account.period.end)
      for (const signalKind of SIGNAL_KINDS) this.#signals.clear(account, signalKind, { reason: 'expired' });
    enterPeriod(account, period, wall, this.#rows(key));
  }

  /** A signal that new settings clear cannot fire again soon, so its anomaly resolves at once, with the new figures. */
  #applySettings(key: string, account: Account, budget: Budget): void {
    account.stops = currentStops(account.stops, budget.settings, budget.matches);
    if (!account.firing.level && !account.firing.pace) return;
    const { state, breaches } = judge(this.#spending(key, account), budget, this.#clocks);
    const ended = SIGNAL_KINDS.filter((signalKind) => account.firing[signalKind] && !breaches[signalKind]);
    if (ended.length === 0) return;
    const ending = { reason: 'recovered', final: true, ...describeRecovery(budget, state) } as const;
    for (const signalKind of breaches.level ? ended : SIGNAL_KINDS)
      this.#signals.clear(account, signalKind, ending);
    if (!breaches.level && state.period) restartPace(account, budget, this.#earlierClock, this.#rows(key));
  }

  /** Ends its signals and takes it off the list of budgets. Its figures stay. */
  #withdraw(account: Account): void {
    for (const signalKind of SIGNAL_KINDS) this.#signals.clear(account, signalKind, { reason: 'expired' });
    this.#context.publish(stateOf({ account, older: NO_OLDER_SPEND }, undefined, this.#clocks));
  }

  /**
   * Whether any late spend may need to move to another minute. Backfill stays on the list for an hour, and this check
   * keeps each booking cheap meanwhile.
   */
  #mayMoveLateSpend({ late }: Account): boolean {
    const { store, wall } = this.#context;
    if (late.length === 0) return false;
    this.#hasLag ??= new Map();
    let last: string | undefined;
    for (const entry of late) {
      if (!mayStillBeCorrected(entry, wall)) return true;
      if (entry.service === last) continue;
      last = entry.service;
      if (!this.#hasLag.has(last)) this.#hasLag.set(last, hasLag(store, last));
      if (this.#hasLag.get(last)) return true;
    }
    return false;
  }

  #recheckLateSpend(account: Account): void {
    const { store, wall } = this.#context;
    account.late = account.late.filter((entry) => {
      const minute = correctMinute(store, entry.service, entry.minute, entry.arrivedAt);
      if (minute === entry.minute) return mayStillBeCorrected(entry, wall);
      book(account, entry.minute, entry.usage, -1);
      book(account, minute, entry.usage);
      return false;
    });
  }

  /** Adds the touched accounts to the count of this second, and gives that. */
  #countBookings(): number {
    const table = this.#context.store.table(BOOKING_RATE);
    const [last, second] = [table.get(RATE), floorTo(this.#clocks.now, SECOND)];
    const count = this.#touched.size + (last?.second === second ? last.count : 0);
    table.put(RATE, { second, count });
    return count;
  }

  /** Only a listed key can wait, and only if it is far from its lowest level and its pace cannot stop it. */
  #deferReview(key: string, account: Account): boolean {
    const { firing, used, reserved } = account;
    const budget = this.#budgets.get(account.budget);
    if (budget?.watch.action !== 'none' || account.review === 'due' || firing.level || firing.pace)
      return false;
    const lowest = Math.min(100, budget.levels.at(-1)?.percent ?? 100) / 100;
    if (used.cost + reserved >= (lowest * limitOf(account, budget)) / 2) return false;
    if (account.review === 'done')
      this.#context.store.setTimer(OPERATOR, key, floorTo(this.#clocks.now, BUSY.interval) + BUSY.interval);
    account.review = 'put_off';
    this.#table.put(key, account);
    return true;
  }

  #review(key: string, account: Account): void {
    account.review = 'done';
    const budget = this.#budgetOf(account);
    if (!budget) return;
    if (this.#mayMoveLateSpend(account)) this.#recheckLateSpend(account);
    prune(account, budget, this.#earlierClock, this.#rows(key));
    // An account can become idle when its last reservation ends.
    if (!isJudged(account, budget, this.#clocks.wall))
      return budget.settings.enabled ? this.#withdraw(account) : undefined;
    const { state, breaches } = judge(this.#spending(key, account), budget, this.#clocks);
    for (const signalKind of SIGNAL_KINDS) {
      const breach = breaches[signalKind];
      if (breach) this.#signals.fire(account, budget, signalKind, breach);
      // A pace that a level has replaced must not keep the anomaly open once the level ends.
      else
        this.#signals.clear(account, signalKind, {
          reason: 'recovered',
          final: breaches.level !== undefined,
        });
    }
    this.#context.publish(state);
  }

  /**
   * Stores the account and sets its timers. The pace must be judged again as it falls; a long-idle key wakes only when
   * its period ends.
   */
  #save(key: string, account: Account): void {
    const { store } = this.#context;
    const { now, wall } = this.#clocks;
    const budget = this.#budgetOf(account);
    const end = forgottenAt(account, budget);
    const step = account.firing.pace ? MINUTE : HOUR;
    const isFading =
      budget &&
      (account.firing.pace !== undefined || account.minutes.size > 0 || account.olderUntil !== undefined);
    const next = Math.min(isFading ? floorTo(now, step) + step : Infinity, end > now ? end : Infinity);
    store.setTimer(OPERATOR, key, next === Infinity ? undefined : next);
    const onWall = Math.min(
      budget && isJudged(account, budget, wall) ? account.period.end : Infinity,
      budget ? nextRecheck(account.late, wall) : Infinity,
      account.terms?.until ?? Infinity,
      end > this.#context.now && this.#context.now > 0 ? Infinity : end,
    );
    if (onWall < (account.wallTimer ?? Infinity))
      store.setTimer(OPERATOR, key, (account.wallTimer = onWall), 'wall');
    this.#table.put(key, account);
  }
}

import { LRUCache } from 'lru-cache';
import { RELOAD_CHECK, ReloadWatch } from '../anomalies/reloads.ts';
import { Roster } from '../anomalies/roster.ts';
import type { Context, Operator } from '../engine/operator.ts';
import { type Dimensions, keyOf, type Scope, scopeKey } from '../records/dimensions.ts';
import type { LedgerEntry } from '../records/facts.ts';
import type { Cleared, Signal } from '../records/signals.ts';
import { floorTo, HOUR, MINUTE } from '../records/time.ts';
import { tasksOf } from '../records/totals.ts';
import {
  type Account,
  addUsage,
  book,
  type Concern,
  openAccount,
  prune,
  rollOver,
  type Usage,
} from './account.ts';
import type { Budget } from './budget.ts';
import { type Finding, judge, stateOf } from './judge.ts';
import { addStop, keyScope, stopFor } from './key-scope.ts';
import { budgetRule } from './rule-modes.ts';

const NAME = 'budgets';
const MAX_ADDRESSES = 10_000;
const CONCERNS: readonly Concern[] = ['level', 'pace'];

/** One moment's entries for one key. Added up first, the two halves of a correction cross no level. */
interface Booking {
  budget: string;
  scope: Scope;
  stops: Scope[];
  minutes: Map<number, Usage>;
}

/** Where spend with some dimensions goes in one budget. */
interface Address {
  key: string;
  budget: string;
  scope: Scope;
  stop: Scope | undefined;
}

function addressesOf(dimensions: Dimensions, budgets: Iterable<Budget>): Address[] {
  return [...budgets].flatMap(({ name, settings, matches }) => {
    const scope = keyScope(dimensions, settings.by);
    if (!scope || !matches(dimensions)) return [];
    return { key: `${name} ${scopeKey(scope)}`, budget: name, scope, stop: stopFor(dimensions, settings) };
  });
}

function clear(
  account: Account,
  concern: Concern,
  reason: Cleared['reason'],
  context: Context<Signal>,
): void {
  if (!account.firing[concern]) return;
  delete account.firing[concern];
  context.emit({ kind: 'cleared', ...sourceOf(account, concern, context), reason });
}

function sourceOf(
  { budget, scope }: Account,
  concern: Concern,
  { key }: Context<Signal>,
): Omit<Cleared, 'kind' | 'reason'> {
  return {
    rule: budgetRule(budget),
    series: `${concern} ${key}`,
    about: 'budget',
    scope: { budget, ...scope },
  };
}

/** A signal is repeated at once when what it asks for changes, and otherwise at most once a minute. */
function fire(
  account: Account,
  budget: Budget,
  concern: Concern,
  finding: Finding,
  context: Context<Signal>,
): void {
  const { severity, action, mode, reading } = finding;
  const earlier = account.firing[concern];
  const gist = JSON.stringify([
    severity,
    action,
    mode,
    reading.expected,
    account.stops.length,
    floorTo(context.now, MINUTE),
  ]);
  if (earlier?.gist === gist) return;
  const onset = earlier?.onset ?? context.now;
  account.firing[concern] = { onset, gist };
  const source = sourceOf(account, concern, context);
  context.emit({
    kind: 'firing',
    ...source,
    ...finding,
    onset,
    oneOff: false,
    stops: [...account.stops],
    labels: { ...budget.settings.labels, ...budget.watch.labels },
    reading: { detector: source.rule, direction: 'spike', ...reading },
    factors: [],
    causes: [],
    excessUsd: undefined,
    exemplars: [],
  });
}

/** A pace fades with no input. A key that has been idle for long wakes only for the turn of its period. */
function nextReview(account: Account, budget: Budget, now: number): number {
  const step = account.firing.pace ? MINUTE : HOUR;
  const isFading = account.firing.pace !== undefined || account.hours.size > 0;
  return Math.min(
    isFading ? floorTo(now, step) + step : Infinity,
    account.period.end,
    account.lastSpendAt + budget.forgetAfter,
  );
}

function turnPeriod(account: Account, budget: Budget, context: Context<Signal>): void {
  if (rollOver(account, budget, context.now))
    for (const concern of CONCERNS) clear(account, concern, 'expired', context);
}

function review(account: Account, budget: Budget, context: Context<Signal>): void {
  prune(account, budget, context.now);
  const { state, findings } = judge(account, budget, context.now);
  for (const concern of CONCERNS) {
    const finding = findings[concern];
    if (finding) fire(account, budget, concern, finding, context);
    else clear(account, concern, 'recovered', context);
  }
  context.publish(state);
  context.store.table<Account>(NAME).put(context.key, account);
  const next = nextReview(account, budget, context.now);
  context.wakeAt(next === Infinity ? undefined : next);
}

function close(account: Account, context: Context<Signal>): void {
  for (const concern of CONCERNS) clear(account, concern, 'expired', context);
  context.publish(stateOf(account, undefined, context.now));
  context.store.table(NAME).delete(context.key);
  rosterOf(context).remove(context.key);
}

function rosterOf({ store }: Context<Signal>): Roster {
  return new Roster(store, `${NAME}.roster`);
}

/** One operator for all budgets, so that the keys of one that a reload removed are still closed. */
export function createAccounts(budgets: ReadonlyMap<string, Budget>): Operator<LedgerEntry, Booking, Signal> {
  const reloads = new ReloadWatch(NAME, [...budgets.values()]);

  const named = [...budgets.values()].flatMap(({ settings }) => [
    ...settings.by,
    ...Object.keys(settings.where),
  ]);
  const names = [...new Set([...named, 'environment'])];
  const addresses = new LRUCache<string, Address[]>({ max: MAX_ADDRESSES });

  /** Worked out once for all spend that no budget tells apart. */
  function addressesFor(dimensions: Dimensions): Address[] {
    const key = keyOf(dimensions, names);
    let known = addresses.get(key);
    if (!known) addresses.set(key, (known = addressesOf(dimensions, budgets.values())));
    return known;
  }

  function reviewAllIfReloaded(context: Context<Signal>): void {
    const { store, now } = context;
    const roster = rosterOf(context);
    if (!reloads.check(store, now, !roster.isEmpty)) return;
    for (const key of roster.keys()) {
      // The roster of a store that was split into shards also lists the keys of the others.
      if (store.table(NAME).get(key)) store.setTimer(NAME, key, now);
      else roster.remove(key);
    }
  }

  return {
    name: NAME,
    reads: budgets.size > 0 ? ['ledger'] : [],
    route({ dimensions, minute, seenCost, totals }, send) {
      const usage = { cost: seenCost, tasks: tasksOf(totals) };
      if (usage.cost === 0 && usage.tasks === 0) return;
      for (const { key, budget, scope, stop } of addressesFor(dimensions))
        send(key, { budget, scope, stops: stop ? [stop] : [], minutes: new Map([[minute, usage]]) });
    },
    merge(into, next) {
      for (const stop of next.stops) addStop(into.stops, stop);
      for (const [minute, usage] of next.minutes)
        into.minutes.set(minute, addUsage(into.minutes.get(minute), usage));
      return into;
    },
    receive({ budget: name, scope, stops, minutes }, context) {
      const budget = budgets.get(name);
      if (!budget) return;
      let account = context.store.table<Account>(NAME).get(context.key);
      if (account?.shape !== budget.shape) {
        if (account) close(account, context);
        account = openAccount(budget, scope, context.now);
        rosterOf(context).add(context.key);
        reloads.start(context.store, context.now);
      }
      turnPeriod(account, budget, context);
      for (const stop of stops) addStop(account.stops, stop);
      for (const [minute, usage] of minutes) book(account, minute, usage, context.now);
      review(account, budget, context);
    },
    wake(context) {
      if (context.key === RELOAD_CHECK) return reviewAllIfReloaded(context);
      const account = context.store.table<Account>(NAME).get(context.key);
      if (!account) return;
      const budget = budgets.get(account.budget);
      if (budget?.shape !== account.shape || context.now >= account.lastSpendAt + budget.forgetAfter)
        return close(account, context);
      turnPeriod(account, budget, context);
      account.stops = currentStops(account.stops, budget);
      review(account, budget, context);
    },
  };
}

/** A reload can change the filter under which they were noted. */
function currentStops(stops: readonly Scope[], { settings, matches }: Budget): Scope[] {
  const current: Scope[] = [];
  for (const noted of stops) {
    const stop = matches(noted) && stopFor(noted, settings);
    if (stop) addStop(current, stop);
  }
  return current;
}

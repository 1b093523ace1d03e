import type { Account } from '../../../core/budgets/account.ts';
import type { BudgetMessage } from '../../../core/budgets/message.ts';
import { extendOlderSpend, NO_OLDER_SPEND, type OlderSpend } from '../../../core/budgets/older-spend.ts';
import { accountKey } from '../../../core/budgets/row-keys.ts';
import { addAt, addUsage, NO_BUDGET_USAGE, noUsage, type UsageByTime } from '../../../core/budgets/usage.ts';
import { EVERY_SHARD } from '../../../core/engine/operator.ts';
import type { BudgetUsage } from '../../../core/records/budget-usage.ts';
import { type Scope, scopeKey } from '../../../core/records/dimensions.ts';
import { DAY, floorTo, HOUR } from '../../../core/records/time.ts';
import { normaliseValues } from '../../../core/records/values.ts';
import { ACCOUNTS, OLDER_SPEND, SPEND_HISTORY } from '../../../core/stored/budgets.ts';
import { dropTable, forEachRow, type Migration, type Shard } from '../../store/migration.ts';

interface OldUsage {
  cost: number;
  tasks: number;
}

interface OldAccount {
  budget: string;
  scope: Scope;
  stops: Scope[];
  period: { start: number; end: number };
  used: OldUsage;
  /** Spend of the next period. */
  ahead: OldUsage;
  minutes: Map<number, OldUsage>;
  hours: Map<number, OldUsage>;
  firstSpendAt: number;
  lastSpendAt: number;
  firing: Partial<Record<'level' | 'pace', { onset: number; gist: string }>>;
}

interface OldBooking extends Pick<OldAccount, 'budget' | 'scope' | 'stops'> {
  minutes: Map<number, OldUsage>;
}

/** By then a month has begun in every zone. */
const EVERY_ZONE = 26 * HOUR;
const LONGEST_OUTLOOK = 7 * DAY + HOUR;

const usageOf = (old: OldUsage): BudgetUsage => ({ ...NO_BUDGET_USAGE, ...old });
const bucketsOf = (old: Map<number, OldUsage>): UsageByTime =>
  new Map([...old].map(([time, usage]) => [time, usageOf(usage)]));

/**
 * Format 1 had the period's sum, and its last week by the hour. The rest of the sum is placed just before those hours.
 */
function historyOf({ period, used, minutes, hours }: OldAccount, now: number): UsageByTime {
  const history: UsageByTime = new Map();
  if (period.end === Infinity) return history;
  const isWholeHour = (hour: number): boolean => hour >= period.start && hour + HOUR <= period.end;
  for (const [hour, usage] of bucketsOf(hours)) if (isWholeHour(hour)) history.set(hour, usage);
  const firstHour = Math.min(now, period.end - 1, ...history.keys());
  let rest = usageOf(used);
  for (const [minute, usage] of bucketsOf(minutes)) {
    const hour = floorTo(minute, HOUR);
    if (history.has(hour)) addAt(history, hour, usage, -1);
    if (minute >= period.start && minute < period.end) rest = addUsage(rest, usage, -1);
  }
  for (const usage of history.values()) rest = addUsage(rest, usage, -1);
  addAt(history, Math.max(period.start, Math.min(period.start + EVERY_ZONE, firstHour - HOUR)), rest);
  return history;
}

/** Format 1's hours repeat its minutes. */
function olderSpendOf({ minutes, hours }: OldAccount): OlderSpend {
  const rest = bucketsOf(hours);
  for (const [minute, usage] of bucketsOf(minutes))
    if (rest.has(floorTo(minute, HOUR))) addAt(rest, floorTo(minute, HOUR), usage, -1);
  return extendOlderSpend(NO_OLDER_SPEND, rest);
}

function migrateAccount(old: OldAccount, key: string, { store, now }: Shard): void {
  const { budget, scope, stops, period, firstSpendAt, lastSpendAt, firing } = old;
  const account: Account = {
    budget,
    scope,
    stops: stops.map(normaliseValues),
    terms: undefined,
    isPlaceholder: false,
    reserved: 0,
    period,
    used: usageOf(old.used),
    carried: NO_BUDGET_USAGE,
    total: addUsage(usageOf(old.used), usageOf(old.ahead)),
    minutes: bucketsOf(old.minutes),
    olderUntil: now + LONGEST_OUTLOOK,
    late: [],
    firstSpendAt,
    lastSpendAt,
    wallTimer: undefined,
    review: 'due',
    firing,
  };
  const accounts = store.table(ACCOUNTS);
  // Spans now give values in a normal form, so the spend moves to that key. The old one ends its signals and goes.
  const normal = normaliseValues(scope);
  const moves = scopeKey(normal) !== scopeKey(scope);
  const spendKey = moves ? `${key} normal` : key;
  if (moves) accounts.put(key, { ...structuredClone(account), lastSpendAt: -Infinity });
  accounts.put(spendKey, moves ? { ...account, scope: normal, firing: {} } : account);
  store.table(SPEND_HISTORY).put(spendKey, historyOf(old, now));
  store.table(OLDER_SPEND).put(spendKey, olderSpendOf(old));
}

/** The operator reconciles on its first run, which gathers the accounts on one shard and sets their timers. */
export const budgets: Migration = {
  state: {
    rules(shard) {
      const { store } = shard;
      forEachRow<OldAccount>(store, 'budgets', (old, key) => migrateAccount(old, key, shard));
      dropTable(store, 'budgets.roster');
      dropTable(store, 'budgets.settings');
      store.setTimer('budgets', EVERY_SHARD, undefined);
    },
  },
  envelope(envelope) {
    if (envelope.operator !== 'budgets') return [envelope];
    const { budget, minutes, ...old } = envelope.message as OldBooking;
    const [scope, stops] = [normaliseValues(old.scope), old.stops.map(normaliseValues)];
    const key = accountKey(budget, scope);
    const targets = [{ key, budget, scope, stop: undefined }];
    const booking = { targets, service: '', spend: bucketsOf(minutes), hasCost: true };
    // A target has only one stop, so the stops follow with no spend.
    const noSpend = (): UsageByTime => new Map([...minutes.keys()].map((minute) => [minute, noUsage()]));
    const ofStops = stops.map((stop) => ({
      ...booking,
      targets: [{ key, budget, scope, stop }],
      spend: noSpend(),
    }));
    const message: BudgetMessage = {
      bookings: new Map([booking, ...ofStops].map((one) => [JSON.stringify(one.targets), one])),
    };
    return [{ ...envelope, message }];
  },
};

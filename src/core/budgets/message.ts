// All that reaches the budgets in one moment is merged into one message.
import type { Envelope } from '../engine/stage.ts';
import type { BudgetRequest, ReservedCalls } from '../records/budget-requests.ts';
import type { Recount } from '../records/budget-usage.ts';
import type { LedgerEntry } from '../records/facts.ts';
import type { Target } from './account-refs.ts';
import type { WholeAccount } from './account.ts';
import type { BudgetSetup } from './admission.ts';
import type { ClockLag } from './clock-lags.ts';
import { OPERATOR, SHARD_KEY } from './row-keys.ts';
import { addAt, type UsageByTime, usageOf } from './usage.ts';

/** One moment's ledger entries for one group of accounts. It is made once, however many budgets there are. */
export interface Booking {
  targets: readonly Target[];
  /** Each may have its own clock lag. */
  service: string;
  /** By minute. */
  spend: UsageByTime;
  /** Any of the entries had a cost above 0. */
  hasCost: boolean;
}

/** An account that was stored under another key, and so perhaps on another shard. */
export interface MovedAccount extends WholeAccount {
  kind: 'moved';
}

export interface BudgetMessage {
  /** By the group's id. */
  bookings?: Map<string, Booking>;
  /** The same, for what a reprice changes. */
  corrections?: Map<string, Booking>;
  /** In the order in which they came. */
  records?: (ClockLag | MovedAccount | Recount | ReservedCalls | BudgetRequest)[];
}

export function bookingsOf(entry: LedgerEntry, groupOf: BudgetSetup['groupOf']): BudgetMessage['bookings'] {
  const usage = usageOf(entry);
  if (!usage) return undefined;
  const { id, service, targets } = groupOf(entry.dimensions);
  if (targets.length === 0) return undefined;
  const spend = new Map().set(entry.minute, usage);
  return new Map().set(id, { targets, service, spend, hasCost: usage.cost > 0 } satisfies Booking);
}

/** For a host that takes a request straight to the budgets' shard. At time 0, it waits for no other sender. */
export function envelopeOf(request: BudgetRequest): Envelope {
  const message: BudgetMessage = { records: [request] };
  return { at: 0, from: '', operator: OPERATOR, key: SHARD_KEY, message };
}

function addBooking(into: Booking, next: Booking): void {
  into.hasCost ||= next.hasCost;
  for (const [minute, usage] of next.spend) addAt(into.spend, minute, usage);
}

export function mergeMessages(into: BudgetMessage, next: BudgetMessage): BudgetMessage {
  for (const kind of ['bookings', 'corrections'] as const) {
    for (const [key, booking] of next[kind] ?? []) {
      const earlier = into[kind]?.get(key);
      if (earlier) addBooking(earlier, booking);
      else (into[kind] ??= new Map()).set(key, booking);
    }
  }
  for (const record of next.records ?? []) (into.records ??= []).push(record);
  return into;
}

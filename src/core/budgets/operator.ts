import type { Context, Operator } from '../engine/operator.ts';
import type { BudgetRequest, RequestOutcome, ReservedCalls } from '../records/budget-requests.ts';
import type { Recount } from '../records/budget-usage.ts';
import type { LedgerEntry, Repriced } from '../records/facts.ts';
import type { Observation } from '../records/findings.ts';
import type { Signal } from '../records/signals.ts';
import { ACCOUNTS } from '../stored/budgets.ts';
import { historyOf, olderSpendOf } from './account.ts';
import { Accounts } from './accounts.ts';
import { compileSetup } from './admission.ts';
import { forgetLag, noteLag } from './clock-lags.ts';
import { Limits } from './limits.ts';
import { bookingsOf, type BudgetMessage, mergeMessages } from './message.ts';
import { trackCompleteBudgets } from './recount.ts';
import { Reservations } from './reservations.ts';
import { kindOf, OPERATOR, SHARD_KEY } from './row-keys.ts';
import type { BudgetsConfig } from './settings.ts';

interface Parts {
  accounts: Accounts;
  limits: Limits;
  reservations: Reservations;
}

function answer(request: BudgetRequest, { limits, reservations }: Parts): RequestOutcome {
  return 'budget' in request ? limits.change(request) : reservations.handle(request);
}

/** Format 1 spread the accounts over all shards, and a migration cannot reach from one shard to another. */
function moveFormat1Accounts(accounts: Accounts, context: Context<Signal>): void {
  const { store } = context;
  for (const key of store.keys(ACCOUNTS)) {
    const account = kindOf(key) === undefined && store.table(ACCOUNTS).get(key);
    if (!account) continue;
    const [history, older] = [historyOf({ store, key }), olderSpendOf(account, { store, key })];
    accounts.delete(key);
    context.send(OPERATOR, SHARD_KEY, {
      records: [{ kind: 'moved', account, history, older }],
    } satisfies BudgetMessage);
  }
}

/** One operator for all budgets, their limits and their reservations. It outlives a budget that a reload removes. */
export function createBudgetOperator(
  settings: BudgetsConfig,
): Operator<
  LedgerEntry | Repriced | Recount | Observation | ReservedCalls | BudgetRequest,
  BudgetMessage,
  Signal
> {
  const setup = compileSetup(settings);
  const { budgets, groupOf } = setup;

  function evaluate(context: Context<Signal>, work: (parts: Parts) => void, isOnlySpend = false): void {
    const accounts = new Accounts(budgets, context);
    const limits = new Limits(context, (budget, key) => accounts.followLimit(budget, key));
    work({ accounts, limits, reservations: new Reservations(setup, accounts, context) });
    accounts.flush(isOnlySpend);
  }

  function receive(message: BudgetMessage, context: Context<Signal>): void {
    // A message of format 1 was sent to the shard of its account.
    if (context.key !== SHARD_KEY) return context.send(OPERATOR, SHARD_KEY, message);
    const { bookings, records = [] } = message;
    const answers: { ticket: string; outcome: RequestOutcome }[] = [];
    const work = (parts: Parts): void => {
      const { accounts, reservations } = parts;
      for (const record of records) {
        if (record.kind === 'lag') noteLag(record, context);
        else if (record.kind === 'moved') accounts.adopt(record);
      }
      for (const booking of bookings?.values() ?? []) accounts.applyBooking(booking);
      for (const correction of message.corrections?.values() ?? []) accounts.applyCorrection(correction);
      // Until this step, a committed call whose span has come counts twice. So requests are decided only after it.
      for (const record of records)
        if (record.kind === 'reserved_calls') for (const call of record.calls) reservations.onCall(call);
      for (const record of records) if (record.kind === 'recount') accounts.recount(record);
      for (const record of records)
        if (record.kind === 'request')
          answers.push({ ticket: record.ticket, outcome: answer(record, parts) });
    };
    evaluate(context, work, records.length === 0 && !message.corrections);
    // Answers go last, so that whoever reads one finds its effects in the view.
    for (const { ticket, outcome } of answers) {
      if ('changed' in outcome) context.publish(outcome.changed);
      context.publish({ kind: 'answer', ticket, outcome });
    }
  }

  const wake = (isWall: boolean) => (context: Context<Signal>) => {
    const { key } = context;
    const kind = kindOf(key);
    if (kind === 'lag') return forgetLag(context);
    evaluate(context, ({ accounts, limits, reservations }) => {
      if (kind === 'reservation') reservations.wake(key);
      else if (kind === 'limit') limits.wake(key);
      else if (isWall) accounts.refresh(key);
      else accounts.wake(key);
    });
  };

  return {
    name: OPERATOR,
    reads: [
      'request',
      'recount',
      'reserved_calls',
      ...(budgets.size > 0 ? (['ledger', 'repriced', 'observation'] as const) : []),
    ],
    route(record, send) {
      if (record.kind === 'ledger') {
        const bookings = bookingsOf(record, groupOf);
        if (bookings) send(SHARD_KEY, { bookings });
      } else if (record.kind === 'repriced') {
        const corrections = record.fact.kind === 'ledger' && bookingsOf(record.fact, groupOf);
        if (corrections) send(SHARD_KEY, { corrections });
      } else if (record.kind !== 'observation') send(SHARD_KEY, { records: [record] });
      else if (record.check === 'clock_skew' && record.subject[1] === 'behind')
        send(SHARD_KEY, {
          records: [{ kind: 'lag', service: record.subject[0] ?? '', lag: record.quantity ?? 0 }],
        });
    },
    merge: mergeMessages,
    receive,
    wake: wake(false),
    wakeOnWall: wake(true),
    settings: [...budgets.values()].map(({ name, settings: own, watch, zone }) => [name, own, watch, zone]),
    reconcile(context) {
      trackCompleteBudgets(budgets, context);
      // Judged under new settings before its refresh, an account would end its signals in the wrong way.
      evaluate(context, ({ accounts, limits, reservations }) => {
        moveFormat1Accounts(accounts, context);
        for (const { budget, key } of limits.all()) accounts.followLimit(budget, key);
        for (const key of reservations.heldAccounts()) accounts.refresh(key);
        reservations.reconcile();
      });
      evaluate(context, ({ accounts }) => accounts.refreshAll());
    },
  };
}

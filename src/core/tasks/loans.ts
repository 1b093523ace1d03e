// LangChain.js can put a call's span into another request's trace (see leaks.ts). The client library's span stays
// in the right one, and tells no cached or reasoning tokens. So the first lends its usage, across traces.
import { EVERY_SHARD, type Operator } from '../engine/operator.ts';
import type { Store } from '../engine/store.ts';
import { sourceTest } from '../genai/dialects/index.ts';
import type { Meter, Step } from '../records/step.ts';
import { floorTo, SECOND } from '../records/time.ts';
import { coincide, combine } from './work.ts';

const isLender = sourceTest('@arizeai/openinference-instrumentation-langchain');
const isBorrower = sourceTest('@opentelemetry/instrumentation-openai');
const [LOANS, PERIODS] = ['tasks.loans', 'tasks.loan-periods'];
/** The calls that ended within this time share a row. Past the limit, a further one lends nothing. */
const PERIOD = 5 * SECOND;
const MAX_LOANS = 2000;

export interface Loan {
  start: number;
  end: number;
  meter: Meter;
}

const hasDetail = ({ usage }: Meter): boolean =>
  usage !== undefined && usage.cacheRead + usage.cacheWrite + usage.reasoning > 0;

const countsOf = ({ usage }: Meter): string => `${usage?.input} ${usage?.output}`;

export function loanOf({ source, role, start, end, meter }: Step): Loan | undefined {
  return isLender(source) && role === 'model' && meter && hasDetail(meter)
    ? { start, end, meter }
    : undefined;
}

/** Gives the key of its row, if that is new. */
export function keepLoan(loan: Loan, store: Store): string | undefined {
  const rows = store.table<Map<string, Loan>>(LOANS);
  const period = String(floorTo(loan.end, PERIOD));
  const known = rows.get(period);
  const loans = known ?? new Map<string, Loan>();
  if (loans.size < MAX_LOANS) rows.put(period, loans.set(countsOf(loan.meter), loan));
  return known ? undefined : period;
}

/** Keeps what may be lent, on every shard, for `horizon`. */
export function createLoans(horizon: number): Operator<Step, Loan, never> {
  return {
    name: 'loans',
    reads: ['step'],
    route(step, send) {
      const loan = loanOf(step);
      if (loan) send(EVERY_SHARD, loan);
    },
    receive(loan, { store, now }) {
      const period = keepLoan(loan, store);
      if (period === undefined) return;
      // When each row was begun, oldest first.
      const index = store.table<Map<string, number>>(PERIODS);
      const periods = index.get(EVERY_SHARD) ?? new Map<string, number>();
      for (const [old, begunAt] of periods) {
        if (now - begunAt <= horizon) break;
        periods.delete(old);
        store.table(LOANS).delete(old);
      }
      index.put(EVERY_SHARD, periods.set(period, now));
    },
  };
}

export const hasLoans = (store: Store): boolean => store.table(PERIODS).get(EVERY_SHARD) !== undefined;

/** The step with the fuller usage of a call that had the same counts at the same time, if there was one. */
export function borrow(step: Step, store: Store): Step | undefined {
  const { meter } = step;
  if (!isBorrower(step.source) || !meter?.usage || hasDetail(meter)) return undefined;
  const rows = store.table<Map<string, Loan>>(LOANS);
  for (const shift of [0, PERIOD, -PERIOD]) {
    const loan = rows.get(String(floorTo(step.end + shift, PERIOD)))?.get(countsOf(meter));
    if (loan && coincide(loan, step)) return { ...step, meter: combine(meter, loan.meter) };
  }
  return undefined;
}

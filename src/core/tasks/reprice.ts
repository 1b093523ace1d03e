import type { Context } from '../engine/operator.ts';
import type { Prices } from '../pricing/index.ts';
import type { Fact } from '../records/facts.ts';
import type { Step, UnpricedCall } from '../records/step.ts';
import { DAY } from '../records/time.ts';
import { emptyTotals } from '../records/totals.ts';
import { tell } from './books.ts';
import { Ledger } from './ledger.ts';

const TABLE = 'tasks.repriced';
/** Longer than a request can be under way, or wait in a topic. */
const REMEMBERED = 7 * DAY;

export function repriceStep(step: Step, prices: Prices): Step | undefined {
  const { meter } = step;
  const price = meter?.quote && prices.model(meter.quote, step.end);
  return price && { ...step, meter: { ...meter, price, quote: undefined } };
}

/**
 * Notes the calls that have a price now, so that none is priced twice. Where their task is no longer `held`,
 * this also corrects the ledger. Tells whether there was any.
 */
export function reprice(
  calls: readonly UnpricedCall[],
  held: boolean,
  prices: Prices,
  context: Context<Fact>,
): boolean {
  const table = context.store.table<Set<string>>(TABLE);
  const done = table.get(context.key) ?? new Set();
  const before = done.size;
  const ledger = new Ledger(context.key);
  for (const call of calls) {
    const cost = prices.model(call.quote, call.end)?.cost;
    if (cost === undefined || done.has(call.key)) continue;
    done.add(call.key);
    if (held) continue;
    const unpricedCalls = -Math.max(1, call.traceId === '' ? call.quote.calls : 1);
    ledger.book(
      call.end,
      call.dimensions,
      {},
      { ...emptyTotals(), modelCost: cost, unpricedCalls },
      call.weight,
    );
    const forTask = { ...emptyTotals(), taskCost: cost, failedTaskCost: call.task.failed ? cost : 0 };
    ledger.book(call.task.end, call.task.dimensions, {}, forTask, call.weight);
    context.publish({ ...call, gone: true, lateCost: cost });
  }
  if (done.size === before) return false;
  for (const line of ledger.lines.values()) tell(context, line);
  table.put(context.key, done);
  if (!held) context.wakeAt(context.now + REMEMBERED);
  return true;
}

/** Call it when a key's task is forgotten, and again at the wake that this may ask for. */
export function forgetRepriced(taskWasHeld: boolean, context: Context<Fact>): void {
  const table = context.store.table<Set<string>>(TABLE);
  if (!taskWasHeld) table.delete(context.key);
  else if (table.get(context.key)) context.wakeAt(context.now + REMEMBERED);
}

import type { Budget } from '../../core/budgets/budget.ts';
import { definitionOf } from '../../core/budgets/recount.ts';
import type { Recount } from '../../core/records/budget-usage.ts';
import type { StoredPeriod } from '../../storage/view/read/stored-spend.ts';
import type { RepriceContext } from '../reprice/passes.ts';

/** So that they fit in a record of a cluster's topics. */
const ROWS_IN_ITEM = 200;
const ROWS_AT_ONCE = 10 * ROWS_IN_ITEM;

export interface Round extends Partial<Pick<Recount, 'id' | 'before' | 'isExact' | 'isFinal'>> {
  wall: number;
}

/** Hands the core the stored spend of one budget. Says whether it had too many keys. */
export async function recount(
  { ask, host, signal }: RepriceContext,
  budget: Budget,
  { wall, id = '', before = Number.MAX_SAFE_INTEGER, isExact = false, isFinal = false }: Round,
): Promise<boolean> {
  const query = { budget: budget.name, wall, before, withEmpty: isExact };
  const periods = JSON.parse(await ask('storedSpend', query)) as StoredPeriod[];
  for (const { anchor, rows } of periods) {
    const period = budget.periodAt(wall, anchor ?? undefined);
    const common = {
      kind: 'recount',
      budget: budget.name,
      definition: definitionOf(budget),
      period,
      id,
      before,
      isExact,
      isFinal,
    } as const;
    // Even with no rows, the core must learn of a second round.
    if (rows.length === 0 && isFinal) await host.submit([{ ...common, rows }]);
    while (rows.length > 0) {
      signal.throwIfAborted();
      const some = rows.splice(0, ROWS_AT_ONCE);
      const items = [];
      while (some.length > 0) items.push({ ...common, rows: some.splice(0, ROWS_IN_ITEM) });
      await host.submit(items);
    }
  }
  return periods.some(({ isCutShort }) => isCutShort);
}

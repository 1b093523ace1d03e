import type { Operator } from '../engine/operator.ts';
import type { LedgerEntry } from '../records/facts.ts';
import type { CoreSettings } from '../settings.ts';

export function createRollupStream(_settings: CoreSettings): Operator<LedgerEntry, unknown, never> {
  throw new Error('Not built yet.');
}

// Finds the accounts in which spend with given dimensions counts.
import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { type Dimensions, keyOf, type Scope } from '../records/dimensions.ts';
import { cachedByDimensions } from '../records/shared-dimensions.ts';
import type { Budget } from './budget.ts';
import { keyScope, stopFor } from './key-scope.ts';
import { accountKey } from './row-keys.ts';

/** Counts groups and their accounts. */
const MAX_CACHED = 100_000;

/** One account that the spend counts in, and the scope to stop if that is used up. */
export interface AccountRef {
  key: string;
  budget: Budget;
  scope: Scope;
  stop: Scope | undefined;
}

/** The accounts of one service's spend with some values of the dimensions that budgets use. */
export interface AccountGroup {
  /** Groups with the same id have the same accounts, in any process. */
  id: string;
  service: string;
  refs: AccountRef[];
  /** The same as plain data, for a message. */
  targets: Target[];
}

export type Target = Omit<AccountRef, 'budget'> & { budget: string };

function findAccountRefs(dimensions: Dimensions, budgets: readonly Budget[]): AccountRef[] {
  return budgets.flatMap((budget) => {
    const scope = keyScope(dimensions, budget.settings.by);
    if (!scope || !budget.matches(dimensions)) return [];
    return { key: accountKey(budget.name, scope), budget, scope, stop: stopFor(dimensions, budget.settings) };
  });
}

export function compileAccountGroups(budgets: readonly Budget[]): (dimensions: Dimensions) => AccountGroup {
  const named = budgets.flatMap(({ settings }) => [...settings.by, ...Object.keys(settings.where)]);
  const names = [...new Set([...named, 'environment', 'service'])];
  const definitions = JSON.stringify(budgets.map(({ name, settings: { by, where } }) => [name, by, where]));
  const version = createHash('sha256').update(definitions).digest('base64').slice(0, 8);
  const known = new LRUCache<string, AccountGroup>({
    maxSize: MAX_CACHED,
    sizeCalculation: ({ refs }) => 1 + refs.length,
  });
  return cachedByDimensions('budgets', (dimensions) => {
    const id = version + keyOf(dimensions, names);
    let group = known.get(id);
    if (!group) {
      const refs = findAccountRefs(dimensions, budgets);
      const targets = refs.map((ref) => ({ ...ref, budget: ref.budget.name }));
      known.set(id, (group = { id, service: dimensions.service ?? '', refs, targets }));
    }
    return group;
  });
}

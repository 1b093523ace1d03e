import type { Operator } from '../engine/operator.ts';
import type { Control } from '../records/commands.ts';
import type { Fact } from '../records/facts.ts';
import type { Signal } from '../records/signals.ts';
import type { CoreSettings } from '../settings.ts';

/** What breakers tell the anomalies stage beside signals. */
export type RuleReport = never;

export function createBudgets(
  _settings: CoreSettings,
): Operator<Fact | Control, unknown, Signal | RuleReport>[] {
  return [];
}

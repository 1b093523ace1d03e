import type { RuleReport } from '../budgets/index.ts';
import type { Operator } from '../engine/operator.ts';
import type { Control } from '../records/commands.ts';
import type { Signal } from '../records/signals.ts';
import type { CoreSettings } from '../settings.ts';

export function createAnomalies(
  _settings: CoreSettings,
): Operator<Signal | RuleReport | Control, unknown, never> {
  return { name: 'anomalies', reads: [], route() {}, receive() {} };
}

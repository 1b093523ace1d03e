import type { Operator } from '../../engine/operator.ts';
import type { Control } from '../../records/commands.ts';
import type { Fact } from '../../records/facts.ts';
import type { Signal } from '../../records/signals.ts';
import type { CoreSettings } from '../../settings.ts';

export function createFleetDetectors(_settings: CoreSettings): Operator<Fact | Control, unknown, Signal>[] {
  return [];
}

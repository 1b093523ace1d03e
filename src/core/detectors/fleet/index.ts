import type { Operator } from '../../engine/operator.ts';
import type { Control } from '../../records/commands.ts';
import type { Fact } from '../../records/facts.ts';
import type { Signal } from '../../records/signals.ts';
import type { CoreSettings } from '../../settings.ts';
import { createAgentWatch } from './agent.ts';
import { pulse } from './pulse.ts';
import { createRunawayWatch } from './runaway/index.ts';

/** The built-in set. */
export function createFleetDetectors({
  detectors,
  timeZone,
}: CoreSettings): Operator<Fact | Control, unknown, Signal>[] {
  const { default: fleet, builtIn } = detectors;
  if (!fleet.enabled) return [];
  return [pulse, createAgentWatch(fleet, builtIn, timeZone), createRunawayWatch(fleet, builtIn)];
}

import type { Operator } from '../engine/operator.ts';
import type { Control } from '../records/commands.ts';
import type { Fact } from '../records/facts.ts';
import type { Signal } from '../records/signals.ts';
import type { CoreSettings } from '../settings.ts';
import { createFleetDetectors } from './fleet/index.ts';
import { createItemRule } from './grains/items.ts';
import { createRetryRule } from './grains/retries.ts';
import { createWindowRule } from './grains/windows.ts';
import { compileRule, type Rule } from './rule.ts';

type Detecting = Operator<Fact | Control, unknown, Signal>;

function operatorOf(rule: Rule, settings: CoreSettings): Detecting {
  if (rule.grain === 'window') return createWindowRule(rule, settings);
  if (rule.settings.metric === 'retry_cost_ratio') return createRetryRule(rule, settings);
  return createItemRule(rule, settings);
}

/** The built-in set, and one operator for each rule of the user's own. */
export function createDetectors(settings: CoreSettings): Detecting[] {
  const { default: builtIn, own } = settings.detectors;
  return [
    ...(builtIn.enabled ? createFleetDetectors(settings) : []),
    ...Object.entries(own)
      .filter(([, { enabled }]) => enabled)
      .map(([id, rule]) => operatorOf(compileRule(id, rule, settings), settings)),
  ];
}

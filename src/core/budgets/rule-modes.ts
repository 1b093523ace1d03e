import type { Mode } from '../records/events.ts';
import type { CoreSettings } from '../settings.ts';

export const budgetRule = (name: string): string => `burn_rate/${name}`;
export const breakerRule = (name: string): string => `breaker/${name}`;

function enabledDetectors({ detectors }: CoreSettings): [string, { enabled: boolean; mode: Mode }][] {
  const sets = detectors as { own?: object; builtIn?: object };
  return Object.entries({ ...sets.builtIn, ...sets.own });
}

/** Every rule that is on, with its mode. A budget has none here, since it repeats its own signals after a reload. */
export function ruleModes(settings: CoreSettings): Map<string, Mode | undefined> {
  const modes = new Map<string, Mode | undefined>(
    enabledDetectors(settings).map(([id, { mode }]) => [id, mode]),
  );
  for (const [name, { enabled }] of Object.entries(settings.budgets))
    if (enabled) modes.set(budgetRule(name), undefined);
  for (const [name, { enabled, mode }] of Object.entries(settings.breakers))
    if (enabled) modes.set(breakerRule(name), mode);
  return modes;
}

/** Whether any rule in shadow mode might ask for a stop. */
export function castsShadows(settings: CoreSettings): boolean {
  return Object.keys(settings.budgets).length > 0 || enabledDetectors(settings).length > 0;
}

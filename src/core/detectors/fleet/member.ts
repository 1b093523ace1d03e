import type { Scope } from '../../records/dimensions.ts';
import type { Cleared, Firing } from '../../records/signals.ts';
import { compileWhere } from '../../where.ts';
import type { FleetMembers, FleetSettings, MemberId, MemberSettings } from './settings.ts';

/** One enabled member of the built-in set. */
export interface Member<Settings extends MemberSettings> {
  id: MemberId;
  settings: Settings;
  watches(scope: Scope): boolean;
  /** Completes a signal with what the configuration says. */
  fire(signal: Omit<Firing, 'kind' | 'rule' | 'action' | 'mode' | 'labels' | 'cooldown'>): Firing;
}

export function memberOf<Id extends MemberId>(
  id: Id,
  members: FleetMembers,
  fleet: FleetSettings,
): Member<FleetMembers[Id]> | undefined {
  const settings = members[id];
  if (!settings.enabled) return undefined;
  const { action, mode, cooldown } = settings;
  const labels = { ...fleet.labels, ...settings.labels };
  return {
    id,
    settings,
    watches: compileWhere(settings.where),
    fire: (signal) => ({
      ...signal,
      kind: 'firing',
      rule: id,
      severity: settings.severity ?? signal.severity,
      // Good news stops nobody.
      action: signal.severity === 'info' ? 'none' : action,
      mode,
      labels,
      cooldown,
    }),
  };
}

export function clearing(
  rule: string,
  source: Pick<Cleared, 'series' | 'about' | 'scope'>,
  reason: Cleared['reason'],
): Cleared {
  return { kind: 'cleared', rule, series: source.series, about: source.about, scope: source.scope, reason };
}

/** "invoice-agent", or "invoice-agent in staging". */
export function nameOf({ agent, service, environment }: Scope): string {
  const name = agent ?? service ?? 'an unnamed agent';
  return environment === undefined || /^prod(uction)?$/i.test(environment)
    ? name
    : `${name} in ${environment}`;
}

// Pieces of text that several exporters show. Each caller escapes them for its own medium.
import type { Scope } from '../core/records/dimensions.ts';
import type { AnomalyEvent } from '../core/records/events.ts';

export type Phase = 'opened' | 'updated' | 'resolved';

export function phaseOf({ type }: AnomalyEvent): Phase {
  return type.slice(type.lastIndexOf('.') + 1) as Phase;
}

export function describeScope(scope: Scope): string {
  return Object.entries(scope)
    .map(([name, value]) => `${name}=${value}`)
    .join(' ');
}

/** Empty when the anomaly asks for no action. */
export function describeAction({ action, mode }: AnomalyEvent['data']): string {
  if (action === 'none') return '';
  return mode === 'enforce' ? `${action} (enforced)` : `${action} (shadow mode: nothing was stopped)`;
}

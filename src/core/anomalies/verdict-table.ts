// The guard imports this file, so it imports no schema or other heavy part.
import { type Dimensions, keyOf, type Scope } from '../records/dimensions.ts';
import type { Action, VerdictEvent } from '../records/events.ts';

export type ScopedVerdict = VerdictEvent['data'];

export type Verdict = Omit<ScopedVerdict, 'scope'>;

export const STRENGTH: Readonly<Record<Action, number>> = { none: 0, stop_spawning: 1, kill: 2 };

/** Any number of pauses can share a scope, and each caller is sent the reasons. */
const MAX_REASONS = 20;

/** The strongest action, with the reasons of those who ask for it. */
export function strongest(verdicts: readonly Verdict[]): Verdict {
  let action: Action = 'none';
  for (const verdict of verdicts) if (STRENGTH[verdict.action] > STRENGTH[action]) action = verdict.action;
  const winners = verdicts.filter((verdict) => verdict.action === action);
  const reasons = [...new Set(winners.flatMap((verdict) => verdict.reasons))].sort().slice(0, MAX_REASONS);
  return winners.length > 0 && winners.every(({ trial }) => trial)
    ? { action, reasons, trial: true }
    : { action, reasons };
}

/** The verdicts in force. A look-up costs one probe for each set of key names, however many verdicts there are. */
export class VerdictTable {
  readonly #shapes = new Map<string, { names: string[]; verdicts: Map<string, ScopedVerdict> }>();

  constructor(verdicts: Iterable<ScopedVerdict> = []) {
    for (const verdict of verdicts) this.apply(verdict);
  }

  /** Takes the `data` of a `burnline.verdict.changed` event. Applying it twice changes nothing more. */
  apply(verdict: ScopedVerdict): void {
    const names = namesOf(verdict.scope);
    const id = JSON.stringify(names);
    const shape = this.#shapes.get(id) ?? { names, verdicts: new Map<string, ScopedVerdict>() };
    if (verdict.action === 'none') shape.verdicts.delete(keyOf(verdict.scope, names));
    else shape.verdicts.set(keyOf(verdict.scope, names), verdict);
    if (shape.verdicts.size === 0) this.#shapes.delete(id);
    else this.#shapes.set(id, shape);
  }

  /** The strongest verdict whose own keys all match. `given` holds dimensions, `task_id` and `trace_id`. */
  lookup(given: Dimensions): Verdict {
    // Tasks that name no run are one run if they share a task id.
    const asked = given.run === undefined && given.task_id ? { ...given, run: given.task_id } : given;
    const matches: Verdict[] = [];
    for (const { names, verdicts } of this.#shapes.values()) {
      const verdict = verdicts.get(keyOf(asked, names));
      if (verdict) matches.push((asked.environment !== undefined && verdict.with_environment) || verdict);
    }
    return strongest(matches);
  }

  /** How many tasks are stopped by their trace, because no span of theirs has given a task id yet. */
  get stoppedTraces(): number {
    return this.#shapes.get(JSON.stringify(['trace_id']))?.verdicts.size ?? 0;
  }

  list(): ScopedVerdict[] {
    return [...this.#shapes.values()].flatMap(({ verdicts }) => [...verdicts.values()]);
  }
}

export function namesOf(scope: Scope): string[] {
  return Object.keys(scope).sort();
}

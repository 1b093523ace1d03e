import type { Table } from '../engine/store.ts';
import { type Scope, scopeKey } from '../records/dimensions.ts';
import type { Action, Mode } from '../records/events.ts';
import type { Nanos } from '../records/money.ts';
import { STOPS } from '../stored/anomalies.ts';
import type { ShadowVerdicts } from './shadows.ts';
import type { Evaluation } from './evaluation.ts';
import { STRENGTH, strongest } from './verdict-table.ts';
import type { Verdicts } from './verdicts.ts';

/** The action that one signal asks for, and the scopes that it stops. */
export interface Stop {
  signal: { rule: string; subject: string; isBudget: boolean };
  scopes: readonly Scope[];
  /** It is for a key with no environment, so work that names one goes on. */
  lacksEnvironment?: true | undefined;
  action: Action;
  mode: Mode;
  reason: string;
  breaker?: 'open' | 'trial' | undefined;
  /** Stream time, as for the signal that it goes with. */
  until: number;
  /** What the task had cost by then, for a stop on one task. */
  spent: Nanos | undefined;
  /** When that task passed its limit, by the times of its own spans. */
  onset?: number | undefined;
  /** A person has resumed the scope. The stop stays lifted until its signal clears or asks for a stronger action. */
  lifted: boolean;
}

/**
 * The stops, by `signalKey`. Under `enforce` they become verdicts, and otherwise shadow verdicts. Silences and
 * cooldowns do not affect them.
 */
export class Stops {
  readonly #evaluation: Evaluation;
  readonly #verdicts: Verdicts;
  readonly #shadows: ShadowVerdicts;
  readonly #stops: Table<Stop>;

  constructor(evaluation: Evaluation, verdicts: Verdicts, shadows: ShadowVerdicts) {
    this.#evaluation = evaluation;
    this.#verdicts = verdicts;
    this.#shadows = shadows;
    this.#stops = evaluation.store.table(STOPS);
  }

  get(stopKey: string): Stop | undefined {
    return this.#stops.get(stopKey);
  }

  *[Symbol.iterator](): Generator<[string, Stop]> {
    for (const stopKey of this.#evaluation.store.keys(STOPS)) {
      const stop = this.#stops.get(stopKey);
      if (stop) yield [stopKey, stop];
    }
  }

  /**
   * Updates a stop from its signal. Of dated reasons the first is kept, so that clients get no new verdict for each new
   * figure.
   */
  renew(stopKey: string, stop: Stop, isDated: boolean): void {
    const earlier = this.#stops.get(stopKey);
    if (!earlier || STRENGTH[stop.action] > STRENGTH[earlier.action]) return this.set(stopKey, stop);
    const { reason, spent } = stop.action === earlier.action && isDated ? earlier : stop;
    this.set(stopKey, { ...stop, reason, spent, lifted: earlier.lifted });
  }

  set(stopKey: string, stop: Stop): void {
    if (stop.action === 'none') return this.release(stopKey);
    const earlier = this.#stops.get(stopKey);
    const kept = stop.lifted || stop.mode !== earlier?.mode ? [] : stop.scopes.map(scopeKey);
    if (earlier) this.#withdraw(stopKey, earlier, new Set(kept));
    for (const scope of stop.lifted ? [] : stop.scopes) {
      if (stop.mode === 'enforce')
        this.#verdicts.demand(stopKey, scope, {
          action: stop.action,
          reasons: [stop.reason],
          ...(stop.lacksEnvironment && { with_environment: strongest([]) }),
          ...(stop.breaker === 'trial' && { trial: true }),
        });
      else
        this.#shadows.begin(
          scope,
          {
            holder: stopKey,
            ...stop.signal,
            action: stop.action,
            spent: stop.spent,
            lacksEnvironment: stop.lacksEnvironment,
          },
          stop.onset,
        );
    }
    this.#stops.put(stopKey, stop);
    this.#evaluation.setTimer('hold', stopKey, stop.until);
  }

  release(stopKey: string): void {
    const stop = this.#stops.get(stopKey);
    if (!stop) return;
    this.#withdraw(stopKey, stop, new Set());
    this.#stops.delete(stopKey);
    this.#evaluation.setTimer('hold', stopKey, Infinity);
  }

  #withdraw(stopKey: string, stop: Stop, kept: ReadonlySet<string>): void {
    for (const scope of stop.lifted ? [] : stop.scopes) {
      if (kept.has(scopeKey(scope))) continue;
      if (stop.mode === 'enforce') this.#verdicts.demand(stopKey, scope, undefined);
      else this.#shadows.end(scope, stopKey);
    }
  }
}

import type { Table } from '../engine/store.ts';
import { type Scope, scopeKey } from '../records/dimensions.ts';
import type { Action, Mode } from '../records/events.ts';
import type { Nanos } from '../records/money.ts';
import { Roster } from './roster.ts';
import type { Shadows } from './shadows.ts';
import type { Turn } from './turn.ts';
import { STRENGTH } from './verdict-table.ts';
import type { Verdicts } from './verdicts.ts';

/** One signal's, or one person's, demand that something stop. */
export interface Hold {
  /** Absent for a pause. */
  signal: { rule: string; subject: string; isBudget: boolean } | undefined;
  scopes: readonly Scope[];
  action: Action;
  mode: Mode;
  reason: string;
  breaker?: 'open' | 'trial' | undefined;
  until: number;
  /** What the task had cost by then, for a hold on one task. */
  spent: Nanos | undefined;
  /** A person resumed. It stays so until the signal clears or asks for more. */
  lifted: boolean;
}

/** Holds become verdicts under `enforce`, and otherwise shadows. They do not depend on whether anyone is told. */
export class Holds {
  readonly #turn: Turn;
  readonly #verdicts: Verdicts;
  readonly #shadows: Shadows;
  readonly #holds: Table<Hold>;
  readonly #roster: Roster;

  constructor(turn: Turn, verdicts: Verdicts, shadows: Shadows) {
    this.#turn = turn;
    this.#verdicts = verdicts;
    this.#shadows = shadows;
    this.#holds = turn.store.table('holds');
    this.#roster = new Roster(turn.store, 'holds.roster');
  }

  get isEmpty(): boolean {
    return this.#roster.isEmpty;
  }

  get(holder: string): Hold | undefined {
    return this.#holds.get(holder);
  }

  *[Symbol.iterator](): Generator<[string, Hold]> {
    for (const holder of this.#roster.keys()) {
      const hold = this.#holds.get(holder);
      if (hold) yield [holder, hold];
    }
  }

  /** Takes a signal's latest demand. The first reason is kept, so that clients hear of changes and not of figures. */
  renew(holder: string, hold: Hold): void {
    const earlier = this.#holds.get(holder);
    if (!earlier || STRENGTH[hold.action] > STRENGTH[earlier.action]) return this.set(holder, hold);
    const { reason, spent } =
      hold.action === earlier.action && hold.breaker === earlier.breaker ? earlier : hold;
    this.set(holder, { ...hold, reason, spent, lifted: earlier.lifted });
  }

  set(holder: string, hold: Hold): void {
    if (hold.action === 'none') return this.release(holder);
    const earlier = this.#holds.get(holder);
    const kept = hold.lifted || hold.mode !== earlier?.mode ? [] : hold.scopes.map(scopeKey);
    if (earlier) this.#withdraw(holder, earlier, new Set(kept));
    for (const scope of hold.lifted ? [] : hold.scopes) {
      if (hold.mode === 'enforce')
        this.#verdicts.demand(holder, scope, {
          action: hold.action,
          reasons: [hold.reason],
          ...(hold.breaker === 'trial' && { trial: true }),
        });
      else if (hold.signal)
        this.#shadows.begin(scope, { holder, ...hold.signal, action: hold.action, spent: hold.spent });
    }
    this.#holds.put(holder, hold);
    this.#roster.add(holder);
    this.#turn.setAlarm('hold', holder, hold.until);
  }

  release(holder: string): void {
    const hold = this.#holds.get(holder);
    if (!hold) return;
    this.#withdraw(holder, hold, new Set());
    this.#holds.delete(holder);
    this.#roster.remove(holder);
    this.#turn.setAlarm('hold', holder, Infinity);
  }

  #withdraw(holder: string, hold: Hold, kept: ReadonlySet<string>): void {
    for (const scope of hold.lifted ? [] : hold.scopes) {
      if (kept.has(scopeKey(scope))) continue;
      if (hold.mode === 'enforce') this.#verdicts.demand(holder, scope, undefined);
      else this.#shadows.end(scope, holder);
    }
  }
}

import type { Table } from '../engine/store.ts';
import { covers, type Scope, scopeKey } from '../records/dimensions.ts';
import { refersTo } from './subject.ts';
import type { Turn } from './turn.ts';

const MAX_SILENCES = 1000;

interface Silence {
  scope: Scope;
  until: number;
}

export class Silences {
  readonly #turn: Turn;
  readonly #table: Table<Silence[]>;

  constructor(turn: Turn) {
    this.#turn = turn;
    this.#table = turn.store.table('silences');
  }

  cover(scope: Scope): boolean {
    return this.#current().some((silence) => covers(silence.scope, scope));
  }

  /** Replaces an earlier silence of the same scope. Says whether there was room. */
  add(scope: Scope, duration: number): boolean {
    const others = this.#current().filter((silence) => scopeKey(silence.scope) !== scopeKey(scope));
    if (others.length >= MAX_SILENCES) return false;
    this.#save([...others, { scope, until: this.#turn.now + duration }]);
    return true;
  }

  remove(scope: Scope): void {
    this.#save(this.#current().filter((silence) => !refersTo(scope, silence.scope)));
  }

  prune(): void {
    this.#save(this.#current());
  }

  #current(): Silence[] {
    return this.#table.get('')?.filter(({ until }) => until > this.#turn.now) ?? [];
  }

  #save(silences: Silence[]): void {
    this.#table.put('', silences);
    this.#turn.setAlarm('silences', '', Math.min(...silences.map(({ until }) => until)));
  }
}

import { EVERY_SHARD } from '../engine/operator.ts';
import type { Store, Table } from '../engine/store.ts';

interface Links {
  before: string;
  after: string;
}

const ENDS = '';
/** The rows belong to the shard as a whole, not to the keys that they name. */
const ROW = `${EVERY_SHARD}\u001e`;

/**
 * A set of keys that can be walked, which a table cannot. It is a ring of small values, so that a change
 * costs the same with a million keys as with ten. No key is empty.
 */
export class Roster {
  readonly #links: Table<Links>;

  constructor(store: Store, name: string) {
    this.#links = store.table(name);
  }

  get isEmpty(): boolean {
    return this.#linksOf(ENDS).after === ENDS;
  }

  has(key: string): boolean {
    return this.#links.get(ROW + key) !== undefined;
  }

  add(key: string): void {
    if (this.has(key)) return;
    this.#join(this.#linksOf(ENDS).before, key);
    this.#join(key, ENDS);
  }

  remove(key: string): void {
    const links = this.#links.get(ROW + key);
    if (!links) return;
    this.#join(links.before, links.after);
    this.#links.delete(ROW + key);
  }

  /** A copy in order of text, so keys may come and go while it is walked. */
  keys(): string[] {
    const keys: string[] = [];
    for (let key = this.#linksOf(ENDS).after; key !== ENDS; key = this.#linksOf(key).after) keys.push(key);
    return keys.sort();
  }

  #linksOf(key: string): Links {
    return this.#links.get(ROW + key) ?? { before: ENDS, after: ENDS };
  }

  #join(before: string, after: string): void {
    this.#links.put(ROW + before, { ...this.#linksOf(before), after });
    this.#links.put(ROW + after, { ...this.#linksOf(after), before });
  }
}

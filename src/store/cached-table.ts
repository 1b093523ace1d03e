import type { Table } from '../core/engine/store.ts';

/** Past this many keys in use, the older generation goes at the next save. */
const GENERATION_KEYS = 100_000;

export interface Rows {
  read(key: string): unknown;
  /** `undefined` deletes the row. */
  write(key: string, value: unknown): void;
}

/** Reading bytes again, or finding again that a key is absent, costs less than remembering it. */
const isWorthKeeping = (value: unknown): boolean => value !== undefined && !(value instanceof Uint8Array);

/** A table whose keys in use are in memory, in two generations. The rest stay on disk. */
export class CachedTable implements Table<unknown> {
  readonly #rows: Rows;
  /** `undefined` stands for a key that was deleted since the last save. */
  #recent = new Map<string, unknown>();
  #older = new Map<string, unknown>();
  readonly #changed = new Set<string>();

  constructor(rows: Rows) {
    this.#rows = rows;
  }

  get(key: string): unknown {
    const recent = this.#recent.get(key);
    if (recent !== undefined || this.#recent.has(key)) return recent;
    const value = this.#older.get(key) ?? this.#rows.read(key);
    if (isWorthKeeping(value)) this.#recent.set(key, value);
    return value;
  }

  put(key: string, value: unknown): void {
    this.#recent.set(key, value);
    this.#changed.add(key);
  }

  delete(key: string): void {
    this.put(key, undefined);
  }

  /** Writes the changes. With `age`, keys that went unused since the last ageing leave memory. */
  save(age: boolean): void {
    for (const key of this.#changed) {
      const value = this.#recent.get(key);
      this.#rows.write(key, value);
      if (isWorthKeeping(value)) continue;
      this.#recent.delete(key);
      this.#older.delete(key);
    }
    this.#changed.clear();
    if (!age && this.#recent.size < GENERATION_KEYS) return;
    this.#older = this.#recent;
    this.#recent = new Map();
  }
}

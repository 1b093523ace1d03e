import type { Clock, Store, Table, Timer } from '../../core/engine/store.ts';
import { decode, encode } from '../../core/records/codec.ts';

/** How often a host ages its caches. It is longer than the minute between two judgements, so a series in use stays. */
export const CACHE_GENERATION = 90_000;
/** Past this many keys in use, the older generation goes at the next save. */
const GENERATION_KEYS = 100_000;
/** So many bytes are written at once, and not kept until the save. */
const LARGE_VALUE = 4096;

/** A store that keeps its state on disk. */
export interface DiskStore extends Store {
  /** All the stream timers of one operator. */
  timersOf(operator: string): Timer[];
  /** Writes the changes, and frees the memory of all that is cached. */
  evict(): void;
  /** Goes through every stored value, in bounded memory. `revise` gives the same bytes, new ones, or none to delete it. */
  rewrite(revise: Revise): void;
  /** Every timer of a clock, in bounded memory. */
  timers(clock: Clock): Iterable<Timer>;
}

export type Revise = (table: string, key: string, bytes: Uint8Array) => Uint8Array | undefined;

export interface Rows {
  keys(table: string): string[];
  read(table: string, key: string): Uint8Array | undefined;
  /** `undefined` deletes the row. */
  write(table: string, key: string, bytes: Uint8Array | undefined): void;
}

type Pack = (value: never) => Uint8Array;

/** The tables of a store on disk. */
export class CachedTables {
  readonly #rows: Rows;
  readonly #tables = new Map<string, CachedTable>();

  constructor(rows: Rows) {
    this.#rows = rows;
  }

  get<Value>(name: string, pack?: Pack): Table<Value> {
    let table = this.#tables.get(name);
    // A migration may read a table in another form than the code that follows it.
    if (!table || table.isPacked !== Boolean(pack)) {
      table?.save(false);
      this.#tables.set(name, (table = new CachedTable(this.#rows, name, pack)));
    }
    return table as Table<unknown> as Table<Value>;
  }

  keys(name: string): string[] {
    this.#tables.get(name)?.save(false);
    return this.#rows.keys(name).sort();
  }

  /** Writes the changes. With `age`, keys that went unused since the last ageing leave memory. */
  save(age: boolean): void {
    for (const table of this.#tables.values()) table.save(age);
  }

  evict(): void {
    // One ageing for each generation.
    this.save(true);
    this.save(true);
  }
}

/** A table whose keys in use are in memory, in two generations. The rest stay on disk. */
class CachedTable implements Table<unknown> {
  readonly #rows: Rows;
  readonly #name: string;
  readonly #pack: Pack | undefined;
  /** `undefined` stands for a key that was deleted since the last save. */
  #recent = new Map<string, unknown>();
  #older = new Map<string, unknown>();
  readonly #changed = new Set<string>();

  constructor(rows: Rows, name: string, pack: Pack | undefined) {
    this.#rows = rows;
    this.#name = name;
    this.#pack = pack;
  }

  get isPacked(): boolean {
    return this.#pack !== undefined;
  }

  get(key: string): unknown {
    const recent = this.#recent.get(key);
    if (recent !== undefined || this.#recent.has(key)) return recent;
    if (this.#pack) return this.#rows.read(this.#name, key);
    const value = this.#older.get(key) ?? this.#read(key);
    // Finding again that a key is absent costs less than remembering it.
    if (value !== undefined) this.#recent.set(key, value);
    return value;
  }

  put(key: string, value: unknown): void {
    if (this.#pack && value instanceof Uint8Array && value.length >= LARGE_VALUE) {
      this.#recent.delete(key);
      return this.#rows.write(this.#name, key, value);
    }
    this.#recent.set(key, value);
    if (!this.#pack) this.#changed.add(key);
  }

  delete(key: string): void {
    this.put(key, undefined);
  }

  save(age: boolean): void {
    if (this.#pack) return this.#savePacked(this.#pack);
    for (const key of this.#changed) {
      const value = this.#recent.get(key);
      this.#rows.write(this.#name, key, value === undefined ? undefined : encode(value));
      if (value !== undefined) continue;
      this.#recent.delete(key);
      this.#older.delete(key);
    }
    this.#changed.clear();
    if (!age && this.#recent.size < GENERATION_KEYS) return;
    this.#older = this.#recent;
    this.#recent = new Map();
  }

  #savePacked(pack: Pack): void {
    for (const [key, value] of this.#recent) {
      const isReady = value === undefined || value instanceof Uint8Array;
      this.#rows.write(this.#name, key, isReady ? value : pack(value as never));
    }
    this.#recent = new Map();
  }

  #read(key: string): unknown {
    const bytes = this.#rows.read(this.#name, key);
    return bytes && decode(bytes);
  }
}

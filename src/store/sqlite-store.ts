import type { Database } from 'better-sqlite3';
import type { Store, Table, Timer } from '../core/engine/store.ts';
import { CachedTables } from './cached-table.ts';
import { StateRows } from './state-rows.ts';
import { StoredTimers } from './stored-timers.ts';

/** One stage's state. It may write at any time, so use it inside a transaction and `save` before the commit. */
export class SqliteStore implements Store {
  readonly #rows: StateRows;
  readonly #tables = new CachedTables({
    read: (name, key) => this.#rows.read(name, key),
    write: (name, key, bytes) =>
      this.#rows.write(name, key, { value: bytes ?? null, due: this.#timers.handOver(name, key) }),
  });
  readonly #timers: StoredTimers;

  constructor(database: Database, stage: string) {
    this.#rows = new StateRows(database, stage);
    this.#timers = new StoredTimers(this.#rows);
  }

  table<Value>(name: string): Table<Value> {
    return this.#tables.get(name);
  }

  packedTable<Value>(name: string, pack: (value: Value) => Uint8Array): Table<Value | Uint8Array> {
    return this.#tables.get(name, pack);
  }

  setTimer(operator: string, key: string, at: number | undefined): void {
    this.#timers.set(operator, key, at);
  }

  takeTimer(time: number): Timer | undefined {
    return this.#timers.take(time);
  }

  /** With `age`, keys that went unused since the last ageing leave memory. */
  save(age = false): void {
    this.#tables.save(age);
    this.#timers.save();
  }
}

import type { Database } from 'better-sqlite3';
import type { Store, Table, Timer } from '../core/engine/store.ts';
import { CachedTable } from './cached-table.ts';
import { decode, encode } from '../core/records/codec.ts';
import { StateRows } from './state-rows.ts';
import { StoredTimers } from './stored-timers.ts';

/** One stage's state. It may write at any time, so use it inside a transaction and `save` before the commit. */
export class SqliteStore implements Store {
  readonly #rows: StateRows;
  readonly #tables = new Map<string, CachedTable>();
  readonly #timers: StoredTimers;

  constructor(database: Database, stage: string) {
    this.#rows = new StateRows(database, stage);
    this.#timers = new StoredTimers(this.#rows);
  }

  table<Value>(name: string): Table<Value> {
    let table = this.#tables.get(name);
    if (!table) {
      table = new CachedTable({
        read: (key) => {
          const bytes = this.#rows.read(name, key);
          return bytes && decode(bytes);
        },
        write: (key, value) =>
          this.#rows.write(name, key, {
            value: value === undefined ? null : encode(value),
            due: this.#timers.handOver(name, key),
          }),
      });
      this.#tables.set(name, table);
    }
    return table as Table<Value>;
  }

  setTimer(operator: string, key: string, at: number | undefined): void {
    this.#timers.set(operator, key, at);
  }

  takeTimer(time: number): Timer | undefined {
    return this.#timers.take(time);
  }

  /** With `age`, keys that went unused since the last ageing leave memory. */
  save(age = false): void {
    for (const table of this.#tables.values()) table.save(age);
    this.#timers.save();
  }
}

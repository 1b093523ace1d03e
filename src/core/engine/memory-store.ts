import type { Store, Table, Timer } from './store.ts';
import { TimerQueue } from './timers.ts';

export class MemoryStore implements Store {
  readonly #tables = new Map<string, Table<unknown>>();
  readonly #timers = new TimerQueue();

  table<Value>(name: string): Table<Value> {
    let table = this.#tables.get(name);
    if (!table) {
      const values = new Map<string, unknown>();
      table = {
        get: (key) => values.get(key),
        put: (key, value) => void values.set(key, value),
        delete: (key) => void values.delete(key),
      };
      this.#tables.set(name, table);
    }
    return table as Table<Value>;
  }

  packedTable<Value>(name: string): Table<Value | Uint8Array> {
    return this.table(name);
  }

  setTimer(operator: string, key: string, at: number | undefined): void {
    this.#timers.set(operator, key, at);
  }

  takeTimer(time: number): Timer | undefined {
    return this.#timers.take(time);
  }
}

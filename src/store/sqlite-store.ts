import type { Database, Statement } from 'better-sqlite3';
import type { Store, Table, Timer } from '../core/engine/store.ts';
import { CachedTable } from './cached-table.ts';
import { decode, encode } from './codec.ts';
import { StoredTimers } from './stored-timers.ts';

/** One stage's state. It may write at any time, so use it inside a transaction and `save` before the commit. */
export class SqliteStore implements Store {
  readonly #stage: string;
  readonly #tables = new Map<string, CachedTable>();
  readonly #timers: StoredTimers;
  readonly #select: Statement<[string, string, string], Buffer>;
  readonly #upsert: Statement<[string, string, string, Buffer]>;
  readonly #delete: Statement<[string, string, string]>;

  constructor(database: Database, stage: string) {
    database.exec(`
      create table if not exists state (
        stage text not null, name text not null, key text not null, value blob not null, unique (stage, name, key)
      )`);
    this.#stage = stage;
    this.#timers = new StoredTimers(database, stage);
    this.#select = database
      .prepare<[string, string, string], Buffer>(
        'select value from state where stage = ? and name = ? and key = ?',
      )
      .pluck();
    this.#upsert = database.prepare(
      'insert into state values (?, ?, ?, ?) on conflict do update set value = excluded.value',
    );
    this.#delete = database.prepare('delete from state where stage = ? and name = ? and key = ?');
  }

  table<Value>(name: string): Table<Value> {
    let table = this.#tables.get(name);
    if (!table) {
      table = new CachedTable({
        read: (key) => {
          const bytes = this.#select.get(this.#stage, name, key);
          return bytes && decode(bytes);
        },
        write: (key, value) => {
          if (value === undefined) this.#delete.run(this.#stage, name, key);
          else this.#upsert.run(this.#stage, name, key, encode(value));
        },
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

/** All that one stage has saved, for carrying it to another host. */
export function readStage(
  database: Database,
  stage: string,
): { values(): Iterable<{ name: string; key: string; value: Buffer }>; timers(): Iterable<Timer> } {
  return {
    values: () =>
      database
        .prepare<[string], { name: string; key: string; value: Buffer }>(
          'select name, key, value from state where stage = ?',
        )
        .iterate(stage),
    timers: () =>
      database
        .prepare<[string], Timer>('select operator, key, at from timers where stage = ?')
        .iterate(stage),
  };
}

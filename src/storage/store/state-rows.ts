import type { Database, Statement } from 'better-sqlite3';
import type { Timer } from '../../core/engine/store.ts';

const TABLES = `
  create table if not exists shelves (id integer primary key, stage text not null, name text not null, unique (stage, name));
  create table if not exists state (shelf integer not null, key text not null, due real, value blob, unique (shelf, key));
  create index if not exists state_by_due on state (shelf, due) where due is not null`;

const PAGE = 200;
const ROW = 'shelf = ? and key = ?';
const UPSERT = 'insert into state values (?, ?, ?, ?) on conflict do update set';

interface Row {
  key: string;
  due: number | null;
  value: Buffer | null;
}

/** What to store in one row. `null` removes a part, and `undefined` leaves it as it is. */
export interface RowChange {
  value?: Uint8Array | null | undefined;
  due?: number | null | undefined;
}

export type OnRow = (name: string, key: string, change: RowChange) => void;

/**
 * One stage's values and timers on disk. A namespace, which the SQL calls a shelf, is a table or an operator. Where
 * the two have one name, a key's value and timer share a row, and cost one write.
 */
export class StateRows {
  readonly #database: Database;
  readonly #stage: string;
  readonly #onRow: OnRow | undefined;
  readonly #namespaces: Map<string, number>;
  readonly #sql: Record<
    'value' | 'due' | 'both' | 'delete' | 'deleteIfEmpty' | 'read' | 'first' | 'keys',
    Statement
  >;

  constructor(database: Database, stage: string, onRow?: OnRow) {
    database.exec(TABLES);
    this.#onRow = onRow;
    this.#database = database;
    this.#stage = stage;
    const namespaces = database.prepare<[string], [string, number]>(
      'select name, id from shelves where stage = ?',
    );
    this.#namespaces = new Map(namespaces.raw().all(stage));
    this.#sql = {
      value: database.prepare(`${UPSERT} value = excluded.value`),
      due: database.prepare(`${UPSERT} due = excluded.due`),
      both: database.prepare(`${UPSERT} value = excluded.value, due = excluded.due`),
      delete: database.prepare(`delete from state where ${ROW}`),
      deleteIfEmpty: database.prepare(`delete from state where ${ROW} and value is null and due is null`),
      read: database.prepare(`select value from state where ${ROW}`).pluck(),
      first: database
        .prepare(
          `select min((select min(due) from state where shelf = shelves.id and due > ?)) from shelves where stage = ?`,
        )
        .pluck(),
      keys: database.prepare(
        `select name as operator, key, due as at from shelves cross join state on shelf = id and due = ? where stage = ?`,
      ),
    };
  }

  read(name: string, key: string): Buffer | undefined {
    const id = this.#namespaces.get(name);
    return id === undefined ? undefined : ((this.#sql.read.get(id, key) as Buffer | null) ?? undefined);
  }

  write(name: string, key: string, { value, due }: RowChange): void {
    const id = this.#namespaces.get(name) ?? this.#addNamespace(name);
    this.#onRow?.(name, key, { value, due });
    if (value === null && due === null) return void this.#sql.delete.run(id, key);
    const parts = value === undefined ? 'due' : due === undefined ? 'value' : 'both';
    this.#sql[parts].run(id, key, due ?? null, value ?? null);
    if ((value ?? due ?? null) === null) this.#sql.deleteIfEmpty.run(id, key);
  }

  /** The first time at which any timer is due, after `time`. */
  firstDueAfter(time: number): number {
    return (this.#sql.first.get(time, this.#stage) as number | null) ?? Infinity;
  }

  dueAt(time: number): Timer[] {
    return this.#sql.keys.all(time, this.#stage) as Timer[];
  }

  keysOf(name: string): string[] {
    const select = 'select key from state where shelf = ? and value is not null';
    return this.#database
      .prepare<[number], string>(select)
      .pluck()
      .all(this.#namespaces.get(name) ?? 0);
  }

  /** Every row of the stage. The caller may write meanwhile. */
  *all(): Generator<Row & { name: string }> {
    const select = this.#database.prepare<[number, string], Row & { name: string; place: number }>(`
      select state.rowid as place, name, key, due, value from state cross join shelves on id = shelf
      where state.rowid > ? and stage = ? order by state.rowid limit ${PAGE}`);
    for (
      let rows = select.all(0, this.#stage);
      rows.length > 0;
      rows = select.all(rows.at(-1)?.place ?? 0, this.#stage)
    )
      yield* rows;
  }

  timersOf(operator: string): Timer[] {
    const select = 'select ? as operator, key, due as at from state where shelf = ? and due is not null';
    return this.#database
      .prepare<[string, number], Timer>(select)
      .all(operator, this.#namespaces.get(operator) ?? 0);
  }

  /** Deletes some rows of a namespace, and gives them. */
  takeRows(name: string, limit: number): Row[] {
    const rows = this.#database
      .prepare<[number, number], Row>('delete from state where shelf = ? returning key, due, value limit ?')
      .all(this.#namespaces.get(name) ?? 0, limit);
    for (const { key } of rows) this.#onRow?.(name, key, { value: null, due: null });
    return rows;
  }

  #addNamespace(name: string): number {
    const insert = this.#database.prepare('insert into shelves (stage, name) values (?, ?)');
    const id = Number(insert.run(this.#stage, name).lastInsertRowid);
    this.#namespaces.set(name, id);
    return id;
  }
}

/** Reads single values as the last commit left them, on a connection of its own. */
export function openSavedRows(
  database: Database,
  stage: string,
): (name: string, key: string) => Buffer | undefined {
  const select = database
    .prepare<[string, string, string], Buffer | null>(
      'select value from shelves cross join state on shelf = id where stage = ? and name = ? and key = ?',
    )
    .pluck();
  return (name, key) => select.get(stage, name, key) ?? undefined;
}

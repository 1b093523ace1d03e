// Segments on disk. One holds the values and timers of a few keys, and is only ever written or deleted whole.
import type { Database, Statement } from 'better-sqlite3';

// The bodies have their own table, so that a start reads only the hashes.
const TABLES = `
  create table if not exists segments (id integer primary key, due real, first_key text not null, hashes blob not null);
  create index if not exists segments_by_due on segments (due, first_key) where due is not null;
  create table if not exists segment_bodies (id integer primary key, directory text not null, body blob not null)`;

const MAX_ID = 2 ** 31 - 1;

export interface SegmentRow {
  key: string;
  hash: number;
  bytes: Uint8Array | undefined;
  due: number | undefined;
}

/** A segment, with the time and the key of its first timer. */
export interface DueSegment {
  id: number;
  due: number;
  key: string;
}

/** A segment's columns. A cluster's state topics hold them too. */
export type SavedSegment = [due: number | null, hashes: Uint8Array, directory: string, body: Uint8Array];

/** Without `saved`, the segment was deleted. */
export type OnSegment = (id: number, saved: SavedSegment | undefined) => void;

/** Of each row: its key, its timer, and the size of its value in the body. */
type Directory = [key: string, due: number | null, size: number | null][];

const hashesIn = (bytes: Buffer): Int32Array => new Int32Array(new Uint8Array(bytes).buffer);

export class SegmentRows {
  readonly #sql: Record<'add' | 'addBody' | 'delete' | 'deleteBody' | 'read' | 'next' | 'all', Statement>;
  readonly #onSegment: OnSegment | undefined;
  #lastId: number;

  constructor(database: Database, onSegment?: OnSegment) {
    database.exec(TABLES);
    this.#onSegment = onSegment;
    this.#lastId = (database.prepare('select max(id) from segments').pluck().get() as number | null) ?? 0;
    this.#sql = {
      add: database.prepare("insert or ignore into segments values (?, ?, ? ->> '$[0][0]', ?)"),
      addBody: database.prepare('insert into segment_bodies values (?, ?, ?)'),
      delete: database.prepare('delete from segments where id = ?'),
      deleteBody: database.prepare('delete from segment_bodies where id = ?'),
      read: database
        .prepare('select hashes, directory, body from segments join segment_bodies using (id) where id = ?')
        .raw(),
      next: database.prepare(
        `select id, due, first_key as key from segments where due is not null and (due, first_key, id) > (?, ?, ?)
         order by due, first_key, id limit 1`,
      ),
      all: database.prepare('select id, hashes from segments').raw(),
    };
  }

  /** `rows` are in the order of their timers. Gives the segment's id. */
  add(rows: readonly SegmentRow[]): number {
    const hashes = new Int32Array(rows.map(({ hash }) => hash));
    const directory: Directory = rows.map(({ key, due, bytes }) => [key, due ?? null, bytes?.length ?? null]);
    const body = Buffer.concat(rows.filter(({ bytes }) => bytes).map(({ bytes }) => bytes as Uint8Array));
    const saved: SavedSegment = [
      rows[0]?.due ?? null,
      Buffer.from(hashes.buffer),
      JSON.stringify(directory),
      body,
    ];
    // Ids must fit the index, so they start again, and pass over those in use.
    do this.#lastId = (this.#lastId % MAX_ID) + 1;
    while (!this.insert(this.#lastId, saved));
    this.#onSegment?.(this.#lastId, saved);
    return this.#lastId;
  }

  /** Says whether the id was free. */
  insert(id: number, [due, hashes, directory, body]: SavedSegment): boolean {
    if (this.#sql.add.run(id, due, directory, hashes).changes === 0) return false;
    this.#sql.addBody.run(id, directory, body);
    return true;
  }

  read(id: number): SegmentRow[] {
    const [packedHashes, directory, body] = this.#sql.read.get(id) as [Buffer, string, Buffer];
    const hashes = hashesIn(packedHashes);
    let at = 0;
    return (JSON.parse(directory) as Directory).map(([key, due, size], index) => ({
      key,
      hash: hashes[index] as number,
      bytes: size === null ? undefined : body.subarray(at, (at += size)),
      due: due ?? undefined,
    }));
  }

  delete(id: number): void {
    this.#sql.delete.run(id);
    this.#sql.deleteBody.run(id);
    this.#onSegment?.(id, undefined);
  }

  /** The segment whose first timer comes next; without `after`, the first of all. */
  nextDue(after: DueSegment = { id: 0, due: -Infinity, key: '' }): DueSegment | undefined {
    return this.#sql.next.get(after.due, after.key, after.id) as DueSegment | undefined;
  }

  *hashes(): Generator<[id: number, hashes: Int32Array]> {
    for (const [id, bytes] of this.#sql.all.iterate() as Iterable<[number, Buffer]>)
      yield [id, hashesIn(bytes)];
  }

  *rows(): Generator<SegmentRow> {
    for (const id of Array.from(this.hashes(), ([own]) => own)) yield* this.read(id);
  }
}

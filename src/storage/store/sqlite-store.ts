import type { Database } from 'better-sqlite3';
import { type Clock, nameOf, type Table, type Timer } from '../../core/engine/store.ts';
import { compareTimers } from '../../core/engine/timers.ts';
import type { StoredTable } from '../../core/stored/table.ts';
import { TRACES } from '../../core/tasks/trace-log.ts';
import { CachedTables, type DiskStore, type Revise } from './cached-table.ts';
import { SegmentedTable } from './segmented-table.ts';
import type { OnSegment } from './segment-rows.ts';
import { type OnRow, StateRows } from './state-rows.ts';
import { openTimers, type StoredTimers } from './stored-timers.ts';

/** The table and operator with a key for every trace. All other state is a row for each key. */
export const SEGMENTED = { stage: 'tasks', name: TRACES };
const ROWS_PER_MOVE = 5000;

/** Is told of every write, so that it can keep a copy elsewhere. */
export interface Replica {
  onRow: OnRow;
  onWallRow: OnRow;
  onSegment: OnSegment;
}

/** One stage's state. It may write at any time, so use it inside a transaction and `save` before the commit. */
export class SqliteStore implements DiskStore {
  readonly #rows: StateRows;
  readonly #tables = new CachedTables({
    keys: (name) => this.#rows.keysOf(name),
    read: (name, key) => this.#rows.read(name, key),
    write: (name, key, bytes) =>
      this.#rows.write(name, key, { value: bytes ?? null, due: this.#timers.stream.handOver(name, key) }),
  });
  readonly #timers: Record<Clock, StoredTimers>;
  readonly #segmented: SegmentedTable | undefined;

  /** With a replica, call `moveRows` until it is done before any other use. */
  constructor(database: Database, stage: string, replica?: Replica) {
    this.#rows = new StateRows(database, stage, replica?.onRow);
    if (stage === SEGMENTED.stage)
      this.#segmented = new SegmentedTable(database, SEGMENTED.name, replica?.onSegment);
    if (!replica) while (this.moveRows());
    this.#timers = openTimers(database, stage, this.#rows, replica?.onWallRow);
  }

  table<Value>(table: StoredTable<Value> | string): Table<Value> {
    return this.#tables.get(nameOf(table));
  }

  packedTable<Value>(name: string, pack: (value: Value) => Uint8Array): Table<Value | Uint8Array> {
    if (name !== this.#segmented?.name) return this.#tables.get(name, pack);
    this.#segmented.pack = pack;
    return this.#segmented as Table<unknown> as Table<Value | Uint8Array>;
  }

  keys(table: StoredTable<unknown> | string): string[] {
    // A value and its timer are written together, so the timers must be saved with the tables.
    this.save();
    if (nameOf(table) !== this.#segmented?.name) return this.#tables.keys(nameOf(table));
    const keys: string[] = [];
    for (const { key, bytes } of this.#segmented.all()) if (bytes) keys.push(key);
    return keys.sort();
  }

  setTimer(operator: string, key: string, at: number | undefined, clock: Clock = 'stream'): void {
    if (clock === 'stream' && operator === this.#segmented?.name) this.#segmented.setTimer(key, at);
    else this.#timers[clock].set(operator, key, at);
  }

  takeTimer(time: number, clock: Clock = 'stream'): Timer | undefined {
    const timers = this.#timers[clock];
    const timer = clock === 'stream' ? this.#segmented?.firstTimer(time) : undefined;
    const otherTimer = timer && timers.first(timer.at);
    if (!timer || (otherTimer && compareTimers(otherTimer, timer) < 0)) return timers.take(time);
    this.#segmented?.setTimer(timer.key, undefined);
    return timer;
  }

  nextTimerAt(clock: Clock): number {
    const segmented = clock === 'stream' ? this.#segmented : undefined;
    return Math.min(this.#timers[clock].nextAt, segmented?.nextAt ?? Infinity);
  }

  timersOf(operator: string): Timer[] {
    if (operator !== this.#segmented?.name) return this.#timers.stream.list(operator);
    const timers: Timer[] = [];
    for (const { key, due } of this.#segmented.all())
      if (due !== undefined) timers.push({ operator, key, at: due });
    return timers;
  }

  /** With `age`, keys that went unused since the last ageing leave memory. */
  save(age = false): void {
    this.#segmented?.save();
    this.#tables.save(age);
    this.#timers.stream.save();
    this.#timers.wall.save();
  }

  rewrite(revise: Revise): void {
    this.evict();
    for (const { name, key, value } of this.#rows.all()) {
      const next = value && revise(name, key, value);
      if (next !== value) this.#rows.write(name, key, { value: next ?? null });
    }
    const segmented = this.#segmented;
    if (!segmented) return;
    for (const { key, bytes } of segmented.all()) {
      const next = bytes && revise(segmented.name, key, bytes);
      if (next !== bytes) segmented.put(key, next);
    }
    segmented.save();
  }

  *timers(clock: Clock): Generator<Timer> {
    yield* this.#timers[clock].all();
    if (clock === 'stream' && this.#segmented) yield* this.timersOf(this.#segmented.name);
  }

  evict(): void {
    this.#tables.evict();
    this.save();
  }

  /** Moves some traces that have a row each, as in format 1, into segments. Says whether it found any. */
  moveRows(): boolean {
    const table = this.#segmented;
    if (!table) return false;
    const rows = this.#rows.takeRows(table.name, ROWS_PER_MOVE);
    for (const { key, value, due } of rows) {
      table.put(key, value ?? undefined);
      table.setTimer(key, due ?? undefined);
    }
    table.save();
    return rows.length > 0;
  }
}

import { rmSync } from 'node:fs';
import Database, { type Statement } from 'better-sqlite3';
import type { Store, Table, Timer } from '../../core/engine/store.ts';
import type { KafkaRecord } from '../../kafka/batches.ts';
import type { OutgoingRecord } from '../../kafka/kafkajs.ts';
import { CachedTables } from '../../store/cached-table.ts';
import { StateRows } from '../../store/state-rows.ts';
import { StoredTimers } from '../../store/stored-timers.ts';
import { KINDS, partKey, readSmall, timerRecord, valueKey } from './changelog.ts';
import { readPart, toParts } from './format.ts';

/** Longer than the minute between two judgements, so that a series in use stays in memory. */
const CACHE_GENERATION = 90_000;
const PAGE_CACHE_KIB = 8192;
const RESTORED_TIMERS_IN_MEMORY = 50_000;

/** A database that is thrown away with its job, and so needs no journal and no commit. */
export function openScratch(path: string): Database.Database {
  rmSync(path, { force: true });
  const scratch = new Database(path).unsafeMode();
  for (const pragma of ['journal_mode = off', 'synchronous = off', `cache_size = -${PAGE_CACHE_KIB}`])
    scratch.pragma(pragma);
  return scratch.exec('begin exclusive');
}

/** One shard's state. Kafka has the truth; keys in use are in memory, and the rest in a scratch database. */
export class ChangelogStore implements Store {
  readonly #tables = new CachedTables({
    read: (name, key) => this.#read(valueKey(name, key)),
    write: (name, key, bytes) => this.#write(valueKey(name, key), bytes),
  });
  readonly #timers: StoredTimers;
  readonly #changedTimers = new Map<string, Map<string, number | undefined>>();
  /** The number of parts of each value that has more than one. */
  readonly #partCounts = new Map<string, number>();
  readonly #select: Statement<[string], Buffer>;
  readonly #upsert: Statement<[string, Buffer]>;
  readonly #delete: Statement<[string]>;
  #changes: OutgoingRecord[] = [];
  #restoredTimers = 0;
  #agedAt = Date.now();

  constructor(scratch: Database.Database) {
    scratch.exec('create table parts (key text primary key, part blob not null)');
    this.#timers = new StoredTimers(new StateRows(scratch, ''));
    this.#select = scratch.prepare<[string], Buffer>('select part from parts where key = ?').pluck();
    this.#upsert = scratch.prepare(
      'insert into parts values (?, ?) on conflict do update set part = excluded.part',
    );
    this.#delete = scratch.prepare('delete from parts where key = ?');
  }

  /** Takes a record of the changelog, before any other use. */
  restore({ key: bytes, value }: KafkaRecord): void {
    const key = String(bytes);
    const part = readPart(value);
    if (value && !part) return;
    if (key.startsWith(KINDS.value)) {
      this.#keep(key, value);
      this.#setPartCount(key, part?.index === 0 ? part.count : 0);
    } else if (key.startsWith(`${KINDS.timer}["`)) {
      const [operator, timerKey] = JSON.parse(key.slice(1)) as [string, string];
      this.#timers.set(operator, timerKey, readSmall<number>(value));
      if (++this.#restoredTimers % RESTORED_TIMERS_IN_MEMORY === 0) this.#timers.save();
    }
  }

  table<Value>(name: string): Table<Value> {
    return this.#tables.get(name);
  }

  packedTable<Value>(name: string, pack: (value: Value) => Uint8Array): Table<Value | Uint8Array> {
    return this.#tables.get(name, pack);
  }

  setTimer(operator: string, key: string, at: number | undefined): void {
    this.#timers.set(operator, key, at);
    this.#noteTimer(operator, key, at);
  }

  takeTimer(time: number): Timer | undefined {
    const timer = this.#timers.take(time);
    if (timer) this.#noteTimer(timer.operator, timer.key, undefined);
    return timer;
  }

  /** When the first timer that is due by `time` is due. */
  nextTimerAt(time: number): number {
    const timer = this.#timers.take(time);
    if (timer) this.#timers.set(timer.operator, timer.key, timer.at);
    return timer?.at ?? Infinity;
  }

  /** The changelog's records for all that has changed since the last call. */
  takeChanges(): OutgoingRecord[] {
    const age = Date.now() - this.#agedAt >= CACHE_GENERATION;
    if (age) this.#agedAt = Date.now();
    this.#tables.save(age);
    this.#timers.save();
    const changes = this.#changes;
    for (const [operator, timers] of this.#changedTimers) {
      for (const [key, at] of timers) changes.push(timerRecord(operator, key, at));
    }
    this.#changedTimers.clear();
    this.#changes = [];
    return changes;
  }

  #read(key: string): Uint8Array | undefined {
    const first = readPart(this.#select.get(key));
    if (!first || first.count === 1) return first?.body;
    const bodies = Array.from(
      { length: first.count },
      (_, index) => readPart(this.#select.get(partKey(key, index)))?.body,
    );
    return Buffer.concat(bodies as Buffer[]);
  }

  #write(key: string, bytes: Uint8Array | undefined): void {
    const parts = bytes ? toParts(bytes) : [];
    // A value that has shrunk leaves parts behind, which need tombstones.
    for (let index = 0; index < Math.max(parts.length, this.#partCounts.get(key) ?? 1); index++) {
      const record = { key: partKey(key, index), value: parts[index] ?? null };
      if (this.#keep(record.key, record.value)) this.#changes.push(record);
    }
    this.#setPartCount(key, parts.length);
  }

  /** Says whether anything changed. */
  #keep(key: string, part: Buffer | null): boolean {
    return (part ? this.#upsert.run(key, part) : this.#delete.run(key)).changes > 0;
  }

  #setPartCount(key: string, count: number): void {
    if (count > 1) this.#partCounts.set(key, count);
    else this.#partCounts.delete(key);
  }

  #noteTimer(operator: string, key: string, at: number | undefined): void {
    const timers = this.#changedTimers.get(operator);
    if (timers) timers.set(key, at);
    else this.#changedTimers.set(operator, new Map([[key, at]]));
  }
}

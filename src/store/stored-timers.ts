import type { Database, Statement } from 'better-sqlite3';
import type { Timer } from '../core/engine/store.ts';
import { TimerQueue } from '../core/engine/timers.ts';
import { MINUTE } from '../core/records/time.ts';

const LOOK_AHEAD = MINUTE;

/** One stage's timers. Those that are soon due are in memory; most wait an hour or a day, on disk alone. */
export class StoredTimers {
  readonly #stage: string;
  readonly #soon = new TimerQueue();
  /** Every timer before this is in `#soon`. */
  #loadedUntil = -Infinity;
  readonly #changed = new Map<string, Map<string, number | undefined>>();
  readonly #upsert: Statement<[string, string, string, number]>;
  readonly #delete: Statement<[string, string, string]>;
  readonly #first: Statement<[string, number], { at: number | null }>;
  readonly #between: Statement<[string, number, number], Timer>;

  constructor(database: Database, stage: string) {
    database.exec(`
      create table if not exists timers (
        stage text, operator text, key text, at real not null, primary key (stage, operator, key)
      ) without rowid;
      create index if not exists timers_by_time on timers (stage, at)`);
    this.#stage = stage;
    this.#upsert = database.prepare('insert or replace into timers values (?, ?, ?, ?)');
    this.#delete = database.prepare('delete from timers where stage = ? and operator = ? and key = ?');
    this.#first = database.prepare('select min(at) as at from timers where stage = ? and at >= ?');
    this.#between = database.prepare(
      'select operator, key, at from timers where stage = ? and at >= ? and at < ?',
    );
  }

  set(operator: string, key: string, at: number | undefined): void {
    this.#soon.set(operator, key, at !== undefined && at < this.#loadedUntil ? at : undefined);
    this.#note(operator, key, at);
  }

  take(time: number): Timer | undefined {
    let timer = this.#soon.take(time);
    while (!timer && time >= this.#loadedUntil) {
      this.#load(time);
      timer = this.#soon.take(time);
    }
    if (timer) this.#note(timer.operator, timer.key, undefined);
    return timer;
  }

  save(): void {
    for (const [operator, timers] of this.#changed) {
      for (const [key, at] of timers) {
        if (at === undefined) this.#delete.run(this.#stage, operator, key);
        else this.#upsert.run(this.#stage, operator, key, at);
      }
    }
    this.#changed.clear();
  }

  #note(operator: string, key: string, at: number | undefined): void {
    const timers = this.#changed.get(operator);
    if (timers) timers.set(key, at);
    else this.#changed.set(operator, new Map([[key, at]]));
  }

  #load(time: number): void {
    this.save();
    const from = this.#loadedUntil;
    this.#loadedUntil = Math.min(time, this.#first.get(this.#stage, from)?.at ?? time) + LOOK_AHEAD;
    for (const { operator, key, at } of this.#between.iterate(this.#stage, from, this.#loadedUntil)) {
      this.#soon.set(operator, key, at);
    }
  }
}

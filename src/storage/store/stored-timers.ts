import type { Database } from 'better-sqlite3';
import type { Clock, Timer } from '../../core/engine/store.ts';
import { TimerQueue } from '../../core/engine/timers.ts';
import { type OnRow, StateRows } from './state-rows.ts';

/** Wall timers are stored as those of a stage of their own. */
export const wallStageOf = (stage: string): string => `${stage} wall`;

export function openTimers(
  database: Database,
  stage: string,
  rows: StateRows,
  onWallRow?: OnRow,
): Record<Clock, StoredTimers> {
  return {
    stream: new StoredTimers(rows),
    wall: new StoredTimers(new StateRows(database, wallStageOf(stage), onWallRow)),
  };
}

/** One stage's timers. Only those set since the last save are in memory; the rest are read as they fall due. */
export class StoredTimers {
  readonly #rows: StateRows;
  #queue = new TimerQueue();
  /** The first time at which the disk has timers that are not in the queue. */
  #nextOnDisk: number;
  /** `null` stands for a timer that has gone. */
  readonly #changed = new Map<string, Map<string, number | null>>();

  constructor(rows: StateRows) {
    this.#rows = rows;
    this.#nextOnDisk = rows.firstDueAfter(-Infinity);
  }

  set(operator: string, key: string, at: number | undefined): void {
    this.#queue.set(operator, key, at);
    this.#note(operator, key, at ?? null);
  }

  /** No timer is due before this. */
  get nextAt(): number {
    return Math.min(this.#nextOnDisk, this.#queue.first()?.at ?? Infinity);
  }

  /** The first timer, if it is due by `time`. */
  first(time: number): Timer | undefined {
    while (this.#nextOnDisk <= time && this.#nextOnDisk <= (this.#queue.first()?.at ?? time)) this.#load();
    return this.#queue.firstBy(time);
  }

  take(time: number): Timer | undefined {
    const timer = this.first(time) && this.#queue.take(time);
    if (timer) this.#note(timer.operator, timer.key, null);
    return timer;
  }

  /** Gives one key's unsaved change to a caller who writes it, and then calls `save`. */
  handOver(operator: string, key: string): number | null | undefined {
    const changed = this.#changed.get(operator);
    const due = changed?.get(key);
    if (due !== undefined) changed?.delete(key);
    return due;
  }

  /** All the timers of one operator. */
  list(operator: string): Timer[] {
    this.save();
    return this.#rows.timersOf(operator);
  }

  *all(): Generator<Timer> {
    this.save();
    for (const { name, key, due } of this.#rows.all())
      if (due !== null) yield { operator: name, key, at: due };
  }

  save(): void {
    if (this.#changed.size === 0) return;
    for (const [operator, timers] of this.#changed)
      for (const [key, due] of timers) this.#rows.write(operator, key, { due });
    this.#changed.clear();
    this.#queue = new TimerQueue();
    this.#nextOnDisk = this.#rows.firstDueAfter(-Infinity);
  }

  #note(operator: string, key: string, due: number | null): void {
    const timers = this.#changed.get(operator);
    if (timers) timers.set(key, due);
    else this.#changed.set(operator, new Map([[key, due]]));
  }

  #load(): void {
    for (const { operator, key, at } of this.#rows.dueAt(this.#nextOnDisk))
      if (!this.#changed.get(operator)?.has(key)) this.#queue.set(operator, key, at);
    this.#nextOnDisk = this.#rows.firstDueAfter(this.#nextOnDisk);
  }
}

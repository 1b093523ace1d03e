import type { Timer } from '../core/engine/store.ts';
import { TimerQueue } from '../core/engine/timers.ts';
import type { StateRows } from './state-rows.ts';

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

  take(time: number): Timer | undefined {
    while (this.#nextOnDisk <= time && this.#nextOnDisk <= (this.#queue.first()?.at ?? time)) this.#load();
    const timer = this.#queue.take(time);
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

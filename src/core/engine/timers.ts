import TinyQueue from 'tinyqueue';
import { compareText } from './order.ts';
import type { Timer } from './store.ts';

function compareTimers(a: Timer, b: Timer): number {
  return a.at - b.at || compareText(a.operator, b.operator) || compareText(a.key, b.key);
}

/** Timers in memory. A replaced timer stays in the heap, and is passed over when it comes up. */
export class TimerQueue {
  readonly #current = new Map<string, Map<string, Timer>>();
  readonly #heap = new TinyQueue<Timer>([], compareTimers);

  set(operator: string, key: string, at: number | undefined): void {
    let timers = this.#current.get(operator);
    if (!timers) this.#current.set(operator, (timers = new Map()));
    if (at === undefined) timers.delete(key);
    else if (timers.get(key)?.at !== at) {
      const timer = { operator, key, at };
      timers.set(key, timer);
      this.#heap.push(timer);
    }
  }

  take(time: number): Timer | undefined {
    for (let timer = this.#heap.peek(); timer && timer.at <= time; timer = this.#heap.peek()) {
      this.#heap.pop();
      const timers = this.#current.get(timer.operator);
      if (timers?.get(timer.key) !== timer) continue;
      timers.delete(timer.key);
      return timer;
    }
    return undefined;
  }
}

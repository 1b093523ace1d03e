import type { z } from 'zod';
import type { SENDER_PROGRESS, TIME_MARK } from '../../core/stored/cluster.ts';

export type TimeMark = z.output<typeof TIME_MARK>;
type SenderProgress = z.output<typeof SENDER_PROGRESS>;

/**
 * A shard's stream time is that of its slowest sender, so one that is slow, dead or restoring holds it. An idle
 * source must not hold it. A source that reports `caughtUp` has read its partition since its last mark, and so since
 * every earlier mark in the log. It has nothing older than those marks, so its time moves up to theirs (`witnessed`).
 * This needs no clock, and a source that dies while idle stops moving.
 */
export class Watermark {
  /** Plain data, for the checkpoint. */
  readonly progress: Map<string, SenderProgress>;
  readonly #senders: () => readonly string[];

  constructor(senders: () => readonly string[], progress = new Map<string, SenderProgress>()) {
    this.#senders = senders;
    this.progress = progress;
  }

  observe(sender: string, { time, asOf, caughtUp }: TimeMark): void {
    const last = this.progress.get(sender) ?? { time: 0, witnessed: 0 };
    const now = { time: Math.max(time, last.time, caughtUp ? last.witnessed : 0), asOf, witnessed: 0 };
    this.progress.set(sender, now);
    // A source that is not yet on the list may have siblings that nobody has heard from.
    now.witnessed = Math.max(...this.#all('time'));
  }

  get time(): number {
    return Math.min(...this.#all('time'));
  }

  get asOf(): number {
    return Math.min(...this.#all('asOf'));
  }

  #all(field: 'time' | 'asOf'): number[] {
    return this.#senders().map((sender) => this.progress.get(sender)?.[field] ?? 0);
  }
}

import { shardOf } from '../engine/shards.ts';
import type { Span } from '../records/span.ts';

const HASHES = 2 ** 30;

/** Where the pair is in `slots`, or else the free slot for it. A free slot begins with 0. */
function slotOf(slots: Int32Array, first: number, second: number): number {
  const mask = slots.length - 2;
  let at = (first << 1) & mask;
  while (slots[at] !== 0 && (slots[at] !== first || slots[at + 1] !== second)) at = (at + 2) & mask;
  return at;
}

/**
 * Recognizes at least the last `size` spans, by two hashes. Every span can have a fault, so they lie in flat arrays
 * that make no garbage.
 */
export class RecentSpans {
  readonly #size: number;
  #count = 0;
  #recent: Int32Array;
  #older: Int32Array;

  constructor(size: number) {
    this.#size = size;
    this.#recent = new Int32Array(2 * 2 ** Math.ceil(Math.log2(1.5 * size)));
    this.#older = this.#recent.slice();
  }

  /** Says whether the span is new to this check. */
  add(check: string, { traceId, spanId }: Span): boolean {
    const ofTrace = shardOf(traceId, HASHES);
    const key = 1 + (shardOf(spanId, HASHES) ^ shardOf(check, HASHES) ^ (ofTrace >> 1));
    const at = slotOf(this.#recent, key, ofTrace);
    if (this.#recent[at] !== 0 || this.#older[slotOf(this.#older, key, ofTrace)] !== 0) return false;
    this.#recent[at] = key;
    this.#recent[at + 1] = ofTrace;
    if (++this.#count === this.#size)
      [this.#older, this.#recent, this.#count] = [this.#recent, this.#older.fill(0), 0];
    return true;
  }
}

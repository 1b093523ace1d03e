import { OTHER } from '../core/records/dimensions.ts';
import type { Nanos } from '../core/records/money.ts';

const MAX_KEYS = 1000;

export interface Row {
  key: string;
  count: number;
  cost: Nanos;
  /** The first trace in which it was seen. */
  example: string;
}

/** Counts by key. Past a limit, further keys are counted as one. */
export class Tally {
  readonly #rows = new Map<string, Row>();

  add(key: string, traceId: string, cost: Nanos = 0, count = 1): void {
    const kept = this.#rows.has(key) || this.#rows.size < MAX_KEYS ? key : OTHER;
    const row = this.#rows.get(kept) ?? { key: kept, count: 0, cost: 0, example: traceId };
    row.count += count;
    row.cost += cost;
    this.#rows.set(kept, row);
  }

  get(key: string): Row | undefined {
    return this.#rows.get(key);
  }

  /** The most frequent first. */
  get rows(): Row[] {
    return [...this.#rows.values()].sort((a, b) => b.count - a.count);
  }

  get count(): number {
    return this.rows.reduce((sum, row) => sum + row.count, 0);
  }

  get cost(): Nanos {
    return this.rows.reduce((sum, row) => sum + row.cost, 0);
  }
}

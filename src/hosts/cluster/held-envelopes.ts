import type { Database, Statement } from 'better-sqlite3';
import TinyQueue from 'tinyqueue';
import type { Envelope } from '../../core/engine/stage.ts';
import type { Eraser } from '../../core/records/forgetting.ts';
import { CALLS } from '../../core/tasks/call-log.ts';
import { SUMMARIES } from '../../core/tasks/summary-state.ts';
import { TRACES } from '../../core/tasks/trace-log.ts';
import { migrateEnvelopes } from '../../storage/migrations/index.ts';
import { unpackEnvelopes } from './envelopes.ts';

/** A request that names a forgotten value, such as a reservation, must keep its meaning. */
const OF_SPEND = new Set<string>([TRACES, CALLS, SUMMARIES]);

interface Entry {
  offset: number;
  format: number;
  /** The time of its next envelope. */
  at: number;
  /** Envelopes up to this time were handled before a restore. */
  handledUntil: number;
  /** Last first. Absent while they are on disk. */
  rest?: Envelope[];
}

/** Envelopes that are ahead of a shard's time. They wait on disk, since one slow sender can hold back any amount. */
export class HeldEnvelopes {
  readonly #queue = new TinyQueue<Entry>([], (a, b) => a.at - b.at);
  readonly #insert: Statement<[number, Uint8Array]>;
  readonly #read: Statement<[number], Buffer>;
  readonly #remove: Statement<[number], Buffer>;

  constructor(scratch: Database) {
    scratch.exec('create table held (offset integer primary key, envelopes blob not null)');
    this.#insert = scratch.prepare('insert into held values (?, ?)');
    this.#read = scratch.prepare<[number], Buffer>('select envelopes from held where offset = ?').pluck();
    this.#remove = scratch
      .prepare<[number], Buffer>('delete from held where offset = ? returning envelopes')
      .pluck();
  }

  get nextAt(): number {
    return this.#queue.peek()?.at ?? Infinity;
  }

  /** Of the first batch that is not handled in full. */
  get firstOffset(): number {
    return this.#queue.data.reduce((first, { offset }) => Math.min(first, offset), Infinity);
  }

  add(
    { offset, format }: Pick<Entry, 'offset' | 'format'>,
    { firstAt, bytes }: { firstAt: number; bytes: Uint8Array },
    handledUntil = -Infinity,
  ): void {
    this.#insert.run(offset, bytes);
    this.#queue.push({ offset, format, at: firstAt, handledUntil });
  }

  /** Removes the envelopes that are due by `time`, and gives them in the order in which they came. */
  take(time: number): Envelope[] {
    const due: Entry[] = [];
    while (this.nextAt <= time) due.push(this.#queue.pop() as Entry);
    const envelopes: Envelope[] = [];
    for (const entry of due.sort((a, b) => a.offset - b.offset)) {
      const rest = (entry.rest ??= this.#load(entry).reverse());
      let next = rest.at(-1);
      for (; next && next.at <= time; next = rest.at(-1)) {
        if (next.at > entry.handledUntil) envelopes.push(next);
        rest.pop();
      }
      if (next) this.#queue.push({ ...entry, at: next.at });
    }
    return envelopes;
  }

  /** Erases a value from the spend that still waits. Batches that hold it then wait in memory. */
  erase(eraser: Eraser): void {
    for (const entry of this.#queue.data) {
      if (!entry.rest && !eraser.occursIn(this.#read.get(entry.offset) as Buffer)) continue;
      const rest = entry.rest ?? this.#load(entry).reverse();
      entry.rest = rest.map((one) => (OF_SPEND.has(one.operator) ? eraser.erase(one) : one));
    }
  }

  #load({ offset, format }: Entry): Envelope[] {
    return migrateEnvelopes(format, unpackEnvelopes(this.#remove.get(offset) as Buffer));
  }
}

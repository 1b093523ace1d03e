import type { Database } from 'better-sqlite3';
import TinyQueue from 'tinyqueue';
import { compareText } from '../../core/engine/order.ts';
import { shardOf } from '../../core/engine/shards.ts';
import type { Table, Timer } from '../../core/engine/store.ts';
import { compareTimers } from '../../core/engine/timers.ts';
import { HashIndex } from './hash-index.ts';
import { type DueSegment, type OnSegment, type SegmentRow, SegmentRows } from './segment-rows.ts';

/** A larger segment costs less to write, and more when one late span makes it be written again. */
const SEGMENT = { keys: 32, bytes: 32 * 1024 };
/** Once lookups have read this many segments, they leave memory without waiting for a commit. */
const MAX_LOOKED_UP = 1000;
/** So many new values that are bytes are also written early, while they are young and cheap to collect. */
const MAX_UNSAVED = 128;
/** Each live value puts that off by this many, since a save packs it too. */
const LIVE_WEIGHT = 4;

interface Entry extends SegmentRow {
  /** What was put, unless that was bytes. */
  value: unknown;
  /** Absent until it is saved. */
  segment: Segment | undefined;
}

interface Segment {
  id: number;
  entries: Entry[];
  isChanged: boolean;
}

type Scheduled = Timer & { entry: Entry };

const emptyQueue = (): TinyQueue<Scheduled> => new TinyQueue<Scheduled>([], compareTimers);
const hashOf = (key: string): number => shardOf(key, 2 ** 32) | 0;
const dueOf = ({ due }: Entry): number => due ?? Number.MAX_VALUE;
const inOrderOfTimers = (a: Entry, b: Entry): number => dueOf(a) - dueOf(b) || compareText(a.key, b.key);

/** The key matters when a flood's traces are all due at once, since their segments can then be read one by one. */
const mayPrecede = ({ due, key }: DueSegment, timer: Timer | undefined): boolean =>
  !timer || (due - timer.at || compareText(key, timer.key)) <= 0;

/**
 * The values and stream timers of an operator with very many short-lived keys. A save appends the changed keys to
 * segments in the order of their timers, so keys that wake together are read together, and expire together. A
 * key is in one segment, which an index in memory finds.
 */
export class SegmentedTable implements Table<unknown> {
  readonly name: string;
  /** Set it before a value that is not bytes is put. */
  pack: (value: never) => Uint8Array = (bytes) => bytes;
  readonly #rows: SegmentRows;
  readonly #index: HashIndex;
  readonly #isReplicated: boolean;
  /** The segments in memory, and their entries with those that are new. */
  #segments = new Map<number, Segment>();
  #entries = new Map<string, Entry>();
  #added: Entry[] = [];
  /** A replaced timer stays in the queue, and is passed over when it comes up. */
  #timers = emptyQueue();
  /** All segments that are due before this one are in memory. */
  #next: DueSegment | undefined;
  #lookedUp = 0;
  #putsLeft = MAX_UNSAVED;

  constructor(database: Database, name: string, onSegment?: OnSegment) {
    this.name = name;
    this.#rows = new SegmentRows(database, onSegment);
    this.#isReplicated = onSegment !== undefined;
    this.#index = new HashIndex(database);
    for (const [id, hashes] of this.#rows.hashes()) for (const hash of hashes) this.#index.add(hash, id);
    this.#next = this.#rows.nextDue();
  }

  get(key: string): unknown {
    const entry = this.#find(key);
    return entry?.value ?? entry?.bytes;
  }

  put(key: string, value: unknown): void {
    const entry = this.#change(key);
    entry.bytes = value instanceof Uint8Array ? value : undefined;
    entry.value = entry.bytes ? undefined : value;
    this.#putsLeft += entry.value === undefined ? -1 : LIVE_WEIGHT;
  }

  delete(key: string): void {
    this.put(key, undefined);
  }

  setTimer(key: string, at: number | undefined): void {
    const entry = this.#change(key);
    if (entry.due === at) return;
    entry.due = at === Infinity ? undefined : at;
    this.#schedule(entry);
  }

  /** No timer is due before this. */
  get nextAt(): number {
    return Math.min(this.#next?.due ?? Infinity, this.#timers.peek()?.at ?? Infinity);
  }

  /** The first timer, if it is due by `time`. */
  firstTimer(time: number): Timer | undefined {
    for (;;) {
      const first = this.#timers.peek();
      if (this.#next && this.#next.due <= time && mayPrecede(this.#next, first)) {
        this.#load(this.#next.id);
        this.#next = this.#rows.nextDue(this.#next);
      } else if (!first || first.at > time) return undefined;
      else if (first.entry.due === first.at) return { operator: this.name, key: first.key, at: first.at };
      else this.#timers.pop();
    }
  }

  /** Every row. This reads all segments from disk. */
  all(): Iterable<SegmentRow> {
    this.save();
    return this.#rows.rows();
  }

  /** Only values that are not bytes stay in memory, and only until a save finds them unchanged. */
  save(): void {
    const entries = this.#added;
    for (const { id, entries: own, isChanged } of this.#segments.values()) {
      if (!isChanged) continue;
      this.#rows.delete(id);
      for (const entry of own) {
        this.#index.remove(entry.hash, id);
        entries.push(entry);
      }
    }
    [this.#segments, this.#entries, this.#added] = [new Map(), new Map(), []];
    this.#timers = emptyQueue();
    this.#lookedUp = 0;
    this.#putsLeft = MAX_UNSAVED;
    let [group, size] = [[] as Entry[], 0];
    for (const entry of entries.sort(inOrderOfTimers)) {
      // It has bytes if it has not been put since the last save.
      if (entry.bytes) entry.value = undefined;
      else if (entry.value !== undefined) entry.bytes = this.pack(entry.value as never);
      else if (entry.due === undefined) continue;
      // A value that was not put as bytes will change again, and its neighbours would cross the network each time.
      if (this.#isReplicated && entry.value !== undefined) {
        this.#append([entry]);
        continue;
      }
      size += entry.bytes?.length ?? 0;
      if (group.push(entry) < SEGMENT.keys && size < SEGMENT.bytes) continue;
      this.#append(group);
      [group, size] = [[], 0];
    }
    if (group.length > 0) this.#append(group);
    this.#next = this.#rows.nextDue();
  }

  #append(entries: Entry[]): void {
    const id = this.#rows.add(entries);
    for (const { hash } of entries) this.#index.add(hash, id);
    if (!entries.some(({ value }) => value !== undefined)) return;
    this.#hold({ id, entries, isChanged: false });
    this.#putsLeft += LIVE_WEIGHT * entries.length;
  }

  #find(key: string): Entry | undefined {
    const known = this.#entries.get(key);
    if (known) return known;
    if (this.#lookedUp >= MAX_LOOKED_UP || (this.#putsLeft <= 0 && !this.#isReplicated)) this.save();
    const ids = this.#index.find(hashOf(key));
    for (const id of ids) this.#load(id);
    this.#lookedUp += ids.length;
    return this.#entries.get(key);
  }

  #change(key: string): Entry {
    let entry = this.#find(key);
    if (!entry) {
      entry = {
        key,
        hash: hashOf(key),
        bytes: undefined,
        due: undefined,
        value: undefined,
        segment: undefined,
      };
      this.#entries.set(key, entry);
      this.#added.push(entry);
    } else if (entry.segment) entry.segment.isChanged = true;
    return entry;
  }

  #load(id: number): void {
    if (this.#segments.has(id)) return;
    const entries = this.#rows.read(id).map(({ key, hash, bytes, due }): Entry => ({
      key,
      hash,
      bytes,
      due,
      value: undefined,
      segment: undefined,
    }));
    this.#hold({ id, entries, isChanged: false });
  }

  #hold(segment: Segment): void {
    this.#segments.set(segment.id, segment);
    for (const entry of segment.entries) {
      entry.segment = segment;
      this.#entries.set(entry.key, entry);
      this.#schedule(entry);
    }
  }

  #schedule(entry: Entry): void {
    if (entry.due !== undefined)
      this.#timers.push({ operator: this.name, key: entry.key, at: entry.due, entry });
  }
}

import { rmSync } from 'node:fs';
import Database from 'better-sqlite3';
import type { Clock } from '../../core/engine/store.ts';
import { decode, encode } from '../../core/records/codec.ts';
import type { StageName } from '../../core/topology.ts';
import type { KafkaRecord } from '../../kafka/batches.ts';
import type { OutgoingRecord } from '../../kafka/kafkajs.ts';
import { CACHE_GENERATION } from '../../storage/store/cached-table.ts';
import { type SavedSegment, SegmentRows } from '../../storage/store/segment-rows.ts';
import { SqliteStore } from '../../storage/store/sqlite-store.ts';
import { type OnRow, StateRows } from '../../storage/store/state-rows.ts';
import { wallStageOf } from '../../storage/store/stored-timers.ts';
import { KINDS, partKey, segmentKey, timerKey, valueKey } from './changelog.ts';
import { readPart, toParts } from './format.ts';

const PAGE_CACHE_KIB = 8192;
/** The kind of a record, its name as JSON, and the number of a later part. */
const STATE_KEY = /^([tvw](?=\[")|s(?=\[\d))(.*\])\d*$/s;

/** A database that is thrown away with its job, and so needs no journal and no commit. */
export function openScratch(path: string): Database.Database {
  rmSync(path, { force: true });
  const scratch = new Database(path).unsafeMode();
  for (const pragma of ['journal_mode = off', 'synchronous = off', `cache_size = -${PAGE_CACHE_KIB}`])
    scratch.pragma(pragma);
  return scratch.exec('begin exclusive');
}

/** One shard's state. It is the local host's store on a scratch database, and Kafka holds the durable copy. */
export class ChangelogStore {
  readonly #scratch: Database.Database;
  readonly #stage: StageName;
  readonly #rows: Record<Clock, StateRows>;
  readonly #segments: SegmentRows;
  /** The number of parts of each value that has more than one. */
  readonly #partCounts = new Map<string, number>();
  /** The parts of a value are written together, so its latest version is read whole and in order. */
  #begun: { key: string; bodies: Buffer[] } | undefined;
  /** By a record's key. `null` deletes it. */
  #changes = new Map<string, Uint8Array | null>();
  #store: SqliteStore | undefined;
  #agedAt = performance.now();

  constructor(scratch: Database.Database, stage: StageName) {
    this.#scratch = scratch;
    this.#stage = stage;
    this.#rows = { stream: new StateRows(scratch, stage), wall: new StateRows(scratch, wallStageOf(stage)) };
    this.#segments = new SegmentRows(scratch);
  }

  /** Takes a record of the changelog, before `open`. */
  restore(record: KafkaRecord): void {
    const [whole, kind = '', name = ''] = STATE_KEY.exec(String(record.key)) ?? [];
    const bytes = whole === undefined ? undefined : this.#join(kind + name, whole, record.value);
    if (bytes === undefined) return;
    if (kind === KINDS.segment) {
      const [id] = JSON.parse(name) as [number];
      this.#segments.delete(id);
      if (bytes) this.#segments.insert(id, decode<SavedSegment>(bytes));
      return;
    }
    const [table, key] = JSON.parse(name) as [string, string];
    const change = kind === KINDS.value ? { value: bytes } : { due: bytes && decode<number>(bytes) };
    this.#rows[kind === KINDS.wall ? 'wall' : 'stream'].write(table, key, change);
  }

  /** Traces from format 1 or from an import move into segments. `commit` gets those changes a portion at a time. */
  async open(commit: (records: OutgoingRecord[]) => Promise<void> | void): Promise<SqliteStore> {
    const onRowOf =
      (clock: Clock): OnRow =>
      (name, key, { value, due }) => {
        if (value !== undefined) this.#changes.set(valueKey(name, key), value);
        if (due !== undefined)
          this.#changes.set(timerKey(clock, name, key), due === null ? null : encode(due));
      };
    const store = (this.#store = new SqliteStore(this.#scratch, this.#stage, {
      onRow: onRowOf('stream'),
      onWallRow: onRowOf('wall'),
      onSegment: (id, saved) => this.#changes.set(segmentKey(id), saved ? encode(saved) : null),
    }));
    while (store.moveRows()) await commit(this.takeChanges());
    return store;
  }

  /** Leaves nothing that was deleted in the scratch file. */
  compact(): void {
    this.#scratch.exec('commit; vacuum; begin exclusive');
  }

  /** The changelog's records for all that has changed since the last call. */
  takeChanges(): OutgoingRecord[] {
    const age = performance.now() - this.#agedAt >= CACHE_GENERATION;
    if (age) this.#agedAt = performance.now();
    this.#store?.save(age);
    const records: OutgoingRecord[] = [];
    for (const [key, bytes] of this.#changes) {
      const parts = bytes ? toParts(bytes) : [];
      // A value that has shrunk leaves parts behind, which need tombstones.
      for (let index = 0; index < Math.max(parts.length, this.#partCounts.get(key) ?? 1); index++)
        records.push({ key: partKey(key, index), value: parts[index] ?? null });
      this.#setPartCount(key, parts.length);
    }
    this.#changes = new Map();
    return records;
  }

  /** Gives a value once its last part has come, and `null` for one that is deleted. */
  #join(key: string, recordKey: string, value: Buffer | null): Buffer | null | undefined {
    const part = readPart(value);
    if (value && !part) return undefined;
    if (recordKey === key) {
      this.#setPartCount(key, part?.count ?? 0);
      if (!part || part.count === 1) return part?.body ?? null;
      this.#begun = { key, bodies: [] };
    }
    const begun = this.#begun;
    if (!part || begun?.key !== key || begun.bodies.length !== part.index) return undefined;
    if (begun.bodies.push(part.body) < part.count) return undefined;
    this.#begun = undefined;
    return Buffer.concat(begun.bodies);
  }

  #setPartCount(key: string, count: number): void {
    if (count > 1) this.#partCounts.set(key, count);
    else this.#partCounts.delete(key);
  }
}

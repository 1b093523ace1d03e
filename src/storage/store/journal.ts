import { constants, writeSync } from 'node:fs';
import { type FileHandle, open, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import {
  encodeAcknowledged,
  type Fault,
  headerOf,
  type JournalRecord,
  listSegments,
  readSegment,
  segmentName,
} from './journal-segments.ts';

export type { JournalRecord };

const SEGMENT_BYTES = 16 * 2 ** 20;
/** Only on Linux is a write with `O_DSYNC` as durable as a flush. It saves a turn through the thread pool. */
const WRITES_THROUGH = process.platform === 'linux';
const { O_CREAT, O_DSYNC, O_TRUNC, O_WRONLY } = constants;

interface Waiting {
  body: Uint8Array;
  resolve(record: JournalRecord): void;
  reject(error: unknown): void;
}

/** Positions whose records cannot be read. */
export interface Loss {
  from: number;
  to: number;
}

export interface ReadOptions {
  /** A position that the journal is known to have reached. */
  acknowledged?: number | undefined;
  onFault?(fault: Fault, file: string): void;
}

/**
 * All records after a position that can be read. `onLoss` is called for those that cannot, in their place among them. A
 * torn record at the very end is a loss only if it was acknowledged.
 */
export async function* readJournal(
  folder: string,
  after: number,
  onLoss: (loss: Loss) => void,
  { acknowledged = 0, onFault }: ReadOptions = {},
): AsyncGenerator<JournalRecord> {
  let last = after;
  let written = acknowledged;
  for (const first of listSegments(folder)) {
    const file = join(folder, segmentName(first));
    let position = first - 1;
    written = Math.max(written, position);
    for (const found of readSegment(await readFile(file), first)) {
      if (typeof found === 'string') {
        onFault?.(found, file);
        if (found === 'unreadable') written = Math.max(written, position + 1);
        continue;
      }
      position = found.position;
      if (position <= last) continue;
      if (position > last + 1) onLoss({ from: last + 1, to: position - 1 });
      last = position;
      yield { position, body: Uint8Array.from(found.body) };
    }
  }
  if (written > last) onLoss({ from: last + 1, to: written });
}

/** Appends to segment files. Records that arrive during one flush share the next. */
export class Journal {
  readonly #folder: string;
  readonly #segments: number[];
  readonly #acknowledgedPath: string | undefined;
  #acknowledged: FileHandle | undefined;
  #failure: unknown;
  #next: number;
  #file: FileHandle | undefined;
  #size = 0;
  #waiting: Waiting[] = [];
  #writing: Promise<void> | undefined;
  #sealing: { resolve(position: number): void; reject(error: unknown): void } | undefined;

  /**
   * `last` is the highest position in use, in the journal or in the state. The file at `acknowledgedPath` is kept
   * at the last position on disk, so that a journal which is cut short can be told from one that is torn.
   */
  constructor(folder: string, last: number, acknowledgedPath?: string) {
    this.#folder = folder;
    this.#segments = listSegments(folder);
    this.#acknowledgedPath = acknowledgedPath;
    this.#next = last + 1;
  }

  /** Resolves, in the order of the calls, once the record is on disk. After one failure, every call fails. */
  append(body: Uint8Array): Promise<JournalRecord> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ body, resolve, reject });
      this.#writing ??= this.#drain();
    });
  }

  /** Begins a new segment, so that `release` can delete all that is written so far. Gives the last position of that. */
  seal(): Promise<number> {
    const sealed = new Promise<number>((resolve, reject) => (this.#sealing = { resolve, reject }));
    this.#writing ??= this.#drain();
    return sealed;
  }

  /** Deletes the segments that hold nothing after `position`. */
  async release(position: number): Promise<void> {
    while ((this.#segments[1] ?? Infinity) <= position + 1) {
      await rm(join(this.#folder, segmentName(this.#segments.shift() ?? 0)), { force: true });
    }
  }

  async close(): Promise<void> {
    await this.#writing;
    await this.#closeSegment();
    await this.#acknowledged?.close();
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0 || this.#sealing) {
      if (this.#sealing) {
        const { resolve, reject } = this.#sealing;
        this.#sealing = undefined;
        await this.#closeSegment();
        await this.#openSegment(this.#next).then(() => resolve(this.#next - 1), reject);
        continue;
      }
      const group = this.#waiting.map((waiting) => ({ position: this.#next++, ...waiting }));
      this.#waiting = [];
      try {
        // After a failed write, the next would leave a hole in the positions, which reads as a loss.
        if (this.#failure) throw this.#failure;
        await this.#write(group);
        for (const { resolve, position, body } of group) resolve({ position, body });
      } catch (error) {
        this.#failure = error;
        // Nothing may follow a part of a record. Whole ones that stay are sent again, and dropped as repeats.
        await this.#file?.truncate(this.#size).catch(() => {});
        await this.#closeSegment();
        for (const { reject } of group) reject(error);
      }
    }
    this.#writing = undefined;
  }

  async #write(records: readonly JournalRecord[]): Promise<void> {
    if (this.#size >= SEGMENT_BYTES) await this.#closeSegment();
    const file = this.#file ?? (await this.#openSegment(records[0]?.position ?? 0));
    const bytes = Buffer.concat(records.flatMap((record) => [headerOf(record), record.body]));
    await file.appendFile(bytes);
    if (!WRITES_THROUGH) await file.datasync();
    this.#size += bytes.length;
    await this.#noteAcknowledged(records.at(-1)?.position ?? 0);
  }

  /** It needs no flush: after a power cut it may be behind the journal, but never ahead. */
  async #noteAcknowledged(position: number): Promise<void> {
    if (this.#acknowledgedPath === undefined) return;
    this.#acknowledged ??= await open(this.#acknowledgedPath, O_WRONLY | O_CREAT);
    writeSync(this.#acknowledged.fd, encodeAcknowledged(position), 0, undefined, 0);
  }

  async #openSegment(first: number): Promise<FileHandle> {
    // A segment that has this name already was torn in its first record.
    const flags = O_WRONLY | O_CREAT | O_TRUNC | (WRITES_THROUGH ? O_DSYNC : 0);
    this.#file = await open(join(this.#folder, segmentName(first)), flags);
    if (this.#segments.at(-1) !== first) this.#segments.push(first);
    if (process.platform !== 'win32') {
      // The file's name must be on disk too.
      const folder = await open(this.#folder);
      await folder.sync().finally(() => folder.close());
    }
    return this.#file;
  }

  async #closeSegment(): Promise<void> {
    const file = this.#file;
    this.#file = undefined;
    this.#size = 0;
    await file?.close().catch(() => {});
  }
}

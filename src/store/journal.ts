import { readdirSync } from 'node:fs';
import { type FileHandle, open, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';

// A record is a checksum of all that follows it (4 bytes), the body's length (4), its position (8) and the body.
const HEADER_BYTES = 16;
const SEGMENT_BYTES = 16 * 2 ** 20;

export interface JournalRecord {
  position: number;
  body: Uint8Array;
}

interface Waiting {
  body: Uint8Array;
  resolve(record: JournalRecord): void;
  reject(error: unknown): void;
}

const segmentName = (first: number): string => `${String(first).padStart(16, '0')}.log`;

/** The first position of each segment, in order. */
function listSegments(folder: string): number[] {
  return readdirSync(folder)
    .filter((name) => /^\d{16}\.log$/.test(name))
    .map((name) => Number.parseInt(name))
    .sort((a, b) => a - b);
}

function headerOf({ position, body }: JournalRecord): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32LE(body.length, 4);
  header.writeDoubleLE(position, 8);
  header.writeUInt32LE(crc32(body, crc32(header.subarray(4))), 0);
  return header;
}

/**
 * The records after a position. A record that is cut off was never acknowledged, and ends its segment.
 * One that is whole with a wrong checksum is damage: `onDamage` hears of it, and reading goes on.
 */
export async function* readJournal(
  folder: string,
  after: number,
  onDamage: (file: string) => void,
): AsyncGenerator<JournalRecord> {
  for (const first of listSegments(folder)) {
    const file = join(folder, segmentName(first));
    const bytes = await readFile(file);
    for (let start = 0, end = 0; start + HEADER_BYTES <= bytes.length; start = end) {
      const length = bytes.readUInt32LE(start + 4);
      end = start + HEADER_BYTES + length;
      if (length === 0 || end > bytes.length) break;
      const position = bytes.readDoubleLE(start + 8);
      if (crc32(bytes.subarray(start + 4, end)) !== bytes.readUInt32LE(start)) onDamage(file);
      else if (position > after)
        yield { position, body: Uint8Array.from(bytes.subarray(start + HEADER_BYTES, end)) };
    }
  }
}

/** Appends to segment files. Records that arrive during one flush share the next. */
export class Journal {
  readonly #folder: string;
  readonly #segments: number[];
  #next: number;
  #file: FileHandle | undefined;
  #size = 0;
  #waiting: Waiting[] = [];
  #writing: Promise<void> | undefined;

  /** `last` is the highest position in use, in the journal or in the state. */
  constructor(folder: string, last: number) {
    this.#folder = folder;
    this.#segments = listSegments(folder);
    this.#next = Math.max(last, this.#segments.at(-1) ?? 0) + 1;
  }

  /** Resolves, in the order of the calls, once the record is on disk. */
  append(body: Uint8Array): Promise<JournalRecord> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ body, resolve, reject });
      this.#writing ??= this.#drain();
    });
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
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) {
      const group = this.#waiting.map((waiting) => ({ ...waiting, position: this.#next++ }));
      this.#waiting = [];
      try {
        await this.#write(group);
        for (const { resolve, position, body } of group) resolve({ position, body });
      } catch (error) {
        // Nothing may follow a part of a record. Whole ones that stay are sent again, and dropped as repeats.
        await this.#file?.truncate(this.#size).catch(() => {});
        await this.#closeSegment(this.#size === 0);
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
    await file.datasync();
    this.#size += bytes.length;
  }

  async #openSegment(first: number): Promise<FileHandle> {
    this.#file = await open(join(this.#folder, segmentName(first)), 'ax');
    this.#segments.push(first);
    if (process.platform !== 'win32') {
      // The file's name must be on disk too.
      const folder = await open(this.#folder);
      await folder.sync().finally(() => folder.close());
    }
    return this.#file;
  }

  async #closeSegment(discard = false): Promise<void> {
    const file = this.#file;
    this.#file = undefined;
    this.#size = 0;
    if (!file) return;
    await file.close().catch(() => {});
    if (discard) await rm(join(this.#folder, segmentName(this.#segments.pop() ?? 0))).catch(() => {});
  }
}

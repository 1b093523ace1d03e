import { type FileHandle, mkdir, open, rename } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Exporter, Message } from './exporter.ts';

const MIB = 2 ** 20;
/** How far back a line that is sent again is recognised. */
const TAIL_BYTES = 8 * MIB;
const NEWLINE = Buffer.from('\n');

/** The end of a file as it was found. */
interface Tail {
  lines: Set<string>;
  /** A last line that was cut short. */
  torn: Buffer;
}

async function readTail(file: FileHandle, size: number): Promise<Tail> {
  const length = Math.min(size, TAIL_BYTES);
  const { buffer } = await file.read(Buffer.alloc(length), 0, length, size - length);
  const end = buffer.lastIndexOf(NEWLINE) + 1;
  return { lines: new Set(buffer.toString('utf8', 0, end).split('\n')), torn: buffer.subarray(end) };
}

/** What must follow a torn line for `bytes` to be in the file as whole lines. */
function continuation(torn: Buffer, bytes: Buffer): Buffer {
  return bytes.subarray(0, torn.length).equals(torn)
    ? bytes.subarray(torn.length)
    : Buffer.concat([NEWLINE, bytes]);
}

/**
 * Appends one JSON line for each message. After a crash or a failed write, the outbox sends again what may be
 * there already, so until a new line comes, lines are compared with the end of the file.
 */
export class FileExporter implements Exporter {
  readonly #path: string;
  readonly #rotateAt: number;
  #isCaughtUp = false;
  #tail: Tail | undefined;

  constructor(path: string, rotateMib = Infinity) {
    this.#path = path;
    this.#rotateAt = rotateMib * MIB;
  }

  async send(messages: readonly Message[]): Promise<void> {
    const lines = messages.map(({ body }) => JSON.stringify(body));
    try {
      if (await this.#append(lines)) return;
      await rename(this.#path, `${this.#path}.1`);
      await this.#append(lines);
    } catch (error) {
      this.#isCaughtUp = false;
      this.#tail = undefined;
      throw error;
    }
  }

  async stop(): Promise<void> {}

  /** Gives false, and writes nothing, when the file is full. */
  async #append(lines: readonly string[]): Promise<boolean> {
    await mkdir(dirname(this.#path), { recursive: true });
    // Opened anew each time, so that a file that was moved away needs no signal.
    const file = await open(this.#path, 'a+');
    try {
      const stats = await file.stat();
      if (this.#isCaughtUp && stats.size >= this.#rotateAt) return false;
      if (!this.#isCaughtUp && stats.isFile()) this.#tail ??= await readTail(file, stats.size);
      await file.appendFile(this.#missingBytes(lines));
      if (stats.isFile()) await file.datasync();
      return true;
    } finally {
      await file.close();
    }
  }

  #missingBytes(lines: readonly string[]): Buffer {
    const tail = this.#tail;
    const firstNew = lines.findIndex((line) => !tail?.lines.has(line));
    if (firstNew < 0) return Buffer.alloc(0);
    this.#isCaughtUp = true;
    this.#tail = undefined;
    const bytes = Buffer.from(`${lines.slice(firstNew).join('\n')}\n`);
    return tail ? continuation(tail.torn, bytes) : bytes;
  }
}

import type { Readable } from 'node:stream';
import { gunzipSync, inflateSync } from 'node:zlib';
import { SECOND } from '../../../core/records/time.ts';
import { free } from '../../../support/buffers.ts';
import { messageOf } from '../../../support/errors.ts';
import { Refusal } from './refusal.ts';

const MIB = 1024 * 1024;
/** Room for other requests beside the largest one. */
const SPARE_BYTES = 32 * MIB;
/** What a request and a chunk cost beyond their bytes, so that many tiny ones are not free to hold. */
const REQUEST_OVERHEAD = 16 * 1024;
const CHUNK_OVERHEAD = 256;
/** When memory is short, a body is refused if it takes this long to send `PROGRESS_BYTES`. */
const STALL_TIME = 2 * SECOND;
const PROGRESS_BYTES = MIB;
const MAX_DEFLATE_RATIO = 1032;
const MIN_CHUNK_BYTES = 16 * 1024;

export const COMPRESSIONS = ['identity', 'gzip', 'deflate'] as const;
export type Compression = (typeof COMPRESSIONS)[number];

/** The memory that one request holds until it is answered. */
export interface Lease {
  bytes: number;
  readonly since: number;
}

interface PendingBody {
  lease: Lease;
  /** When it began, or last completed another `PROGRESS_BYTES`. */
  advancedAt: number;
  abort(refusal: Refusal): void;
}

/** Reads request bodies within one budget of memory, however many senders there are. */
export class Bodies {
  readonly #maxBytes: number;
  readonly #timeout: number;
  readonly #pending = new Set<PendingBody>();
  #held = 0;

  constructor(maxMib: number, timeout: number) {
    this.#maxBytes = Math.floor(maxMib * MIB);
    this.#timeout = timeout;
  }

  checkSize(bytes: number): void {
    if (bytes > this.#maxBytes) throw this.#tooLarge();
  }

  /** `inspect` sees each chunk first, and may throw a `Refusal`. */
  read(stream: Readable, lease: Lease, inspect?: (chunk: Buffer) => void): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      this.#reserve(lease, REQUEST_OVERHEAD);
      const chunks: Buffer[] = [];
      let size = 0;
      const cleanUp = (): void => {
        clearTimeout(timer);
        this.#pending.delete(pending);
        stream.off('data', onData).off('end', onEnd).off('close', onClose);
        chunks.length = 0;
      };
      const abort = (refusal: unknown): void => {
        cleanUp();
        this.release(lease);
        reject(refusal);
      };
      const onData = (chunk: Buffer): void => {
        try {
          inspect?.(chunk);
          if ((size % PROGRESS_BYTES) + chunk.length >= PROGRESS_BYTES)
            pending.advancedAt = performance.now();
          this.checkSize((size += chunk.length));
          this.#reserve(lease, chunk.length + CHUNK_OVERHEAD);
          chunks.push(chunk);
        } catch (refusal) {
          abort(refusal);
        }
      };
      const onEnd = (): void => {
        resolve(Buffer.concat(chunks, size));
        // A chunk of HTTP/2 is a part of what the socket read, which other streams may share.
        for (const chunk of chunks) if (chunk.length === chunk.buffer.byteLength) free(chunk);
        cleanUp();
      };
      const onClose = (): void => abort(tooSlow());
      const pending: PendingBody = { lease, advancedAt: performance.now(), abort };
      const timer = setTimeout(onClose, this.#timeout);
      this.#pending.add(pending);
      stream.on('data', onData).on('end', onEnd).on('close', onClose);
    });
  }

  /** Synchronous, so that only one body at a time is being expanded. A compressed `body` is freed. */
  expand(body: Buffer, compression: Compression, lease: Lease): Buffer {
    if (compression === 'identity' || body.length === 0) return body;
    const hint = compression === 'gzip' ? this.#sizeHint(body) : 0;
    // A body for which there is no room is refused before the work of expanding it.
    this.release(lease);
    this.#reserve(lease, hint);
    const options = { maxOutputLength: this.#maxBytes, chunkSize: MIN_CHUNK_BYTES + hint };
    let expanded: Buffer;
    try {
      expanded = (compression === 'gzip' ? gunzipSync : inflateSync)(body, options);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') throw this.#tooLarge();
      throw new Refusal('undecodable', `The body is not valid ${compression}: ${messageOf(error)}.`);
    }
    free(body);
    this.release(lease);
    this.#reserve(lease, expanded.length + REQUEST_OVERHEAD);
    return expanded;
  }

  release(lease: Lease): void {
    this.#held -= lease.bytes;
    lease.bytes = 0;
  }

  /** A gzip stream ends with its size. Where that is believable, the output needs only one allocation. */
  #sizeHint(gzip: Buffer): number {
    const size = gzip.length >= 4 ? gzip.readUInt32LE(gzip.length - 4) : 0;
    return size <= Math.min(this.#maxBytes, gzip.length * MAX_DEFLATE_RATIO) ? size : 0;
  }

  #reserve(lease: Lease, bytes: number): void {
    const fits = (): boolean => this.#held + bytes <= this.#maxBytes + SPARE_BYTES;
    if (!fits()) this.#makeRoom(lease, fits);
    if (!fits()) throw overloaded();
    this.#held += bytes;
    lease.bytes += bytes;
  }

  /** Refuses stalled bodies first, and then newer ones. Otherwise large bodies could keep each other from finishing. */
  #makeRoom(lease: Lease, fits: () => boolean): void {
    const now = performance.now();
    for (const pending of this.#pending)
      if (!fits() && pending.lease !== lease && now - pending.advancedAt >= STALL_TIME)
        pending.abort(tooSlow());
    const later = [...this.#pending].filter((pending) => pending.lease.since > lease.since);
    for (const pending of later.sort((a, b) => b.lease.bytes - a.lease.bytes))
      if (!fits()) pending.abort(overloaded());
  }

  #tooLarge(): Refusal {
    const limit = `${this.#maxBytes / MIB} MiB, before or after decompression`;
    return new Refusal(
      'too_large',
      `The request is larger than ${limit}. Send smaller batches, or raise max_request_mib.`,
    );
  }
}

function overloaded(): Refusal {
  return new Refusal('overloaded', 'Too many requests are in progress; try again.');
}

function tooSlow(): Refusal {
  return new Refusal('too_slow', 'The request took too long to arrive; try again.');
}

// Bytes for the few records that are written for every span. Field by field, this is many times as fast as a
// general encoder, and leaves the garbage collector one object where there were dozens.
import { decode, encode } from './codec.ts';
import type { Dimensions } from './dimensions.ts';

const SCRATCH_BYTES = 2 ** 18;
/** The cache of dimensions starts again when it holds this many. */
const MAX_CACHED = 50_000;
const SHORT_TEXT = 100;

const textOfDimensions = new WeakMap<Dimensions, string>();
const dimensionsOfText = new Map<string, Dimensions>();

/** All packers write here, so one must be finished before the next begins. */
const scratch = Buffer.allocUnsafeSlow(SCRATCH_BYTES);

/** Writes fields one after another, with no names. An `Unpacker` must read them in the same order. */
export class Packer {
  #bytes = scratch;
  #at = 0;
  readonly #seen = new Map<string | object, number>();

  /** A whole number from 0 to 2³² − 1. */
  count(value: number): void {
    this.#reserve(5);
    for (; value > 127; value >>>= 7) this.#bytes[this.#at++] = value | 128;
    this.#bytes[this.#at++] = value;
  }

  number(value: number): void {
    if ((value & 0x3fffffff) === value) return this.count(value * 2);
    this.#reserve(9);
    this.#bytes[this.#at] = 1;
    this.#at = this.#bytes.writeDoubleLE(value, this.#at + 1);
  }

  optionalNumber(value: number | undefined): void {
    if (this.flag(value !== undefined)) this.number(value as number);
  }

  flag(value: boolean): boolean {
    this.count(value ? 1 : 0);
    return value;
  }

  /** Text that seldom repeats. */
  text(value: string): void {
    const { length } = value;
    if (length <= SHORT_TEXT) {
      this.#reserve(length + 1);
      const bytes = this.#bytes;
      const from = this.#at + 1;
      let all = 0;
      for (let index = 0; index < length; index++) all |= bytes[from + index] = value.charCodeAt(index);
      if (all < 128) {
        bytes[this.#at] = length;
        this.#at = from + length;
        return;
      }
    }
    const size = Buffer.byteLength(value);
    this.count(size);
    this.#reserve(size);
    this.#at += this.#bytes.write(value, this.#at);
  }

  /** Text that is written once, however often it comes. */
  name(value: string | undefined): void {
    if (this.#isNew(value)) this.text(value as string);
  }

  /** Equal ones are read back as one object. */
  dimensions(value: Dimensions | undefined): void {
    if (!this.#isNew(value) || !value) return;
    let text = textOfDimensions.get(value);
    if (text === undefined) textOfDimensions.set(value, (text = JSON.stringify(value)));
    this.text(text);
  }

  /** Any plain data. It is slow, so keep it for what is rare. */
  other(value: unknown): void {
    if (value === undefined) this.count(0);
    else this.bytes(encode(value));
  }

  bytes(value: Uint8Array): void {
    this.count(value.length);
    this.#reserve(value.length);
    this.#bytes.set(value, this.#at);
    this.#at += value.length;
  }

  finish(): Buffer {
    // Not from the pool, where one value that is kept would hold on to its neighbours.
    const packed = Buffer.allocUnsafeSlow(this.#at);
    this.#bytes.copy(packed, 0, 0, this.#at);
    return packed;
  }

  /** Writes 0 for nothing, 1 before a new value, and 2 and up for one that came before. */
  #isNew(value: string | object | undefined): boolean {
    const mark = value === undefined ? 0 : (this.#seen.get(value) ?? 1);
    this.count(mark);
    if (mark === 1) this.#seen.set(value as string | object, this.#seen.size + 2);
    return mark === 1;
  }

  #reserve(size: number): void {
    if (this.#at + size <= this.#bytes.length) return;
    const bytes = Buffer.allocUnsafeSlow(2 * (this.#at + size));
    this.#bytes.copy(bytes, 0, 0, this.#at);
    this.#bytes = bytes;
  }
}

export class Unpacker {
  readonly #bytes: Buffer;
  #at = 0;
  readonly #seen: unknown[] = [undefined, undefined];

  constructor(bytes: Uint8Array) {
    this.#bytes = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  count(): number {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      const byte = this.#bytes[this.#at++] as number;
      value |= (byte & 127) << shift;
      if (!(byte > 127)) return value >>> 0;
    }
  }

  number(): number {
    const doubled = this.count();
    if (doubled !== 1) return doubled >>> 1;
    this.#at += 8;
    return this.#bytes.readDoubleLE(this.#at - 8);
  }

  optionalNumber(): number | undefined {
    return this.flag() ? this.number() : undefined;
  }

  flag(): boolean {
    return this.count() === 1;
  }

  text(): string {
    const size = this.count();
    return this.#bytes.toString(undefined, this.#at, (this.#at += size));
  }

  name(): string | undefined {
    const mark = this.count();
    if (mark !== 1) return this.#seen[mark] as string | undefined;
    const text = this.text();
    this.#seen.push(text);
    return text;
  }

  dimensions(): Dimensions | undefined {
    const mark = this.count();
    if (mark !== 1) return this.#seen[mark] as Dimensions | undefined;
    const text = this.text();
    let value = dimensionsOfText.get(text);
    if (!value) {
      if (dimensionsOfText.size >= MAX_CACHED) dimensionsOfText.clear();
      dimensionsOfText.set(text, (value = JSON.parse(text) as Dimensions));
      textOfDimensions.set(value, text);
    }
    this.#seen.push(value);
    return value;
  }

  other<Value>(): Value | undefined {
    if (this.#bytes[this.#at] !== 0) return decode<Value>(this.bytes());
    this.#at++;
    return undefined;
  }

  bytes(): Buffer {
    const size = this.count();
    return this.#bytes.subarray(this.#at, (this.#at += size));
  }
}

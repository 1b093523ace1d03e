// Bytes for the few records that are written for every span. Field by field, this is many times as fast as a
// general encoder, and leaves the garbage collector one object where there were dozens.
import { decode, encode } from './codec.ts';
import type { Dimensions } from './dimensions.ts';
import { cachedByDimensions, NO_DIMENSIONS, withValues } from './shared-dimensions.ts';

/** The `Buffer.poolSize` for a thread that packs traces. A new pool costs as much as packing one. */
export const PACKING_POOL_BYTES = 2 ** 17;
const SCRATCH_BYTES = 2 ** 18;
/** Up to this length, a text's header is one byte. */
const SHORT_TEXT = 63;
/** Up to this many values, a linear search costs less than a map. */
const MAX_SEARCHED = 24;

/** All packers write here, so one must be finished before the next begins. */
const scratch = Buffer.allocUnsafeSlow(SCRATCH_BYTES);

/** A trace from format 1 may hold half a surrogate pair, which would not survive in other state. */
function parseDimensions(text: string): Dimensions {
  const wellFormed = (_name: string, value: unknown): unknown =>
    typeof value === 'string' ? value.toWellFormed() : value;
  return JSON.parse(text, text.includes('\\ud') ? wellFormed : undefined) as Dimensions;
}

/** A cache of parsed texts, by a hash of their bytes. A new text takes the slot of an older one. */
interface RecentTexts<Value> {
  /** A text, and then its value. */
  slots: (string | Value)[];
  parse(text: string): Value;
}

/** Marks an empty slot. No ASCII text is equal to it. */
const NO_TEXT = '\u0100';

const recentTexts = <Value>(count: number, parse: (text: string) => Value): RecentTexts<Value> => ({
  slots: Array<string>(2 * count).fill(NO_TEXT),
  parse,
});

/** Reusing a string saves V8 from hashing it again. */
const recentNames = recentTexts(2 ** 12, (text) => text);
const recentDimensions = recentTexts(2 ** 16, (text) => withValues(NO_DIMENSIONS, parseDimensions(text)));
const textOfDimensions = cachedByDimensions('text', (dimensions) => JSON.stringify(dimensions));

/** Writes fields one after another, with no names. An `Unpacker` must read them in the same order. */
export class Packer {
  #bytes = scratch;
  #at = 0;
  #seen: unknown[] = [];
  #places: Map<unknown, number> | undefined;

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
    this.#reserve(1);
    this.#bytes[this.#at++] = value ? 1 : 0;
    return value;
  }

  /** Text that seldom repeats. Its header is twice its size, and one more unless it is short ASCII. */
  text(value: string): void {
    const { length } = value;
    if (length <= SHORT_TEXT) {
      this.#reserve(length + 1);
      const bytes = this.#bytes;
      const from = this.#at + 1;
      let all = 0;
      for (let index = 0; index < length; index++) all |= bytes[from + index] = value.charCodeAt(index);
      if (all < 128) {
        bytes[this.#at] = 2 * length;
        this.#at = from + length;
        return;
      }
    }
    const size = Buffer.byteLength(value);
    this.count(2 * size + 1);
    this.#reserve(size);
    this.#at += this.#bytes.write(value, this.#at);
  }

  /** Text that is written once, however often it comes. */
  name(value: string | undefined): void {
    if (this.#isNew(value)) this.text(value as string);
  }

  /** Equal ones are read back as one object. */
  dimensions(value: Dimensions | undefined): void {
    if (this.#isNew(value) && value) this.text(textOfDimensions(value));
  }

  /** Any plain data. It is slow, so keep it for what is rare. */
  other(value: unknown): void {
    if (value === undefined) this.count(0);
    else this.#append(encode(value));
  }

  /** A part that can be read on its own, or passed on unread: either its bytes, or what `write` writes. */
  section<Value>(value: Value | Uint8Array, write: (packer: Packer, value: Value) => void): void {
    this.#reserve(4);
    const start = (this.#at += 4);
    if (value instanceof Uint8Array) this.#copy(value);
    else {
      const [seen, places] = [this.#seen, this.#places];
      [this.#seen, this.#places] = [[], undefined];
      write(this, value);
      [this.#seen, this.#places] = [seen, places];
    }
    this.#bytes.writeUInt32LE(this.#at - start, start - 4);
  }

  finish(): Buffer {
    const packed = Buffer.allocUnsafe(this.#at);
    this.#bytes.copy(packed, 0, 0, this.#at);
    return packed;
  }

  /** Writes 0 for nothing, 1 before a new value, and 2 and up for one that came before. */
  #isNew(value: string | object | undefined): boolean {
    if (value === undefined) return this.flag(false);
    const seen = this.#seen;
    const place = this.#places ? (this.#places.get(value) ?? -1) : seen.indexOf(value);
    this.count(place + 2);
    if (place >= 0) return false;
    if (this.#places) this.#places.set(value, this.#places.size);
    else if (seen.push(value) > MAX_SEARCHED) this.#places = new Map(seen.map((known, at) => [known, at]));
    return true;
  }

  #append(value: Uint8Array): void {
    this.count(value.length);
    this.#copy(value);
  }

  #copy(value: Uint8Array): void {
    this.#reserve(value.length);
    this.#bytes.set(value, this.#at);
    this.#at += value.length;
  }

  #reserve(size: number): void {
    if (this.#at + size > this.#bytes.length) this.#grow(size);
  }

  #grow(size: number): void {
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
    return this.#bytes[this.#at++] === 1;
  }

  text(): string {
    const header = this.count();
    const start = this.#at;
    this.#at += header >>> 1;
    return this.#bytes.toString(header & 1 ? undefined : 'latin1', start, this.#at);
  }

  name(): string | undefined {
    const mark = this.count();
    if (mark !== 1) return this.#seen[mark] as string | undefined;
    return this.#remember(this.#recent(recentNames));
  }

  /** Reads what `name` wrote, for one that repeats only here, such as a trace id. */
  id(): string | undefined {
    const mark = this.count();
    return mark === 1 ? this.#remember(this.text()) : (this.#seen[mark] as string | undefined);
  }

  dimensions(): Dimensions | undefined {
    const mark = this.count();
    if (mark !== 1) return this.#seen[mark] as Dimensions | undefined;
    return this.#remember(this.#recent(recentDimensions));
  }

  other<Value>(): Value | undefined {
    const size = this.count();
    return size === 0 ? undefined : decode<Value>(this.#bytes.subarray(this.#at, (this.#at += size)));
  }

  section(): Buffer {
    const start = this.#at + 4;
    return this.#bytes.subarray(start, (this.#at = start + this.#bytes.readUInt32LE(start - 4)));
  }

  #remember<Value>(value: Value): Value {
    this.#seen.push(value);
    return value;
  }

  #recent<Value>({ slots, parse }: RecentTexts<Value>): Value {
    const bytes = this.#bytes;
    const size = this.count() >>> 1;
    const start = this.#at;
    const end = (this.#at += size);
    let hash = size;
    let all = 0;
    for (let at = start; at < end; at++) {
      all |= bytes[at] as number;
      hash = (Math.imul(hash, 31) + (bytes[at] as number)) | 0;
    }
    if (all > 127) return parse(bytes.toString(undefined, start, end));
    const slot = (Math.imul(hash, 0x9e3779b1) >>> 14) & (slots.length - 2);
    const recent = slots[slot] as string;
    let same = 0;
    if (recent.length === size) while (same < size && recent.charCodeAt(same) === bytes[start + same]) same++;
    if (same !== size || recent.length !== size) {
      const text = bytes.toString('latin1', start, end);
      slots[slot + 1] = parse(text);
      slots[slot] = text;
    }
    return slots[slot + 1] as Value;
  }
}

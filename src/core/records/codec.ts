import { Packr } from 'msgpackr';

const LARGE = 2 ** 20;

const packr = new Packr({ moreTypes: true, copyBuffers: true });

/** Plain data to bytes, for state, the journal and internal topics. Each result can be read on its own. */
export function encode(value: unknown): Buffer {
  const bytes = packr.pack(value);
  // The encoder would keep a buffer of four times that size for good.
  if (bytes.length > LARGE) packr.useBuffer(Buffer.allocUnsafeSlow(LARGE));
  return bytes;
}

export function decode<Value>(bytes: Uint8Array): Value {
  return packr.unpack(bytes) as Value;
}

/** Reads results of `encode` that lie end to end. */
export function decodeAll<Value>(bytes: Uint8Array): Value[] {
  return packr.unpackMultiple(bytes) as Value[];
}

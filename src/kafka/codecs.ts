// Reading only: we write without compression. Each codec stops at the limit, so a bomb costs no more than that.
import { createRequire } from 'node:module';
import { gunzipSync } from 'node:zlib';
import { Decompress } from 'fzstd';
import { CompressionCodecs, CompressionTypes } from './kafkajs.ts';

const load = createRequire(import.meta.url);
const snappy: { uncompress(block: Buffer, limit: number): Buffer } = load('snappyjs');
const lz4: {
  decompressBound(frame: Buffer): number;
  decompressFrame(frame: Buffer, into: Buffer): number;
} = load('lz4js');

export const MAX_BATCH_BYTES = 64 * 2 ** 20;
const TOO_LARGE = 'it holds more than 64 MiB';

const XERIAL_MAGIC = Buffer.from('82534e4150505900', 'hex');
const XERIAL_HEADER_BYTES = 16;
const LZ4_BLOCK_CHECKSUMS = 0x10;

/** Java writes a header and many blocks; other clients write one bare block. */
function unsnappy(bytes: Buffer): Buffer {
  if (!bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC))
    return snappy.uncompress(bytes, MAX_BATCH_BYTES);
  const blocks: Buffer[] = [];
  let room = MAX_BATCH_BYTES;
  for (let start = XERIAL_HEADER_BYTES; start < bytes.length;) {
    const end = start + 4 + bytes.readUInt32BE(start);
    const block = snappy.uncompress(bytes.subarray(start + 4, end), room);
    blocks.push(block);
    room -= block.length;
    start = end;
  }
  return Buffer.concat(blocks);
}

function unlz4(frame: Buffer): Buffer {
  // lz4js would return wrong bytes for these, without an error.
  if (frame.readUInt8(4) & LZ4_BLOCK_CHECKSUMS) throw new Error('LZ4 block checksums are not supported');
  const into = Buffer.alloc(Math.min(lz4.decompressBound(frame), MAX_BATCH_BYTES));
  const size = lz4.decompressFrame(frame, into);
  if (size > into.length) throw new Error(TOO_LARGE);
  return into.subarray(0, size);
}

function unzstd(frame: Buffer): Buffer {
  const chunks: Uint8Array[] = [];
  let size = 0;
  new Decompress((chunk) => {
    if ((size += chunk.length) > MAX_BATCH_BYTES) throw new Error(TOO_LARGE);
    chunks.push(chunk);
  }).push(frame, true);
  return Buffer.concat(chunks);
}

const gunzip = (bytes: Buffer): Buffer => gunzipSync(bytes, { maxOutputLength: MAX_BATCH_BYTES });

const stockGzip = CompressionCodecs[CompressionTypes.GZIP]();
CompressionCodecs[CompressionTypes.GZIP] = () => ({ ...stockGzip, decompress: gunzip });
CompressionCodecs[CompressionTypes.Snappy] = () => ({ decompress: unsnappy });
CompressionCodecs[CompressionTypes.LZ4] = () => ({ decompress: unlz4 });
CompressionCodecs[CompressionTypes.ZSTD] = () => ({ decompress: unzstd });

// Which records of a fetch are committed, and how far the fetch reaches. Stock kafkajs gets both wrong: it
// leaks records where aborted transactions overlap, and stalls on batches that compaction has emptied.
import { messageOf } from '../support/errors.ts';
import { MAX_BATCH_BYTES } from './codecs.ts';
import { decodeBatch, Decoder } from './kafkajs.ts';

/** Where the fields of a record batch's header lie. */
const AT = { length: 8, body: 12, magic: 16, attributes: 21, lastOffsetDelta: 23, producerId: 43 };
const CURRENT_MAGIC = 2;
const TRANSACTIONAL = 0x10;
const CONTROL = 0x20;
const ABORT_MARKER = 0;

export interface KafkaRecord {
  offset: number;
  key: Buffer | null;
  value: Buffer | null;
  /** Set on a placeholder for a whole batch that cannot be read, with the batch's last offset. It gives the cause. */
  damage?: string;
}

export interface AbortedTransaction {
  producerId: string;
  firstOffset: number;
}

async function recordsOf(batch: Buffer, lastOffset: number): Promise<KafkaRecord[]> {
  try {
    const { records } = await decodeBatch(new Decoder(batch));
    return records.map(({ offset, key, value }) => ({ offset: Number(offset), key, value }));
  } catch (error) {
    return [{ offset: lastOffset, key: null, value: null, damage: messageOf(error) }];
  }
}

/** The committed records from offset `from` on, and the offset after the last batch that was looked at. */
export async function readBatches(
  bytes: Buffer,
  from: number,
  aborted: readonly AbortedTransaction[],
): Promise<{ records: KafkaRecord[]; next: number }> {
  const ahead = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<string>();
  const records: KafkaRecord[] = [];
  let next = from;
  let size = 0;
  for (let start = 0; start + AT.body <= bytes.length && size < MAX_BATCH_BYTES;) {
    const end = start + AT.body + bytes.readUInt32BE(start + AT.length);
    // A fetch ends where its size limit falls, often inside a batch.
    if (end > bytes.length) break;
    const batch = bytes.subarray(start, end);
    const firstOffset = Number(batch.readBigInt64BE());
    start = end;
    if (batch.readInt8(AT.magic) !== CURRENT_MAGIC) {
      records.push({
        offset: firstOffset,
        key: null,
        value: null,
        damage: 'its format is older than Kafka 0.11',
      });
      next = firstOffset + 1;
      continue;
    }
    const lastOffset = firstOffset + batch.readInt32BE(AT.lastOffsetDelta);
    const attributes = batch.readInt16BE(AT.attributes);
    const producerId = String(batch.readBigInt64BE(AT.producerId));
    for (let first = ahead.at(-1); first && first.firstOffset <= lastOffset; first = ahead.at(-1)) {
      aborting.add(first.producerId);
      ahead.pop();
    }
    next = Math.max(next, lastOffset + 1);
    if (attributes & TRANSACTIONAL && aborting.has(producerId)) {
      const [marker] = attributes & CONTROL ? await recordsOf(batch, lastOffset) : [];
      if (marker?.key?.readInt16BE(2) === ABORT_MARKER) aborting.delete(producerId);
    } else if (!(attributes & CONTROL)) {
      for (const record of await recordsOf(batch, lastOffset)) {
        if (record.offset >= from) records.push(record);
        size += record.damage ? MAX_BATCH_BYTES : (record.value?.length ?? 0);
      }
    }
  }
  return { records, next };
}

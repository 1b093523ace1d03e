// The body of a Produce request, in one buffer. kafkajs copies each record seven times, into buffers that it first
// fills with zeros, which cost a cluster as much CPU as decoding its spans.
import crc32c from 'crc-32/crc32c.js';
import type { ByTopic, OutgoingRecord, ProducerId } from './kafkajs.ts';

const ALL_REPLICAS = -1;
const NONE = -1;
const MAGIC = 2;
const TRANSACTIONAL = 0x10;
/** No fewer bytes than a request, a partition, a record or a header needs beside its text. */
const OVERHEAD = 80;

export interface ProduceRequest extends Partial<ProducerId> {
  timeout: number;
  topicData: ByTopic<{ partition: number; firstSequence: number; messages: OutgoingRecord[] }>;
}

type Text = string | Buffer | null | undefined;

const lengthOf = (text: Text): number =>
  text === null || text === undefined ? NONE : Buffer.byteLength(text);
const zigzag = (value: number): number => (value << 1) ^ (value >> 31);
const varintSize = (value: number): number => Math.max(1, Math.ceil((32 - Math.clz32(zigzag(value))) / 7));

function fieldSize(text: Text): number {
  const length = lengthOf(text);
  return varintSize(length) + Math.max(0, length);
}

/** Of a record's key, value and headers. */
function contentsSize({ key, value, headers = {} }: OutgoingRecord): number {
  const entries = Object.entries(headers);
  const ofHeaders = entries.reduce((sum, [name, text]) => sum + fieldSize(name) + fieldSize(text), 0);
  return fieldSize(key) + fieldSize(value) + varintSize(entries.length) + ofHeaders;
}

class Writer {
  readonly bytes: Buffer;
  at = 0;

  constructor(size: number) {
    this.bytes = Buffer.allocUnsafe(size);
  }

  int(size: 1 | 2 | 4, value: number): void {
    this.at = this.bytes.writeIntBE(value, this.at, size);
  }

  long(value: number | string): void {
    this.at = this.bytes.writeBigInt64BE(BigInt(value), this.at);
  }

  varint(value: number): void {
    let rest = zigzag(value);
    for (; rest > 127; rest >>>= 7) this.bytes[this.at++] = rest | 128;
    this.bytes[this.at++] = rest;
  }

  string(text: string | undefined): void {
    this.int(2, lengthOf(text));
    this.#copy(text);
  }

  field(text: Text): void {
    this.varint(lengthOf(text));
    this.#copy(text);
  }

  /** Puts four bytes before what `write` writes, such as its size. */
  prefixed(prefixOf: (written: Buffer) => number, write: () => void): void {
    const start = (this.at += 4);
    write();
    this.bytes.writeInt32BE(prefixOf(this.bytes.subarray(start, this.at)), start - 4);
  }

  #copy(text: Text): void {
    if (text)
      this.at += typeof text === 'string' ? this.bytes.write(text, this.at) : text.copy(this.bytes, this.at);
  }
}

const sizeOf = ({ length }: Buffer): number => length;

function writeRecord(writer: Writer, record: OutgoingRecord, index: number): void {
  const headers = Object.entries(record.headers ?? {});
  // Two zero bytes follow the size: no attributes, and the batch's own time.
  writer.varint(2 + varintSize(index) + contentsSize(record));
  writer.int(2, 0);
  writer.varint(index);
  writer.field(record.key);
  writer.field(record.value);
  writer.varint(headers.length);
  for (const text of headers.flat()) writer.field(text);
}

function writeBatch(
  writer: Writer,
  { transactionalId, producerId, producerEpoch = 0 }: ProduceRequest,
  { firstSequence, messages }: ProduceRequest['topicData'][number]['partitions'][number],
): void {
  const now = Date.now();
  // The broker sets the first offset and the leader's epoch.
  writer.long(0);
  writer.prefixed(sizeOf, () => {
    writer.int(4, 0);
    writer.int(1, MAGIC);
    writer.prefixed(crc32c.buf, () => {
      writer.int(2, transactionalId ? TRANSACTIONAL : 0);
      writer.int(4, messages.length - 1);
      writer.long(now);
      writer.long(now);
      writer.long(producerId ?? NONE);
      writer.int(2, producerEpoch);
      writer.int(4, firstSequence);
      writer.int(4, messages.length);
      messages.forEach((record, index) => writeRecord(writer, record, index));
    });
  });
}

/** Versions 3 to 7 of the request have this body, so it needs Kafka 0.11. */
export function encodeProduce(request: ProduceRequest): Buffer {
  const { transactionalId, timeout, topicData } = request;
  let size = OVERHEAD + lengthOf(transactionalId);
  for (const { topic, partitions } of topicData)
    for (const { messages } of partitions)
      size += messages.reduce(
        (sum, record) => sum + OVERHEAD + contentsSize(record),
        OVERHEAD + lengthOf(topic),
      );
  const writer = new Writer(size);
  writer.string(transactionalId);
  writer.int(2, ALL_REPLICAS);
  writer.int(4, timeout);
  writer.int(4, topicData.length);
  for (const { topic, partitions } of topicData) {
    writer.string(topic);
    writer.int(4, partitions.length);
    for (const batch of partitions) {
      writer.int(4, batch.partition);
      writer.prefixed(sizeOf, () => writeBatch(writer, request, batch));
    }
  }
  return writer.bytes.subarray(0, writer.at);
}

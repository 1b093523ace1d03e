// A batch is all that one job sends to one partition in one transaction.
import type { z } from 'zod';
import { decode, encode } from '../../core/records/codec.ts';
import type { Output } from '../../core/records/outputs.ts';
import type { DeliveryResult } from '../../core/records/streams.ts';
import type { CURSOR, OUTPUT_BATCH, STAGE_BATCH } from '../../core/stored/cluster.ts';
import type { KafkaRecord } from '../../kafka/batches.ts';
import type { TopicPartition } from '../../kafka/connection.ts';
import type { Tail } from '../../kafka/tail.ts';
import type { Write } from '../../kafka/writer.ts';
import { migrateOutputs } from '../../storage/migrations/index.ts';
import { readPart, toParts } from './format.ts';
import { packOutputs, unpackOutputs } from './packed-outputs.ts';
import type { TimeMark } from './watermark.ts';

export type StageContents = z.output<typeof STAGE_BATCH>;
export type OutputContents = z.output<typeof OUTPUT_BATCH>;
export type Cursor = z.output<typeof CURSOR>;

/** What a batch for the views and the exporters says, in the present format. */
export interface Outputs {
  outputs: Output[];
  carried: Output[];
  dispatches: DeliveryResult[];
  progress: TimeMark | undefined;
}

export interface Batch<Contents> {
  sender: string;
  /** Of its first part. */
  offset: number;
  /** It lies before the cursor from which this reader began, and is read again only for what was held back. */
  isRepeat: boolean;
  /** The format in which it was written. */
  format: number;
  contents: Contents;
}

export function toBatch(
  target: TopicPartition,
  sender: string,
  contents: StageContents | OutputContents,
): Write {
  return { ...target, records: toParts(encode(contents)).map((value) => ({ key: sender, value })) };
}

export const outputContents = (outputs: readonly Output[]): OutputContents =>
  outputs.length > 0 ? { outputs: packOutputs(outputs) } : {};

export function outputsOf({ format, contents }: Batch<OutputContents>): Outputs {
  const { outputs = [], carried = [], dispatches = [], progress } = contents;
  return {
    outputs: migrateOutputs(format, Array.isArray(outputs) ? (outputs as Output[]) : unpackOutputs(outputs)),
    carried: migrateOutputs(format, carried as Output[]),
    dispatches,
    progress,
  };
}

/** Joins the parts of batches, which those of other senders may separate. */
export class BatchReader<Contents> {
  readonly tail: Tail;
  readonly #onDamage: () => void;
  readonly #begun = new Map<string, { offset: number; bodies: Buffer[] }>();
  #seenBefore: number;

  /** `tail` must stand at the cursor's `resume`. */
  constructor(tail: Tail, { read }: Cursor, onDamage: () => void) {
    this.tail = tail;
    this.#seenBefore = read;
    this.#onDamage = onDamage;
  }

  get cursor(): Cursor {
    const { position } = this.tail;
    const resume = Math.min(position, ...[...this.#begun.values()].map(({ offset }) => offset));
    return { resume, read: Math.max(position, this.#seenBefore) };
  }

  get isRepeating(): boolean {
    return this.tail.position < this.#seenBefore;
  }

  async read(wait: number): Promise<Batch<Contents>[]> {
    const asked = this.tail.position;
    const { records, next } = await this.tail.read(wait);
    if (next < asked) this.#seenBefore = 0;
    return records.flatMap((record) => this.#join(record) ?? []);
  }

  #join({ offset, key, value }: KafkaRecord): Batch<Contents> | undefined {
    const sender = String(key);
    const isRepeat = offset < this.#seenBefore;
    const part = readPart(value);
    if (part?.index === 0) this.#begun.set(sender, { offset, bodies: [] });
    const begun = this.#begun.get(sender);
    if (part && begun?.bodies.length === part.index) {
      if (begun.bodies.push(part.body) < part.count) return undefined;
      this.#begun.delete(sender);
      try {
        const contents = decode<Contents>(Buffer.concat(begun.bodies));
        return { sender, offset: begun.offset, isRepeat, format: part.format, contents };
      } catch {
        // It is counted below, as any other record that is not ours.
      }
    }
    // A repeat can be the end of a batch that was handled in full.
    if (!isRepeat) this.#onDamage();
    return undefined;
  }
}

// The records of a cluster's topics. Each value is a header (`hosts/cluster/format.ts`) and then one of these, as
// MessagePack. A state topic also holds the tables of its stage, under the keys of `hosts/cluster/changelog.ts`.
import { z } from 'zod';
import { maybe, number } from './table.ts';

const text = z.string();
const bytes = z.custom<Uint8Array>((value) => value instanceof Uint8Array);

/** How far a sender has come. It sends nothing earlier than `time` from now on. */
export const TIME_MARK = z.strictObject({
  time: number,
  /** Wall-clock time. All input that Kafka had by then is covered. */
  asOf: number,
  /** The sender is a source, and had read all of its partition. */
  caughtUp: z.boolean(),
});

/** From one stage to the next. */
export const STAGE_BATCH = z.strictObject({
  /** Absent between the shards of one stage, which do not wait for each other. */
  mark: TIME_MARK.optional(),
  /** `bytes` are `ENVELOPES`, in order of time. They are not decoded until the first is due. */
  envelopes: z.strictObject({ firstAt: number, bytes }).optional(),
});

export const ENVELOPES = z.strictObject({
  entries: z.array(
    z.union([
      z.strictObject({ at: number, from: text, operator: text, key: text, message: z.unknown() }),
      /** A time, and a count of the next `steps`, all of one trace. -1 and -2 stand for the next of `sides`. */
      z.tuple([number, number]),
    ]),
  ),
  /** Both are packed by `records/packed-steps.ts`. Format 1 has no `sides`. */
  steps: bytes,
  sides: bytes.optional(),
});

/** For the views and the exporters. */
export const OUTPUT_BATCH = z.strictObject({
  /** Packed by `hosts/cluster/packed-outputs.ts`. Format 1 has a list. */
  outputs: z.union([bytes, z.array(z.unknown())]).optional(),
  /** What a local instance had published already when it moved into the cluster. Views take it; exporters do not. */
  carried: z.array(z.unknown()).optional(),
  /** The results of sending events to exporters. */
  dispatches: z
    .array(z.strictObject({ exporter: text, anomaly: text, event: text, time: number, error: maybe(text) }))
    .optional(),
  /** How far the last stage has come. */
  progress: TIME_MARK.optional(),
});

/** All batches that end before `read` have been seen. Reading resumes at `resume`, which may be earlier. */
export const CURSOR = z.strictObject({ resume: number, read: number });

export const SENDER_PROGRESS = z.strictObject({
  time: number,
  asOf: number,
  /** The highest time of any sender when this one's last mark came. */
  witnessed: number,
});

/** At a commit, each envelope that was read has been handled if, and only if, it is not later than `time`. */
export const STAGE_CHECKPOINT = z.strictObject({
  /** Of the shard's state. Format 1 did not say. */
  format: number.optional(),
  cursor: CURSOR,
  time: number,
  senders: z.map(text, SENDER_PROGRESS),
});

export const SOURCE_CHECKPOINT = z.strictObject({
  offset: number,
  /** The fingerprint of the last record that was read. It shows whether the topic was deleted and made anew. */
  witness: z.strictObject({ offset: number, checksum: number }).optional(),
  time: number,
  savedAt: number,
});

/** `done` records of the stream that follow the cursor have been sent. */
export const EXPORT_CHECKPOINT = z.strictObject({ cursor: CURSOR, done: number });

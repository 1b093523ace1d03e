// Reads spans, places them in stream time and sends them to the shard of their trace.
import type { z } from 'zod';
import type { ConnectionSettings } from '../../config/sections/kafka.ts';
import { MINUTE, SECOND } from '../../core/records/time.ts';
import type { SOURCE_CHECKPOINT } from '../../core/stored/cluster.ts';
import { type Item, stampItems } from '../../core/topology.ts';
import { lineOptionsOf } from '../../input/lines/summary.ts';
import { fingerprintOf, isSameLog } from '../../input/receivers/kafka/bookmarks.ts';
import { DeadLetters } from '../../input/receivers/kafka/dead-letters.ts';
import { contentsOf, decodeRecords } from '../../input/receivers/kafka/records.ts';
import type { Bookmark, Partition } from '../../input/receivers/receiver.ts';
import type { KafkaRecord } from '../../kafka/batches.ts';
import { Connection } from '../../kafka/connection.ts';
import { startOffset } from '../../kafka/offsets.ts';
import { edgeOffset } from '../../kafka/reader.ts';
import { Tail } from '../../kafka/tail.ts';
import { wallClock } from '../../support/wall-clock.ts';
import { StreamClock } from '../clock.ts';
import { admit } from '../intake.ts';
import { SenderClocks } from '../sender-clocks.ts';
import { restore } from './changelog.ts';
import { forward } from './forward.ts';
import { readItems } from './input.ts';
import type { Job, JobContext, JobStep } from './job.ts';
import { offsetMirror, purger } from './offset-followers.ts';
import { kafkaReceivers, type SourceSpec } from './plan.ts';

/** An idle source sends a time mark this often. */
const MARK_INTERVAL = SECOND;
/** Senders retry through a shorter stop, and a takeover is shorter too. */
const SHORTEST_GAP = MINUTE;
/** A step reads on while there is a backlog, since one large transaction costs less than many small ones. */
const STEP_ITEMS = 10_000;
/** Items a second, in one partition. */
const HEAVY_RATE = 500;

export type SourceCheckpoint = z.output<typeof SOURCE_CHECKPOINT>;

interface Fetched {
  items: Item[];
  witness?: Bookmark['witness'] | undefined;
  /** Counts them, once they are committed. */
  acknowledge?(): void;
}

/** How the records of one kind of topic become items. */
interface Feed {
  settings: ConnectionSettings;
  findStart(saved: SourceCheckpoint | undefined): Promise<number>;
  read(records: readonly KafkaRecord[], partition: Partition): Promise<Fetched>;
  advance(offset: number): void;
}

function ownFeed({ input }: SourceSpec, context: JobContext): Feed {
  const { config, counters } = context.shared;
  return {
    settings: config.service.cluster,
    findStart: async (saved) => saved?.offset ?? edgeOffset(context.connection, input, 'earliest'),
    read: async (records) => ({ items: readItems(records, counters) }),
    advance: purger(context, input),
  };
}

function receiverFeed({ input, receiver }: SourceSpec, context: JobContext): Feed {
  const { shared, signal } = context;
  const [id, settings] = kafkaReceivers(shared.config).find(([candidate]) => candidate === receiver) ?? [];
  if (!id || !settings) throw new Error(`There is no receiver ${receiver}.`);
  const connection = new Connection(settings, signal);
  const senderClocks = new SenderClocks();
  const deadLetters = new DeadLetters(id, settings.dead_letter_topic, connection, shared);
  return {
    settings,
    async findStart(saved) {
      const isValid = saved && (!saved.witness || (await isSameLog(connection, input, saved.witness)));
      return isValid ? saved.offset : startOffset(connection, settings.group_id, input);
    },
    async read(records, partition) {
      const { config, reader, counters } = shared;
      const decoding = {
        encoding: settings.encoding,
        wanted: reader.wanted,
        lineOptions: lineOptionsOf(config),
      };
      const { decoded, letters } = decodeRecords(records, input, decoding);
      const { items, acknowledge } = admit(
        { receiver: id, ...contentsOf(decoded), partition },
        reader,
        wallClock.now(),
        senderClocks,
      );
      await deadLetters.send(letters);
      const last = decoded.at(-1);
      return {
        items,
        witness: last && fingerprintOf(last),
        acknowledge: () => records.length > 0 && acknowledge(counters),
      };
    },
    advance: offsetMirror(context, connection, settings.group_id, input),
  };
}

export async function openSourceJob(spec: SourceSpec, context: JobContext): Promise<Job> {
  const feed = spec.receiver === undefined ? ownFeed(spec, context) : receiverFeed(spec, context);
  const saved = await restore<SourceCheckpoint>(context);
  let last: SourceCheckpoint = { time: 0, savedAt: 0, ...saved, offset: await feed.findStart(saved) };
  const tail = new Tail(feed.settings, spec.input, last.offset, context);
  const clock = new StreamClock(last.time, last.savedAt, SHORTEST_GAP);
  let asOf = 0;
  let isHeavy = false;

  async function step(): Promise<JobStep> {
    const parts: Fetched[] = [];
    let size = 0;
    let wait = tail.lag > 0 ? 0 : MARK_INTERVAL - (Date.now() % MARK_INTERVAL);
    const deadline = performance.now() + MARK_INTERVAL;
    do {
      const { records } = await tail.read(wait);
      const part = await feed.read(records, { name: spec.name, backlog: tail.lag > 0 });
      parts.push(part);
      size += part.items.length;
      wait = 0;
    } while (tail.lag > 0 && size < STEP_ITEMS && performance.now() < deadline);

    const wall = wallClock.now();
    const from = last.time;
    const caughtUp = tail.lag === 0;
    const items = parts.flatMap((part) => part.items);
    clock.observe(items, wall, { name: spec.name, backlog: !caughtUp });
    const { time, items: withGaps } = clock.inputOf(items, wall);
    const stamped = stampItems(withGaps, from, time);
    if (caughtUp) asOf = wall;
    isHeavy = items.length * SECOND >= HEAVY_RATE * Math.max(wall - last.savedAt, MARK_INTERVAL / 2);
    const witness = parts.findLast((part) => part.witness)?.witness ?? last.witness;
    last = { offset: tail.position, witness, time, savedAt: wall };
    return {
      writes: forward(context.shared, spec.name, 'tasks', stamped, { time, asOf, caughtUp }),
      checkpoint: last,
      committed() {
        for (const part of parts) part.acknowledge?.();
        feed.advance(last.offset);
      },
    };
  }

  return {
    get backlog() {
      return tail.lag;
    },
    get isHeavy() {
      return isHeavy;
    },
    step,
  };
}

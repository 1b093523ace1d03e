// Runs one shard of one stage: in order of stream time, and never past its slowest sender.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import type { z } from 'zod';
import { coreSettingsOf } from '../../config/schema.ts';
import { shardOf } from '../../core/engine/shards.ts';
import type { Sink } from '../../core/engine/stage.ts';
import type { Output } from '../../core/records/outputs.ts';
import { SECOND } from '../../core/records/time.ts';
import type { STAGE_CHECKPOINT } from '../../core/stored/cluster.ts';
import { FORMAT_VERSION } from '../../core/stored/version.ts';
import { STAGES } from '../../core/topology.ts';
import { pause } from '../../kafka/errors.ts';
import { Tail } from '../../kafka/tail.ts';
import type { Write } from '../../kafka/writer.ts';
import { migrateShard } from '../../storage/migrations/index.ts';
import type { DiskStore } from '../../storage/store/cached-table.ts';
import { Failure, messageOf } from '../../support/errors.ts';
import { wallClock } from '../../support/wall-clock.ts';
import { BatchReader, outputContents, type StageContents, toBatch } from './batches.ts';
import { ChangelogStore, openScratch } from './changelog-store.ts';
import { restore } from './changelog.ts';
import { forgetInShard, hasErased, isForget } from './forgetting.ts';
import { type AnyRecord, deliver, forward, stageOf } from './forward.ts';
import { HeldEnvelopes } from './held-envelopes.ts';
import type { Job, JobContext, JobStep } from './job.ts';
import { purger } from './offset-followers.ts';
import { type ClusterConfig, stageJobs, type StageSpec } from './plan.ts';
import { shardsOf, topicOf } from './topics.ts';
import { type TimeMark, Watermark } from './watermark.ts';
import { joinTraces } from './whole-traces.ts';

const FETCH_WAIT = SECOND;
/** Even with no output, a shard reports its progress this often. */
const MARK_INTERVAL = 2 * SECOND;
/** Stream time is handled in slices, and a step ends after the slice that uses up its CPU time. */
const SLICE = 5 * SECOND;
const STEP_TIME = 250;
const FETCHES_PER_STEP = 8;
/** Senders commit at about one time. After a batch that frees no work, the next fetch waits for several more. */
const GATHER_WAIT = 20;
/**
 * After a step with this many envelopes, a shard of the tasks stage waits for a new mark from every source, though no
 * longer than this. A trace's spans come through several sources, and are then worked out together.
 */
const HEAVY = { envelopes: 1000, longestWait: 3 * SECOND };
/** A shard that has answered a request expects more for this long. */
const AWAITED_FOR = 60 * SECOND;

export type StageCheckpoint = z.output<typeof STAGE_CHECKPOINT>;

export const scratchFolder = (dataDir: string): string => join(dataDir, 'shards');

const EVENT_KINDS = new Set<Output['kind']>([
  'anomaly',
  'verdict',
  'intervention',
  'applied',
  'limits',
  'limits_changed',
]);
const isEvent = ({ kind }: Output): boolean => EVENT_KINDS.has(kind);

export function migrateState(
  { name, stage, input }: StageSpec,
  store: DiskStore,
  checkpoint: StageCheckpoint | undefined,
  config: ClusterConfig,
): void {
  if (!checkpoint) return;
  const { format = 1, time: now } = checkpoint;
  const owns = (key: string): boolean =>
    shardOf(key, shardsOf(config.service.cluster, stage)) === input.partition;
  try {
    migrateShard(format, stage, {
      store,
      now,
      owns,
      wall: wallClock.now(),
      settings: coreSettingsOf(config),
    });
  } catch (error) {
    throw new Failure(`Cannot migrate the shard ${name} from format ${format}: ${messageOf(error)}.`);
  }
}

export async function openStageJob(spec: StageSpec, context: JobContext): Promise<Job> {
  const path = join(scratchFolder(context.shared.config.service.data_dir), `${spec.name}.db`);
  const scratch = openScratch(path);
  context.defer(() => {
    scratch.close();
    rmSync(path, { force: true });
  });
  const changelog = new ChangelogStore(scratch, spec.stage);
  const checkpoint = await restore<StageCheckpoint>(context, (record) => changelog.restore(record));
  const store = await changelog.open((records) =>
    context.transactions.commit([{ ...spec.changelog, records }]),
  );
  // The changes are committed with the first step.
  migrateState(spec, store, checkpoint, context.shared.config);
  const start = checkpoint ?? { cursor: { resume: 0, read: 0 }, time: 0, senders: new Map() };
  const job = new StageJob(spec, context, changelog, store, new HeldEnvelopes(scratch), start);
  await job.readHeldAgain();
  return job;
}

class StageJob implements Job {
  readonly #spec: StageSpec;
  readonly #context: JobContext;
  readonly #changelog: ChangelogStore;
  readonly #store: DiskStore;
  readonly #held: HeldEnvelopes;
  readonly #reader: BatchReader<StageContents>;
  readonly #watermark: Watermark;
  readonly #purge: (offset: number) => void;
  #time: number;
  /** A restore reads old rows before the ones that replace them, so a forgotten value may be in free pages again. */
  #isCompactionDue: boolean;
  #asOf = 0;
  #markedAt = -Infinity;
  #awaitedUntil = 0;
  #round: { unheard: Set<string>; until: number } | undefined;

  constructor(
    spec: StageSpec,
    context: JobContext,
    changelog: ChangelogStore,
    store: DiskStore,
    held: HeldEnvelopes,
    start: StageCheckpoint,
  ) {
    const { shared } = context;
    const { cluster } = shared.config.service;
    const previous = STAGES[STAGES.indexOf(spec.stage) - 1];
    const shards = previous && stageJobs(cluster, [previous]).map(({ name }) => name);
    const tail = new Tail(cluster, spec.input, start.cursor.resume, context);
    this.#spec = spec;
    this.#context = context;
    this.#changelog = changelog;
    this.#store = store;
    this.#held = held;
    this.#reader = new BatchReader(tail, start.cursor, () =>
      shared.counters.dropped('damaged_internal_record', 1),
    );
    this.#watermark = new Watermark(() => shards ?? shared.sources, start.senders);
    this.#purge = purger(context, spec.input);
    this.#time = start.time;
    this.#isCompactionDue = hasErased(store);
  }

  get backlog(): number {
    return this.#reader.tail.lag + Number(this.#isBehind);
  }

  get isAwaited(): boolean {
    return performance.now() < this.#awaitedUntil;
  }

  /** What was held back at the last commit is still in the topic. */
  async readHeldAgain(): Promise<void> {
    while (this.#reader.isRepeating) await this.#read(FETCH_WAIT);
  }

  async step(): Promise<JobStep | undefined> {
    for (let fetches = 0; (!this.#isBehind || this.#awaitsSources) && fetches < FETCHES_PER_STEP; fetches++) {
      await this.#read(fetches === 0 ? FETCH_WAIT : 0);
      if (this.#reader.tail.lag === 0) break;
    }
    const hasWork = this.#isBehind || this.#held.nextAt <= this.#time;
    if (this.#awaitsSources || (!hasWork && performance.now() - this.#markedAt < MARK_INTERVAL)) {
      if (this.#reader.tail.lag === 0 && !this.isAwaited) await pause(GATHER_WAIT, this.#context.signal);
      return undefined;
    }

    const sink = this.#advance();
    const isErased = forgetInShard(this.#context, this.#spec, this.#store, this.#held, sink, this.#time);
    if (isErased || this.#isCompactionDue) this.#changelog.compact();
    this.#isCompactionDue = false;
    if (sink.published.some(({ kind }) => kind === 'answer'))
      this.#awaitedUntil = performance.now() + AWAITED_FOR;
    if (!this.#isBehind) this.#asOf = this.#watermark.asOf;
    this.#markedAt = performance.now();
    const { resume, read } = this.#reader.cursor;
    const cursor = { resume: Math.min(resume, this.#held.firstOffset), read };
    return {
      writes: [
        ...this.#send(sink, { time: this.#time, asOf: this.#asOf, caughtUp: false }),
        { ...this.#spec.changelog, records: this.#changelog.takeChanges() },
      ],
      checkpoint: {
        format: FORMAT_VERSION,
        cursor,
        time: this.#time,
        senders: this.#watermark.progress,
      } satisfies StageCheckpoint,
      committed: () => this.#purge(cursor.resume),
    };
  }

  get #isBehind(): boolean {
    return this.#time < this.#watermark.time;
  }

  get #awaitsSources(): boolean {
    const now = performance.now();
    const round = this.#round;
    return !!round && round.unheard.size > 0 && now < round.until && now >= this.#context.shared.urgentUntil;
  }

  async #read(wait: number): Promise<void> {
    for (const batch of await this.#reader.read(wait)) {
      const { sender, isRepeat, contents } = batch;
      if (contents.envelopes) this.#held.add(batch, contents.envelopes, isRepeat ? this.#time : undefined);
      if (isRepeat || !contents.mark) continue;
      this.#watermark.observe(sender, contents.mark);
      this.#round?.unheard.delete(sender);
    }
  }

  #advance(): Sink<AnyRecord> {
    const { log, shared } = this.#context;
    const stage = stageOf(shared.topology, this.#spec.stage);
    const onError = (error: unknown, operator: string): void => {
      if (error instanceof Database.SqliteError) throw error;
      const stack = error instanceof Error ? error.stack : error;
      log.error({ operator, stack }, 'A record was passed over after an internal error.');
    };
    const sink: Sink<AnyRecord> = { emitted: [], published: [], sent: [], onError };
    const limit = Math.max(this.#time, this.#watermark.time);
    const deadline = performance.now() + STEP_TIME;
    const isFirst = this.#spec.stage === 'tasks';
    let handled = 0;
    do {
      const next = Math.max(this.#time, Math.min(this.#held.nextAt, this.#store.nextTimerAt('stream')));
      const to = Math.min(limit, next + SLICE);
      const due = this.#held.take(to);
      handled += due.length;
      stage.run(this.#store, isFirst ? joinTraces(due) : due, this.#time, to, sink, wallClock.now());
      this.#time = to;
    } while (this.#time < limit && performance.now() < deadline);
    this.#round =
      isFirst && handled >= HEAVY.envelopes && !this.#isBehind
        ? { unheard: new Set(shared.sources), until: performance.now() + HEAVY.longestWait }
        : undefined;
    return sink;
  }

  #send({ emitted, published, sent = [] }: Sink<AnyRecord>, mark: TimeMark): Write[] {
    const { shared } = this.#context;
    const { cluster } = shared.config.service;
    const { name, stage, input } = this.#spec;
    const next = STAGES[STAGES.indexOf(stage) + 1];
    const events = published.filter((output) => isEvent(output) || (!next && isForget(output)));
    const rest = outputContents(published.filter((output) => !isEvent(output)));
    if (!next) rest.progress = mark;
    const writes = deliver(shared, name, stage, sent);
    if (events.length > 0)
      writes.push(toBatch({ topic: topicOf(cluster, 'events'), partition: 0 }, name, outputContents(events)));
    if (rest.outputs || !next)
      writes.push(toBatch({ topic: topicOf(cluster, 'outputs'), partition: input.partition }, name, rest));
    return next ? [...writes, ...forward(shared, name, next, emitted, mark)] : writes;
  }
}

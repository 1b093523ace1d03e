import { MemoryStore } from './engine/memory-store.ts';
import { splitByShard } from './engine/shards.ts';
import type { Envelope, Sink, Stage, Stamped } from './engine/stage.ts';
import type { Store } from './engine/store.ts';
import type { BudgetRequest } from './records/budget-requests.ts';
import type { Control } from './records/commands.ts';
import type { Fact } from './records/facts.ts';
import type { Output } from './records/outputs.ts';
import { MINUTE } from './records/time.ts';
import type { CoreSettings } from './settings.ts';
import { createTopology, type Item, type StageName, stampItems, type Topology } from './topology.ts';

/** `stream` runs the later stages whenever the tasks stage has emitted this many facts. */
const PORTION = 128;
/**
 * This many messages and timers also end a portion. Timers that only delete state emit nothing, and the host must
 * still get a turn to save.
 */
const STEPS_PER_PORTION = 5000;
/** `stream` routes this many items at a time, since all their messages are in memory together. */
const ITEMS_PER_PORTION = 4096;

/** One batch, tick or command. `time` is the stream time once it has been handled. */
export interface Input {
  time: number;
  items: readonly Item[];
  /** Wall time. Without it, as in a replay, the two clocks are one. */
  wall?: number | undefined;
}

export interface CoreOptions {
  /** The stream time at which the stores were saved. */
  time?: number;
  /** The store of each shard of a stage. The default is one shard in memory. */
  stores?: (stage: StageName) => Store[];
  onError?: Sink<never>['onError'];
}

export interface History {
  /** The end of its last span. */
  end: number;
  /** An incident that is still going on at this time does become an anomaly. */
  importedAt: number;
}

/** All three stages in one process. The same inputs always give the same outputs. */
export class Core {
  /** Imported history trains the rules, but what they find in it becomes no anomaly. */
  history: History = { end: 0, importedAt: 0 };
  #time: number;
  readonly #onError: CoreOptions['onError'];
  #settings: CoreSettings;
  #topology: Topology;
  readonly #stores: Record<StageName, Store[]>;

  constructor(
    settings: CoreSettings,
    { time = 0, stores = () => [new MemoryStore()], onError }: CoreOptions = {},
  ) {
    this.#time = time;
    this.#onError = onError;
    this.#settings = settings;
    this.#topology = createTopology(settings);
    this.#stores = { tasks: stores('tasks'), rules: stores('rules'), anomalies: stores('anomalies') };
  }

  get time(): number {
    return this.#time;
  }

  /** Applies new rules to the same state. */
  configure(settings: CoreSettings): void {
    this.#topology = createTopology(settings);
    this.#settings = settings;
  }

  process(input: Input): Output[] {
    let all: Output[] = [];
    this.stream(input, (outputs) => (all = outputs), Infinity);
    return all;
  }

  /**
   * Hands the outputs over in portions. When thousands of tasks settle at once, each can then be freed while it is
   * young, which is cheap for the garbage collector. With several shards, there is one portion.
   */
  stream({ time, items, wall }: Input, take: (outputs: Output[]) => void, portion = PORTION): void {
    // With such a time, the stages would fire timers for ever.
    if (!Number.isFinite(time) || !Number.isFinite(wall ?? time))
      throw new RangeError(`Expected times in milliseconds, and got time ${time} and wall ${wall}.`);
    const from = this.#time;
    const to = (this.#time = Math.max(from, time));
    const facts = this.#sink<Fact | Control | BudgetRequest>([]);
    let judgedUntil = from;
    let stepsLeft = STEPS_PER_PORTION;
    const runLaterStages = (now: number): void => {
      const { emitted, published } = facts;
      [facts.emitted, facts.published] = [[], []];
      this.#runRulesAndAnomalies(emitted, judgedUntil, now, wall, published);
      judgedUntil = now;
      stepsLeft = STEPS_PER_PORTION;
      take(published);
    };
    const { tasks } = this.#topology;
    const stores = this.#stores.tasks;
    const stamped = stampItems(items, from, to);
    let reached = from;
    if (stores.length === 1 && portion < Infinity) {
      facts.onStep = (now) =>
        void ((facts.emitted.length >= portion || --stepsLeft === 0) && runLaterStages(now));
      if (stamped.length > ITEMS_PER_PORTION) stamped.sort((a, b) => a.at - b.at);
      while (stamped.length > ITEMS_PER_PORTION) {
        const first = stamped.splice(0, ITEMS_PER_PORTION);
        const until = (first.at(-1) as Stamped<Item>).at;
        run(tasks, stores, first, reached, until, wall, facts);
        reached = until;
      }
    }
    (stores.length === 1 ? run : runInLockstep)(tasks, stores, stamped, reached, to, wall, facts);
    runLaterStages(to);
  }

  /**
   * The input has ended: settles every task and judges the last minutes, without taking the end for silence.
   * Where more may follow, `resumesAt` says when by the wall clock; time does not pass it.
   */
  finish(resumesAt?: number): Output[] {
    const { tasks, rollup } = this.#settings.processors;
    const from = this.#time;
    const to = Math.min(resumesAt ?? Infinity, from + tasks.idle_timeout + rollup.lateness + 3 * MINUTE);
    return [
      ...this.process({
        time: from,
        wall: resumesAt,
        items: [{ kind: 'gap', from, to: resumesAt ?? to, final: true }],
      }),
      ...this.process({ time: to, wall: resumesAt, items: [] }),
    ];
  }

  #runRulesAndAnomalies(
    facts: Stamped<Fact | Control | BudgetRequest>[],
    from: number,
    to: number,
    wall: number | undefined,
    published: Output[],
  ): void {
    const { rules, anomalies } = this.#topology;
    const signals = run(rules, this.#stores.rules, facts, from, to, wall, this.#sink(published));
    const { end, importedAt } = this.history;
    const live = signals.filter(
      ({ at, record }) => !(record.kind === 'firing' && record.onset <= end && at <= importedAt),
    );
    run(anomalies, this.#stores.anomalies, live, from, to, wall, this.#sink(published));
  }

  #sink<Out>(published: Output[]): Sink<Out> {
    return { emitted: [], published, onError: this.#onError };
  }
}

function run<In extends { kind: string }, Out>(
  stage: Stage<In, Out>,
  stores: Store[],
  records: Stamped<In>[],
  from: number,
  to: number,
  wall: number | undefined,
  sink: Sink<Out>,
): Stamped<Out>[] {
  const shards = splitByShard(stage.route(records), stores.length);
  stores.forEach((store, shard) => stage.run(store, shards[shard] ?? [], from, to, sink, wall));
  return sink.emitted;
}

/** Moves all shards a moment at a time, so that their messages to each other arrive as they would in one. */
const runInLockstep: typeof run = (stage, stores, records, from, to, wall, sink) => {
  const moments = new Map<number, Envelope[]>([[to, []]]);
  for (const envelope of stage.route(records))
    if (!moments.get(envelope.at)?.push(envelope)) moments.set(envelope.at, [envelope]);
  const sent: Envelope[] = (sink.sent = []);
  let now = from;
  for (const [at, routed] of [...moments].sort(([a], [b]) => a - b)) {
    let envelopes = routed;
    do {
      const shards = splitByShard(envelopes, stores.length);
      stores.forEach((store, shard) => stage.run(store, shards[shard] ?? [], now, at, sink, wall));
      now = at;
    } while ((envelopes = sent.splice(0)).length > 0);
  }
  return sink.emitted;
};

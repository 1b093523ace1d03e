import { MINUTE, SECOND } from '../core/records/time.ts';
import type { Item } from '../core/topology.ts';
import type { Partition } from '../receivers/receiver.ts';

/** A step ahead of more than this needs witnesses. */
const JUMP = 5 * MINUTE;
const WITNESSES = 3;
/** After this long with no input, a jump is the stream going on, not a stray. */
const IDLE = 5 * SECOND;
/** A partition that claims a backlog and says nothing for this long holds time no more. */
const STUCK = 2 * MINUTE;

interface Source {
  /** The latest end that is trusted. */
  latest: number;
  backlog: boolean;
  /** Wall-clock times of its last word of any kind, and of its last items. */
  heardAt: number;
  deliveredAt: number;
  /** The latest end of each trace beyond a jump, in the deliveries since the last ordinary one. */
  ahead: Map<string, number>;
}

/**
 * Stream time: the latest span end seen, never ahead of the wall clock and never going back. The slowest
 * partition with a backlog sets it. With no backlog and no news, it moves at wall speed.
 */
export class StreamClock {
  #time: number;
  #readAt: number | undefined;
  #advanced = false;
  readonly #sources = new Map<string, Source>();

  /** `time` is 0 for an instance that has seen nothing. */
  constructor(time = 0) {
    this.#time = time;
  }

  expect({ name, backlog }: Partition, wall: number): void {
    Object.assign(this.#source(name), { backlog, heardAt: wall });
  }

  /** Input with no partitions, such as OTLP, counts as one that has no backlog. */
  observe(items: readonly Item[], wall: number, partition: Partition = { name: '', backlog: false }): void {
    this.expect(partition, wall);
    const source = this.#source(partition.name);
    let highest = 0;
    for (const item of items) if ('end' in item && item.end > highest) highest = item.end;
    if (highest === 0) return;
    highest = Math.min(highest, wall);
    const base = Math.max(this.#time, source.latest);
    if (highest > base + JUMP) highest = judgeJump(source, items, base, wall);
    else source.ahead.clear();
    source.deliveredAt = wall;
    if (highest <= source.latest) return;
    source.latest = highest;
    this.#advanced ||= highest > this.#time;
  }

  now(wall: number): number {
    let slowest = Infinity;
    let latest = 0;
    for (const source of this.#sources.values()) {
      latest = Math.max(latest, source.latest);
      if (source.backlog && wall - source.heardAt < STUCK) slowest = Math.min(slowest, source.latest);
    }
    const elapsed = Math.max(0, wall - (this.#readAt ?? wall));
    const ticked = this.#time === 0 || this.#advanced ? 0 : this.#time + elapsed;
    const target = slowest === Infinity ? Math.max(latest, ticked) : slowest;
    this.#time = Math.max(this.#time, Math.floor(Math.min(target, wall)));
    this.#readAt = wall;
    this.#advanced = false;
    return this.#time;
  }

  #source(name: string): Source {
    let source = this.#sources.get(name);
    if (!source) {
      source = { latest: 0, backlog: false, heardAt: 0, deliveredAt: -Infinity, ahead: new Map() };
      this.#sources.set(name, source);
    }
    return source;
  }
}

/** The latest end to trust in a delivery that reaches far past `base`. */
function judgeJump(source: Source, items: readonly Item[], base: number, wall: number): number {
  const ends: number[] = [];
  for (const item of items) {
    if (!('end' in item)) continue;
    const end = Math.min(item.end, wall);
    const trace = item.kind === 'step' ? item.traceId : item.key;
    ends.push(end);
    if (end > base + JUMP) source.ahead.set(trace, Math.max(end, source.ahead.get(trace) ?? 0));
  }
  ends.sort((a, b) => a - b);
  const witnessed = [...source.ahead.values()].sort((a, b) => b - a)[WITNESSES - 1] ?? 0;
  const resumed = wall - source.deliveredAt >= IDLE ? (ends[(ends.length - 1) >> 1] ?? 0) : 0;
  let trusted = Math.max(witnessed, resumed);
  for (const end of ends) if (end <= Math.max(base, trusted) + JUMP) trusted = Math.max(trusted, end);
  for (const [trace, end] of source.ahead) if (end <= trusted) source.ahead.delete(trace);
  return trusted;
}

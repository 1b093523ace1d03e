// The envelopes of one service: one for each agent, and one for tasks whose agent is not known yet.
import type { Store, Table } from '../../../engine/store.ts';
import type { Member } from '../member.ts';
import type { FleetSettings, LimitSettings } from '../settings.ts';
import { emptyEnvelope, type Envelope, limitOf, peakOf, typicalOf, widen } from './envelope.ts';
import { type Glimpse, MEASURES, PRICE } from './measures.ts';
import type { Breach } from './report.ts';

const MAX_AGENTS = 200;
/** No model costs this much, so it takes no history to doubt it. */
const ABSURD_USD_PER_MTOK = 10_000;
/** Below this a wrong price is not worth a signal, and a call may be billed by the image or the second. */
const MIN_MISPRICED_USD = 1;
/** A task past a limit is learned as if it had only raised that limit by this much. */
const RATCHET = 1.5;

/** By measure; absent where a member is off. */
export type Members = readonly (Member<LimitSettings> | undefined)[];

export class Kinds {
  readonly #table: Table<Envelope>;
  readonly #service: string;
  readonly #agents: Set<string>;
  readonly #members: Members;
  readonly #fleet: FleetSettings;

  /** `agents` lists those that have an envelope, and is kept up to date. */
  constructor(store: Store, service: string, agents: Set<string>, members: Members, fleet: FleetSettings) {
    this.#table = store.table('fleet.envelope');
    this.#service = service;
    this.#agents = agents;
    this.#members = members;
    this.#fleet = fleet;
  }

  #rowOf(agent: string | undefined): string {
    return agent === undefined ? this.#service : `${this.#service}\u001e${agent}`;
  }

  /** A running task may go by its service's name, or by that of a sub-agent, until its root ends. */
  #envelopeOf({ scope: { agent, service }, isRunning }: Glimpse): Envelope | undefined {
    const isKnown = agent !== undefined && this.#agents.has(agent) && !(isRunning && agent === service);
    if (!isKnown && !isRunning && this.#agents.size < MAX_AGENTS) return undefined;
    const envelope = this.#table.get(this.#rowOf(isKnown ? agent : undefined));
    const { min_tasks, min_history } = this.#fleet;
    return envelope && envelope.sums.tasks >= min_tasks && envelope.to - envelope.from >= min_history
      ? envelope
      : undefined;
  }

  /** Whether it is larger in any way than the tasks before it. */
  isLarge(task: Glimpse): boolean {
    let envelope: Envelope | undefined;
    return MEASURES.some(({ floor }, index) => {
      const value = task.values[index] ?? 0;
      if (!(value > floor / 8)) return false;
      envelope ??= this.#envelopeOf(task);
      return envelope !== undefined && value > peakOf(envelope, index);
    });
  }

  breachesOf(task: Glimpse): Breach[] {
    const breaches: Breach[] = [];
    if (MEASURES.every(({ floor }, index) => (task.values[index] ?? 0) < floor)) return breaches;
    const envelope = this.#envelopeOf(task);
    MEASURES.forEach((measure, index) => {
      const member = this.#members[index];
      const value = task.values[index] ?? 0;
      if (value < measure.floor || task.sums.calls < (measure.minCalls ?? 0) || !member?.watches(task.scope))
        return;
      if (index === PRICE ? task.exemplar.cost_usd < MIN_MISPRICED_USD : !envelope) return;
      const known = envelope ?? emptyEnvelope(task.start);
      const limit = envelope
        ? limitOf(envelope, measure, index, member.settings.factor)
        : ABSURD_USD_PER_MTOK;
      if (value >= limit)
        breaches.push({ member, measure, index, limit, typical: typicalOf(known, index), usual: known.sums });
    });
    return breaches;
  }

  learn(task: Glimpse, now: number): void {
    const breaches = this.breachesOf(task);
    if (breaches[0]?.index === PRICE && !this.#envelopeOf(task)) return;
    const values = [...task.values];
    for (const { index, limit, member } of breaches)
      values[index] = (RATCHET * limit) / member.settings.factor;
    const { agent } = task.scope;
    if (agent !== undefined && this.#agents.size < MAX_AGENTS) this.#agents.add(agent);
    for (const owner of agent !== undefined && this.#agents.has(agent) ? [undefined, agent] : [undefined]) {
      const row = this.#rowOf(owner);
      const envelope = this.#table.get(row) ?? emptyEnvelope(task.start);
      widen(envelope, values, breaches.length > 0 ? undefined : task.sums, now);
      envelope.from = Math.min(envelope.from, task.start);
      this.#table.put(row, envelope);
    }
  }

  forget(): void {
    for (const owner of [undefined, ...this.#agents]) this.#table.delete(this.#rowOf(owner));
  }
}

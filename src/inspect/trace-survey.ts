import { OTHER } from '../core/records/dimensions.ts';
import type { Price, Step } from '../core/records/step.ts';
import { emptyTotals } from '../core/records/totals.ts';
import { addCharge, type Charge, chargesOf } from '../core/tasks/charges.ts';
import type { Outcomes } from '../core/tasks/outcomes.ts';
import { shapeTrace, type TaskShape, type TraceShape } from '../core/tasks/shapes.ts';
import type { Node } from '../core/tasks/tree.ts';
import { coincide } from '../core/tasks/work.ts';
import type { Seen } from './span-survey.ts';
import { Tally } from './tally.ts';

/** Providers cache no shorter prompt than this. */
const CACHEABLE_TOKENS = 1024;
/** How many calls are remembered in the search for one call in two traces. */
const MAX_REMEMBERED = 100_000;
export const NO_MODEL = '(no model)';

export const BASES: Record<Price['basis'], string> = {
  catalogue: 'the catalogue',
  reported: "the library's own cost",
  configured: 'your prices',
  declared: 'burnline.cost.usd',
};

/** A key of several parts, for a `Tally`. */
const keyOf = (...parts: string[]): string => JSON.stringify(parts);
export const partsOf = (key: string): string[] => (key === OTHER ? [OTHER, OTHER] : JSON.parse(key));

/** What can be told from whole traces, counted as the tasks stage counts them. */
export class TraceSurvey {
  traces = 0;
  tasks = 0;
  readonly totals = emptyTotals();
  /** By emitter and scope. */
  readonly emitters = new Tally();
  /** By model and the source of its price. */
  readonly models = new Tally();
  /** By model and provider. */
  readonly unpriced = new Tally();
  /** By model and scope. */
  readonly unmetered = new Tally();
  /** By scope. */
  readonly twins = new Tally();
  readonly repeatedUsage = new Tally();
  readonly summedUsage = new Tally();
  readonly redelivered = new Tally();
  readonly leaked = new Tally();
  readonly cacheable = new Tally();
  readonly cached = new Tally();
  /** By the scope to ignore, and the other. */
  readonly twinsAcrossTraces = new Tally();
  /** Tasks, by agent. */
  readonly withoutCustomer = new Tally();
  readonly withoutAgent = new Tally();
  readonly withoutTop = new Tally();
  readonly withoutCalls = new Tally();
  /** Tasks with no customer, by each candidate that would give them one. */
  readonly candidates = new Tally();
  /** By what is wrong. */
  readonly misshapen = new Tally();
  readonly #outcomes: Outcomes;
  readonly #calls = new Map<string, { step: Step; scope: string; isLoose: boolean }>();

  constructor(outcomes: Outcomes) {
    this.#outcomes = outcomes;
  }

  /** All spans of one trace. */
  add(spans: readonly Seen[]): void {
    const byId = new Map<string, Seen>();
    for (const seen of spans) {
      if (byId.has(seen.step.spanId)) this.redelivered.add(seen.scope, seen.step.traceId);
      else byId.set(seen.step.spanId, seen);
    }
    const trace = shapeTrace([...byId.values()].map(({ step }) => step));
    const { traceId } = trace;
    const seenOf = ({ step }: Node): Seen => byId.get(step.spanId) as Seen;
    this.traces++;
    if (trace.hasCycle) this.misshapen.add('cycle', traceId);
    for (const task of trace.tasks) this.#addTask(trace, task, seenOf);
    for (const { node } of trace.leaked) this.leaked.add(seenOf(node).scope, traceId);
    const works = [...trace.tasks.flatMap((task) => task.works), ...trace.leaked];
    const inWork = new Set(works.flatMap((work) => work.spans));
    for (const node of trace.nodes) {
      const { emitter, scope, step } = seenOf(node);
      if (step.role !== 'link' || step.meter) this.emitters.add(keyOf(emitter, scope), traceId);
      if (step.meter?.usage && !inWork.has(node)) this.repeatedUsage.add(scope, traceId);
    }
  }

  #addTask(trace: TraceShape, task: TaskShape, seenOf: (node: Node) => Seen): void {
    const { traceId } = trace;
    const charges = chargesOf(trace, task, true, this.#outcomes);
    const sum = (some: readonly Charge[]): number => some.reduce((all, one) => all + one.cost, 0);
    const { agent = '(none)', customer } = task.dimensions;
    this.tasks++;
    for (const charge of charges) this.#addCharge(charge, task, seenOf);
    if (customer === undefined) {
      this.withoutCustomer.add(agent, traceId, sum(charges.filter(({ base }) => !base.customer)));
      const around = task.nodes[0] ? [task.nodes[0].root, ...task.nodes] : [];
      for (const id of new Set(around.flatMap((node) => seenOf(node).candidates)))
        this.candidates.add(id, traceId);
    }
    const name = task.top?.name ?? task.top?.node.step.name ?? task.marks.agent;
    if (task.ancestry === 'headless') this.withoutTop.add(agent, traceId, sum(charges));
    else if (name === undefined && agent === (task.dimensions.service ?? '(none)'))
      this.withoutAgent.add(agent, traceId, sum(charges));
    if (!charges.some(({ work }) => work.role === 'model')) this.withoutCalls.add(agent, traceId);
  }

  #addCharge(charge: Charge, task: TaskShape, seenOf: (node: Node) => Seen): void {
    const { work, gap, model = NO_MODEL, provider = '' } = charge;
    const { step, scope } = seenOf(work.node);
    const { traceId } = step;
    const { usage, price } = work.meter ?? {};
    addCharge(this.totals, charge);
    if (work.spans.length > 1)
      this.twins.add(
        [...new Set(work.spans.map((node) => seenOf(node).scope))].sort().join(' and '),
        traceId,
      );
    if (work.role === 'tool') return;

    if (gap === 'unpriced') this.unpriced.add(keyOf(model, provider), traceId);
    if (gap === 'unmetered') this.unmetered.add(keyOf(model, scope), traceId);
    if (work.isSum) this.summedUsage.add(scope, traceId, price?.cost);
    if (price) {
      const listedAs = work.spans.map((node) => seenOf(node).listedAs).find(Boolean);
      const source = price.basis === 'catalogue' ? `${BASES.catalogue}, as ${listedAs}` : BASES[price.basis];
      this.models.add(keyOf(model, source), traceId, price.cost);
    }
    if (!usage) return;
    const tellers = work.spans.map(seenOf);
    if (tellers.some(({ tellsCache }) => tellsCache))
      for (const teller of tellers) this.cached.add(teller.scope, traceId);
    else if (usage.input >= CACHEABLE_TOKENS && usage.output > 0 && price?.basis === 'catalogue')
      this.cacheable.add(scope, traceId);
    this.#findTwin(`${usage.input} ${usage.output}`, step, scope, !task.top, price?.cost);
  }

  #findTwin(counts: string, step: Step, scope: string, isLoose: boolean, cost: number | undefined): void {
    const other = this.#calls.get(counts);
    if (other && other.scope !== scope && other.step.traceId !== step.traceId && coincide(other.step, step)) {
      // The scope to do without is the one whose calls have no agent above them.
      const isSpare = isLoose === other.isLoose ? scope < other.scope : isLoose;
      const key = isSpare ? keyOf(scope, other.scope) : keyOf(other.scope, scope);
      this.twinsAcrossTraces.add(key, step.traceId, cost);
      this.#calls.delete(counts);
    } else if (other || this.#calls.size < MAX_REMEMBERED) this.#calls.set(counts, { step, scope, isLoose });
  }
}

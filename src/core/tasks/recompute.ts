import type { Context } from '../engine/operator.ts';
import { areSame, SERVICE_TIER } from '../records/dimensions.ts';
import { observeTask } from './checks.ts';
import type { Fact, Outcome } from '../records/facts.ts';
import { MINUTE } from '../records/time.ts';
import { addTotals, costOf, emptyTotals, type Totals, TOTALS_FIELDS } from '../records/totals.ts';
import {
  emitCorrections,
  emitFact,
  type EmittedState,
  type EmittedTask,
  stubOf,
  type TasksSetup,
} from './emitted.ts';
import { bookCharges, type Charge, chargesOf, withTier } from './charges.ts';
import { figuresOf } from './figures.ts';
import { afterSilence } from './gaps.ts';
import { priceInheritedModels } from './inherited-models.ts';
import { endingTotals, Ledger, type Line, NO_DETAIL } from './ledger.ts';
import { nodesOf } from './nodes.ts';
import { bookedLines } from './packed-emitted.ts';
import { type Piece, type RunningTask, emitProgress } from './progress.ts';
import type { PromptSpan } from './prompts.ts';
import { emitReservedCalls, namesReservation } from './reserved-calls.ts';
import { type EndedTask, quantitiesOf, retractVanished, revise, emitCalls } from './settle.ts';
import { isPrompt, type TaskShape, type TraceShape } from './shapes.ts';
import { sortList } from './small-lists.ts';

/** How long a trace with no GenAI span waits for one. */
const NON_GENAI_WAIT = 3 * MINUTE;

export interface TraceStatus {
  /** When a task is next due to end or settle; absent when all have settled. */
  dueAt: number | undefined;
  forgetAt: number;
  running: RunningTask[];
}

/** One pass that works a trace out from all of its steps, and emits what differs from before. */
export class Recomputation {
  readonly #trace: TraceShape;
  readonly #emitted: EmittedState;
  readonly #heard: number;
  readonly #setup: TasksSetup;
  readonly #context: Context<Fact>;
  readonly #ledger: Ledger;
  readonly #running: Piece[] = [];
  readonly #ended: EndedTask[] = [];
  readonly #settling: EndedTask[] = [];
  #dueAt: number | undefined;
  #overflow: { task: TaskShape; totals: Totals } | undefined;

  /** `heard` is the stream time of the trace's latest new span. */
  constructor(
    trace: TraceShape,
    emitted: EmittedState,
    heard: number,
    setup: TasksSetup,
    context: Context<Fact>,
  ) {
    this.#trace = trace;
    this.#emitted = emitted;
    this.#heard = heard;
    this.#setup = setup;
    this.#context = context;
    this.#ledger = new Ledger(trace.traceId);
  }

  /** `overflow` is the sum of the spans that were past the limit. With `isChanged` off, only time has passed. */
  run(duplicates: number, overflow: readonly Line[], isChanged = true): TraceStatus {
    const trace = this.#trace;
    const emitted = this.#emitted;
    const context = this.#context;
    if (trace.hasCycle && !emitted.hasCycle)
      context.publish({ kind: 'dropped', reason: 'parent_cycle', count: 1 });
    emitted.hasCycle ||= trace.hasCycle;

    priceInheritedModels(trace, this.#setup.prices);
    if (overflow.length > 0) this.#bookOverflow(overflow);
    for (const task of trace.tasks) this.#endOrKeepRunning(task);
    // Settling changes no ledger line, except for usage that is only on an agent's span, and the cost of
    // infrastructure.
    const isBooked =
      !isChanged &&
      !emitted.running &&
      this.#running.length === 0 &&
      !trace.tasks.some(hasSums) &&
      !this.#ended.some(({ ending }) => ending.infrastructureCost > 0);
    if (!isBooked) this.#book(duplicates);

    const running = emitProgress(trace, this.#running, this.#ended, emitted, context);
    retractVanished(trace, emitted, context);
    for (const ended of sortList(this.#settling, (a, b) => a.figures.end - b.figures.end)) {
      const ahead = ended.figures.end - this.#arrivalOf(ended);
      ended.emittedTask.dueAt = undefined;
      if (this.#setup.emitsCalls) emitCalls(ended, emitted, context);
      const settled = revise(ended, nodesOf(ended.task, ended.charges, this.#setup.outcomes));
      if (ahead > 0) settled.ahead = ahead;
      emitFact(context, settled);
      context.publish(quantitiesOf(ended));
      observeTask(trace, ended.task, ended.charges, settled, context);
    }
    return { dueAt: this.#dueAt, forgetAt: this.#forgetAt(), running };
  }

  /** The stream time by which the spans of a settling task had arrived. */
  #arrivalOf({ task }: EndedTask): number {
    return this.#context.now - (task.ancestry === 'whole' ? this.#setup.lateness : 0);
  }

  #endOrKeepRunning(task: TaskShape): void {
    const { idle_timeout, quiet_timeout, lateness, outcomes } = this.#setup;
    const { now } = this.#context;
    const emittedTask = this.#emittedOf(task);
    const progress = (task.top?.node.step as PromptSpan | undefined)?.progress;
    const hasEnded =
      !progress &&
      (task.ancestry === 'whole' || (task.ancestry === 'headed' && emittedTask.told !== undefined));
    const mayBeOver = progress ? progress === 'answered' : task.ancestry === 'headed';
    const timeout = mayBeOver ? Math.min(quiet_timeout, idle_timeout) : idle_timeout;
    const endsAt = hasEnded ? now : this.#afterSilence(timeout);
    if (now >= endsAt) return this.#end(task, emittedTask, hasEnded ? now + lateness : now);

    const charges = chargesOf(this.#trace, task, false, outcomes);
    this.#running.push({ task, charges });
    this.#wakeBy(endsAt);
    emittedTask.dueAt = undefined;
  }

  /** Books a task's outcome at once. It settles at `settlesAt`, unless a revision is due sooner. */
  #end(task: TaskShape, emittedTask: EmittedTask, settlesAt: number): void {
    const { outcomes, prices } = this.#setup;
    const outcome = outcomes.of(task);
    const overflow = this.#overflow?.task === task ? this.#overflow.totals : undefined;
    const digest = digestOf(task, outcome, overflow?.spans ?? 0);
    const isEmitted =
      digest === emittedTask.told?.digest && areSame(task.dimensions, emittedTask.told.stub.dimensions);
    emittedTask.dueAt = isEmitted ? undefined : (emittedTask.dueAt ?? settlesAt);
    const settles = emittedTask.dueAt !== undefined && emittedTask.dueAt <= this.#context.now;

    const charges = chargesOf(this.#trace, task, settles || emittedTask.told !== undefined, outcomes);
    const figures = figuresOf(task.key, this.#trace.traceId, task, charges);
    if (overflow) addTotals(figures.totals, overflow);
    const ending = endingTotals(
      outcome,
      costOf(figures.totals),
      prices.infrastructure(figures.end - figures.start),
    );
    addTotals(figures.totals, ending);
    const weight = weightOf(task);

    const ended = { task, emittedTask, outcome, weight, charges, figures, ending };
    this.#ended.push(ended);
    if (settles) {
      emittedTask.told = { stub: stubOf(figures), digest, outcome };
      this.#settling.push(ended);
    } else if (emittedTask.dueAt !== undefined) this.#wakeBy(emittedTask.dueAt);
  }

  #emittedOf({ key }: TaskShape): EmittedTask {
    let emittedTask = this.#emitted.tasks.get(key);
    if (!emittedTask)
      this.#emitted.tasks.set(
        key,
        (emittedTask = { revision: 0, told: undefined, dueAt: undefined, progressKey: undefined }),
      );
    return emittedTask;
  }

  #book(duplicates: number): void {
    const { tasks, nodes } = this.#trace;
    const ledger = this.#ledger;
    for (const { task, charges } of this.#running) this.#bookSpend(task, charges);
    for (const { task, charges, figures, ending, weight } of this.#ended) {
      this.#bookSpend(task, charges);
      ledger.book(figures.end, task.dimensions, NO_DETAIL, ending, weight);
    }
    if (tasks.length === 0) for (const { step } of nodes) ledger.bookSpans(step.end, step.resource);
    const first = nodes[0]?.step;
    if (first && duplicates > 0)
      ledger.lineAt(first.end, tasks[0]?.dimensions ?? first.resource, NO_DETAIL).totals.duplicates +=
        duplicates;
    emitCorrections(bookedLines(this.#emitted), ledger.lines, this.#context);
    this.#emitted.lines = ledger.lines;
    if (!namesReservation(nodes)) return;
    const charges = [...this.#running, ...this.#ended].flatMap((piece) => piece.charges);
    emitReservedCalls(nodes, charges, [...this.#trace.yielded, ...this.#trace.leaked], this.#context);
  }

  #bookSpend({ nodes, dimensions }: TaskShape, charges: readonly Charge[]): void {
    bookCharges(this.#ledger, charges);
    for (const { work } of charges) work.node.isCharged = true;
    for (const node of nodes) if (!node.isCharged) this.#ledger.bookSpans(node.step.end, dimensions);
  }

  #bookOverflow(lines: readonly Line[]): void {
    const [task] = this.#trace.tasks.toSorted((a, b) => b.nodes.length - a.nodes.length);
    if (!task || this.#trace.inLoop) return void this.#ledger.add(lines);
    const { dimensions } = task;
    this.#ledger.add(
      lines.map((line) => ({
        ...line,
        base: withTier(
          line.base.customer ? { ...dimensions, customer: line.base.customer } : dimensions,
          line.base[SERVICE_TIER],
        ),
      })),
    );
    // Its figures are never scaled, as these lines were.
    const totals = lines.reduce((sum, line) => addTotals(sum, line.totals), emptyTotals());
    for (const field of TOTALS_FIELDS)
      if (field !== 'spans') totals[field] = Math.round(totals[field] / weightOf(task));
    this.#overflow = { task, totals };
  }

  #wakeBy(time: number): void {
    this.#dueAt = Math.min(time, this.#dueAt ?? time);
  }

  #afterSilence(length: number): number {
    return afterSilence(this.#context.store, this.#heard, length);
  }

  #forgetAt(): number {
    const { horizon, abandoned_horizon, idle_timeout, quiet_timeout, lateness } = this.#setup;
    const { tasks, nodes, yielded } = this.#trace;
    if (tasks.length + yielded.length === 0) {
      // A request can name the customer and end long before the job that it queued begins.
      const namesAnything = nodes.some(({ step }) => step.marks);
      return this.#afterSilence(namesAnything ? Math.max(idle_timeout, NON_GENAI_WAIT) : NON_GENAI_WAIT);
    }
    // A prompt can wait all night for someone to allow a tool.
    const mayGoOn = tasks.some((task) => task.ancestry === 'headless' || isPrompt(task));
    return this.#afterSilence(
      mayGoOn ? idle_timeout + abandoned_horizon : Math.max(lateness, quiet_timeout) + horizon,
    );
  }
}

const hasSums = ({ works }: TaskShape): boolean => works.some(({ isSum }) => isSum);

const weightOf = ({ top, works }: TaskShape): number => (top ?? works[0])?.node.step.weight ?? 1;

/** It changes whenever a new revision would say something new. */
function digestOf({ nodes, works }: TaskShape, outcome: Outcome, spilled: number): string {
  const unpriced = works.reduce((count, { meter }) => count + (meter?.usage && !meter.price ? 1 : 0), 0);
  const joined = works.reduce(
    (sum, { otherSides, meter }) =>
      sum +
      (otherSides &&
        1 + (meter?.price?.cost ?? 0) + (meter?.usage?.input ?? 0) + (meter?.usage?.output ?? 0)),
    0,
  );
  return `${nodes.length + spilled} ${works.length} ${unpriced} ${outcome}${joined || ''}`;
}

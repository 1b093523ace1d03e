import type { Context } from '../engine/operator.ts';
import { scopeKey } from '../records/dimensions.ts';
import type { Fact, Outcome, SettledTask, TaskFigures } from '../records/facts.ts';
import type { UnpricedCall } from '../records/step.ts';
import { MINUTE } from '../records/time.ts';
import { addTotals, costOf, emptyTotals } from '../records/totals.ts';
import { type Books, publishUnpriced, type Rules, type Stub, stubOf, type TaskBook, tell } from './books.ts';
import { type Charge, chargesOf } from './charges.ts';
import { figuresOf, nodesOf } from './figures.ts';
import { afterSilence } from './gaps.ts';
import { emitCorrections, endingTotals, Ledger, withDetail } from './ledger.ts';
import { groupRunning, type Piece, runningFigures } from './progress.ts';
import type { TaskShape, TraceShape } from './shapes.ts';
import type { Node } from './tree.ts';
import type { Runaway } from './window.ts';

/** How long a trace with no GenAI span waits for one. */
const BRIEFLY = 3 * MINUTE;

export interface Standing {
  /** When a task is next due to end or settle; absent when all have settled. */
  dueAt: number | undefined;
  forgetAt: number;
  runaway: Runaway | undefined;
}

/** One pass that brings the books of a trace into line with all its steps, and says what changed. */
export class Balance {
  readonly #trace: TraceShape;
  readonly #books: Books;
  readonly #rules: Rules;
  readonly #context: Context<Fact>;
  readonly #ledger: Ledger;
  readonly #heard: number;
  readonly #running: Piece[] = [];
  readonly #ended = new Map<string, TaskFigures>();
  readonly #settled: {
    task: TaskShape;
    book: TaskBook;
    figures: TaskFigures;
    outcome: Outcome;
    charges: Charge[];
  }[] = [];
  #unpriced: Map<string, UnpricedCall> | undefined;
  #dueAt = Infinity;

  constructor(trace: TraceShape, books: Books, heard: number, rules: Rules, context: Context<Fact>) {
    this.#trace = trace;
    this.#books = books;
    this.#heard = heard;
    this.#rules = rules;
    this.#context = context;
    this.#ledger = new Ledger(trace.traceId);
  }

  run(duplicates: number): Standing {
    const [trace, books, context] = [this.#trace, this.#books, this.#context];
    if (trace.hasCycle && !books.hasCycle)
      context.publish({ kind: 'dropped', reason: 'parent_cycle', count: 1 });
    books.hasCycle ||= trace.hasCycle;

    for (const task of trace.tasks) this.#account(task);
    if (trace.tasks.length === 0) for (const node of trace.nodes) this.#bookSpan(node, node.step.resource);
    const first = trace.nodes[0]?.step;
    if (first && duplicates > 0)
      this.#ledger.book(
        first.end,
        trace.tasks[0]?.dimensions ?? first.resource,
        {},
        { ...emptyTotals(), duplicates },
        1,
      );
    emitCorrections(books.lines, this.#ledger.lines, (entry) => tell(context, entry));
    books.lines = this.#ledger.lines;

    const runaway = this.#tellProgress();
    this.#retractVanished();
    this.#tellSettled();
    publishUnpriced(books.unpriced, this.#unpriced, context);
    books.unpriced = this.#unpriced;
    return { dueAt: this.#dueAt === Infinity ? undefined : this.#dueAt, forgetAt: this.#forgetAt(), runaway };
  }

  #after(silence: number): number {
    return afterSilence(this.#context.store, this.#heard, silence);
  }

  #account(task: TaskShape): void {
    const { idle_timeout, quiet_timeout, lateness, outcomes, prices } = this.#rules;
    const { now } = this.#context;
    let book = this.#books.tasks.get(task.key);
    if (!book)
      this.#books.tasks.set(
        task.key,
        (book = { revision: 0, told: undefined, dueAt: undefined, progressKey: undefined }),
      );

    const hasEnded = task.ancestry === 'whole' || (task.ancestry === 'headed' && book.told !== undefined);
    const endsAt = hasEnded
      ? 0
      : this.#after(task.ancestry === 'headed' ? Math.min(quiet_timeout, idle_timeout) : idle_timeout);
    if (now < endsAt) {
      const charges = chargesOf(this.#trace, task, false, outcomes);
      this.#running.push({ task, charges });
      this.#bookSpend(task, charges);
      this.#dueAt = Math.min(this.#dueAt, endsAt);
      book.dueAt = undefined;
      return;
    }

    const outcome = outcomes.of(task);
    const digest = digestOf(task, outcome);
    book.dueAt = digest === book.told?.digest ? undefined : (book.dueAt ?? (hasEnded ? now + lateness : now));
    const settles = book.dueAt !== undefined && book.dueAt <= now;
    if (book.dueAt !== undefined && !settles) this.#dueAt = Math.min(this.#dueAt, book.dueAt);

    const charges = chargesOf(this.#trace, task, settles || book.told !== undefined, outcomes);
    const figures = figuresOf(this.#trace.traceId, task, charges);
    const ending = endingTotals(
      outcome,
      costOf(figures.totals),
      prices.infrastructure(figures.end - figures.start),
    );
    addTotals(figures.totals, ending);
    this.#ended.set(task.key, figures);
    if (settles) {
      book.told = { ...stubOf(figures), digest, outcome };
      this.#settled.push({ task, book, figures, outcome, charges });
    }
    if (book.told) this.#noteUnpriced(figures, outcome, charges);
    this.#bookSpend(task, charges);
    this.#ledger.book(figures.end, task.dimensions, {}, ending, weightOf(task));
  }

  #bookSpend(task: TaskShape, charges: readonly Charge[]): void {
    for (const { work, base, detail, totals } of charges)
      this.#ledger.book(work.node.step.end, base, detail, { ...totals }, work.node.step.weight);
    const charged = new Set(charges.map(({ work }) => work.node));
    for (const node of task.nodes) if (!charged.has(node)) this.#bookSpan(node, task.dimensions);
  }

  #bookSpan({ step }: Node, dimensions: TaskShape['dimensions']): void {
    const totals = emptyTotals();
    totals.spans = 1;
    this.#ledger.book(step.end, dimensions, {}, totals, 1);
  }

  #noteUnpriced(figures: TaskFigures, outcome: Outcome, charges: readonly Charge[]): void {
    const { traceId } = this.#trace;
    for (const { work, base, detail } of charges) {
      const { quote, usage } = work.meter ?? {};
      if (!quote || !usage) continue;
      const { spanId, end, weight } = work.node.step;
      const key = `${traceId}-${spanId}`;
      (this.#unpriced ??= new Map()).set(key, {
        kind: 'unpriced',
        key,
        gone: false,
        traceId,
        taskKey: figures.key,
        end,
        dimensions: withDetail(base, detail),
        usage,
        quote,
        weight,
        task: { end: figures.end, dimensions: figures.dimensions, failed: outcome === 'failed' },
      });
    }
  }

  #tellProgress(): Runaway | undefined {
    const { traceId, nodes, tasks } = this.#trace;
    const before = this.#books.running;
    if (before.size === 0 && this.#running.length === 0) return undefined;
    this.#books.running = new Map();
    let runaway: Runaway | undefined;
    for (const [key, pieces] of groupRunning(traceId, this.#running)) {
      const lead = (pieces.find(({ task }) => !task.top) ?? pieces[0])?.task;
      if (!lead) continue;
      const failing = new Set<string>();
      const figures = runningFigures(key, traceId, lead, pieces, failing);
      const { spans } = figures.totals;
      if (spans !== before.get(key)?.spans)
        tell(this.#context, { kind: 'progress', ...figures, over: false });
      if (spans > nodes.length / 2) runaway = { figures, failing };
      this.#books.running.set(key, { ...stubOf(figures), spans });
    }

    // Progress ends in the task of the same key, or else in the dearest one that has just ended.
    const fresh = tasks.filter(
      ({ key }) => this.#ended.has(key) && this.#books.tasks.get(key)?.dueAt !== undefined,
    );
    const heirs = new Map<string | undefined, TaskFigures>();
    for (const { key } of fresh) {
      const figures = this.#ended.get(key);
      if (!figures) continue;
      for (const id of [figures.taskId, undefined])
        if (costOf(figures.totals) >= costOf((heirs.get(id) ?? figures).totals)) heirs.set(id, figures);
    }
    for (const [key, stub] of before) {
      if (this.#books.running.has(key)) continue;
      const heir =
        this.#ended.get(key) ??
        (key === traceId || stub.taskId !== undefined ? heirs.get(stub.taskId) : undefined);
      const book = heir && this.#books.tasks.get(heir.key);
      if (book) book.progressKey = key;
      tell(this.#context, { kind: 'progress', ...(heir ?? this.#nothing(key, stub)), key, over: true });
    }
    return runaway;
  }

  #nothing(key: string, stub: Stub): TaskFigures {
    const { traceId } = this.#trace;
    return {
      key,
      traceId,
      retryOf: undefined,
      ...stubOf(stub),
      totals: emptyTotals(),
      depth: 0,
      descendants: 0,
      models: [],
      tools: [],
      subagents: [],
    };
  }

  /** What settled as a task of its own can turn out to be part of another. */
  #retractVanished(): void {
    const keys = new Set(this.#trace.tasks.map(({ key }) => key));
    for (const [key, book] of this.#books.tasks) {
      if (keys.has(key)) continue;
      if (book.revision === 0) this.#books.tasks.delete(key);
      if (!book.told) continue;
      const { outcome } = book.told;
      const figures = this.#nothing(key, book.told);
      tell(this.#context, {
        kind: 'task',
        ...figures,
        revision: ++book.revision,
        retracted: true,
        progressKey: undefined,
        outcome,
        weight: 1,
        nodes: [],
      });
      book.told = book.dueAt = undefined;
    }
  }

  #tellSettled(): void {
    this.#settled.sort((a, b) => a.figures.end - b.figures.end);
    for (const { task, book, figures, outcome, charges } of this.#settled) {
      book.dueAt = undefined;
      if (this.#rules.tellsCalls) this.#tellCalls(figures, charges);
      const settled: SettledTask = {
        kind: 'task',
        ...figures,
        revision: ++book.revision,
        retracted: false,
        progressKey: book.progressKey,
        outcome,
        weight: weightOf(task),
        nodes: nodesOf(task, charges, this.#rules.outcomes),
      };
      tell(this.#context, settled);
    }
  }

  #tellCalls({ key: taskKey, taskId, traceId }: TaskFigures, charges: readonly Charge[]): void {
    const told = (this.#books.calls ??= new Set());
    const calls = charges.filter(({ work }) => work.role === 'model' && !work.isSum);
    for (const { work, base, detail, failed } of calls.sort(
      (a, b) => a.work.node.step.end - b.work.node.step.end,
    )) {
      if (work.spans.some(({ step }) => told.has(step.spanId))) continue;
      const { spanId, start, end } = work.node.step;
      told.add(spanId);
      this.#context.emit({
        kind: 'call',
        key: `${traceId}-${spanId}`,
        taskKey,
        taskId,
        traceId,
        dimensions: withDetail(base, detail),
        start,
        end,
        error: failed,
        usage: work.meter?.usage,
        cost: work.meter?.price?.cost,
      });
    }
  }

  #forgetAt(): number {
    const { horizon, abandoned_horizon, idle_timeout, quiet_timeout, lateness } = this.#rules;
    const { tasks, nodes } = this.#trace;
    if (tasks.length === 0) {
      // A request can name the customer and end long before the job that it queued begins.
      const namesAnything = nodes.some(({ step }) => step.marks);
      return this.#after(namesAnything ? Math.max(idle_timeout, BRIEFLY) : BRIEFLY);
    }
    if (tasks.some(({ ancestry }) => ancestry === 'headless'))
      return this.#after(idle_timeout + abandoned_horizon);
    return this.#after(Math.max(lateness, quiet_timeout) + horizon);
  }
}

const weightOf = ({ top, works }: TaskShape): number => (top?.node ?? works[0]?.node)?.step.weight ?? 1;

/** It changes whenever a new revision would say something new. */
function digestOf({ nodes, works, dimensions }: TaskShape, outcome: Outcome): string {
  const unpriced = works.filter(({ meter }) => meter?.quote).length;
  return `${nodes.length} ${works.length} ${unpriced} ${outcome} ${scopeKey(dimensions).length}`;
}

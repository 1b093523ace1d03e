import type { Store, Table } from '../engine/store.ts';
import type { Step } from '../records/step.ts';
import { type Books, emptyBooks } from './books.ts';
import type { Line } from './ledger.ts';
import type { RunningTask } from './progress.ts';

/** Past this many spans, a trace's further steps are not kept: only their sums, which go to its largest task. */
export const MAX_TRACE_SPANS = 250_000;
/** Room past the limit for agent and root spans, which come last and say how the task ended. */
const ROOM_FOR_TOPS = 10_000;
/** The latest steps stay in the head, where a new span's twin is looked for. */
export const WINDOW = 32;
const PAGE = 64;
const SEPARATOR = '\u001e';

/** The one value that is written whenever a trace changes. A small trace is all in here. */
export interface Head {
  /** The latest steps that are kept, and the latest that are past the limit. */
  steps: Step[];
  spilled: Step[];
  count: number;
  duplicates: number;
  pages: number;
  /** The stream time of its latest new span. */
  heard: number;
  /** How many steps and pages there were when the books were last balanced. */
  balancedCount: number;
  balancedPages: number;
  /** Booked since then, and not yet on a page. */
  advances: Line[] | undefined;
  /** What the spilled steps add up to, and is not yet on a page. */
  overflow: Line[] | undefined;
  /** When the books must next be balanced. With no such time, the trace is held until `forgetAt`. */
  dueAt: number | undefined;
  forgetAt: number;
  /** The running task that makes up most of a large trace. New spans are taken to be its own. */
  running: RunningTask | undefined;
  hasRoot: boolean;
  /** In a row of its own once the trace has pages. */
  books: Books | undefined;
}

interface Page {
  steps: Step[];
  spilledIds: string[];
  overflow: Line[] | undefined;
  advances: Line[] | undefined;
}

/** The steps of one trace in the store. Full pages are written once, so a commit costs the same at any size. */
export class TraceLog {
  readonly head: Head;
  readonly #store: Store;
  readonly #traceId: string;

  constructor(store: Store, traceId: string) {
    this.#store = store;
    this.#traceId = traceId;
    this.head = this.#heads.get(traceId) ?? {
      steps: [],
      spilled: [],
      count: 0,
      duplicates: 0,
      pages: 0,
      heard: 0,
      balancedCount: 0,
      balancedPages: 0,
      advances: undefined,
      overflow: undefined,
      dueAt: undefined,
      forgetAt: 0,
      running: undefined,
      hasRoot: false,
      books: undefined,
    };
  }

  /** Adds the steps that are new, and counts the others. */
  append(steps: readonly Step[]): { kept: Step[]; spilled: Step[] } {
    const { head } = this;
    const seen = new Set<string>();
    for (const { spanId } of head.steps) seen.add(spanId);
    for (const { spanId } of head.spilled) seen.add(spanId);
    const added = { kept: [] as Step[], spilled: [] as Step[] };
    for (const step of steps) {
      if (seen.has(step.spanId) || (head.pages > 0 && this.#ids.get(this.#row(step.spanId)))) {
        head.duplicates++;
        continue;
      }
      seen.add(step.spanId);
      head.hasRoot ||= step.parentId === '';
      const isTop = step.parentId === '' || step.role === 'agent';
      if (head.count < MAX_TRACE_SPANS + (isTop ? ROOM_FOR_TOPS : 0)) {
        head.count++;
        head.steps.push(step);
        added.kept.push(step);
      } else {
        head.spilled.push(step);
        added.spilled.push(step);
      }
    }
    return added;
  }

  allSteps(): Step[] {
    if (this.head.pages === 0) return this.head.steps;
    return [...this.#readPages(0).flatMap(({ steps }) => steps), ...this.head.steps];
  }

  allOverflow(): Line[] {
    if (this.head.spilled.length === 0) return [];
    return [...this.#readPages(0), this.head].flatMap(({ overflow = [] }) => overflow);
  }

  /** Replaces the steps for which `revise` gives a new one. */
  revise(revise: (step: Step) => Step | undefined): void {
    const revised = (steps: Step[]): Step[] => steps.map((step) => revise(step) ?? step);
    this.head.steps = revised(this.head.steps);
    this.#readPages(0).forEach((page, index) => {
      const steps = revised(page.steps);
      if (steps.some((step, at) => step !== page.steps[at]))
        this.#pages.put(this.#row(index), { ...page, steps });
    });
  }

  /** The books, with all that was booked since they were last balanced. Give them back with `closeBooks`. */
  openBooks(): Books {
    const { head } = this;
    const books = head.books ?? (head.pages > 0 ? this.#books.get(this.#traceId) : undefined) ?? emptyBooks();
    if (head.advances || head.pages > head.balancedPages)
      books.lines = books.lines.concat(
        [...this.#readPages(head.balancedPages), head].flatMap(({ advances = [] }) => advances),
      );
    return books;
  }

  closeBooks(books: Books): void {
    const { head } = this;
    head.books = books;
    head.balancedCount = head.count;
    head.balancedPages = head.pages;
    head.advances = undefined;
  }

  save(): void {
    const { head } = this;
    head.steps = this.#turnPages(head.steps, true);
    head.spilled = this.#turnPages(head.spilled, false);
    if (head.books && head.pages > 0) {
      this.#books.put(this.#traceId, head.books);
      head.books = undefined;
    }
    this.#heads.put(this.#traceId, head);
  }

  delete(): void {
    for (let index = 0; index < this.head.pages; index++) {
      const { steps = [], spilledIds = [] } = this.#pages.get(this.#row(index)) ?? {};
      for (const id of [...steps.map(({ spanId }) => spanId), ...spilledIds]) this.#ids.delete(this.#row(id));
      this.#pages.delete(this.#row(index));
    }
    if (this.head.pages > 0) this.#books.delete(this.#traceId);
    this.#heads.delete(this.#traceId);
  }

  /** Moves all but the latest steps to pages, and gives those that stay. */
  #turnPages(steps: Step[], keep: boolean): Step[] {
    let moved = 0;
    for (; steps.length - moved >= PAGE + WINDOW; moved += PAGE) {
      const full = steps.slice(moved, moved + PAGE);
      const ids = full.map(({ spanId }) => spanId);
      for (const id of ids) this.#ids.put(this.#row(id), true);
      const { advances, overflow } = this.head;
      this.#pages.put(this.#row(this.head.pages++), {
        steps: keep ? full : [],
        spilledIds: keep ? [] : ids,
        advances,
        overflow,
      });
      this.head.advances = this.head.overflow = undefined;
    }
    return moved === 0 ? steps : steps.slice(moved);
  }

  #readPages(from: number): Page[] {
    return Array.from({ length: this.head.pages - from }, (_, index) =>
      this.#pages.get(this.#row(from + index)),
    ).filter((page) => page !== undefined);
  }

  #row(name: string | number): string {
    return this.#traceId + SEPARATOR + name;
  }

  get #heads(): Table<Head> {
    return this.#store.table('tasks.traces');
  }

  get #pages(): Table<Page> {
    return this.#store.table('tasks.pages');
  }

  get #ids(): Table<true> {
    return this.#store.table('tasks.span-ids');
  }

  get #books(): Table<Books> {
    return this.#store.table('tasks.books');
  }
}

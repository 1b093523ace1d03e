// A large trace is not worked out anew for each span. Between two balances, only its latest spans are looked at.
import type { TaskFigures } from '../records/facts.ts';
import type { Step } from '../records/step.ts';
import { emptyTotals } from '../records/totals.ts';
import { type Charge, chargesOf } from './charges.ts';
import { addCharges, addRuns } from './figures.ts';
import { Ledger, type Lines } from './ledger.ts';
import type { Outcomes } from './outcomes.ts';
import type { Run } from './places.ts';
import { shapeTrace } from './shapes.ts';

const ALWAYS_BALANCED = 48;
const GROWTH = 1.25;

/** Balancing each time a trace has grown by a quarter costs five looks at each span, however large it gets. */
export function isWorthBalancing(count: number, balancedCount: number): boolean {
  return count <= ALWAYS_BALANCED || count >= balancedCount * GROWTH;
}

/** The running task that makes up most of a large trace. New spans are taken to be its own. */
export interface Runaway {
  figures: TaskFigures;
  failing: Set<string>;
}

export interface Advance {
  charges: Charge[];
  runs: Run[];
  spans: number;
}

/** The work that `fresh` steps add, leaving out any that `recent` ones have told of already. */
export function advanceOf(
  recent: readonly Step[],
  fresh: readonly Step[],
  outcomes: Outcomes,
  runaway?: Runaway,
): Advance {
  const trace = shapeTrace([...recent, ...fresh]);
  const old = new Set(recent);
  const advance: Advance = { charges: [], runs: [], spans: fresh.length };
  for (const task of trace.tasks) {
    if (runaway) task.dimensions = runaway.figures.dimensions;
    for (const charge of chargesOf(trace, task, false, outcomes))
      if (!charge.work.spans.some(({ step }) => old.has(step))) advance.charges.push(charge);
    for (const run of task.top ? [task.top, ...task.runs] : task.runs)
      if (!old.has(run.node.step) && run.node.step.role !== 'chain') advance.runs.push(run);
  }
  return advance;
}

export function linesOf({ charges, spans }: Advance, last: Step, runaway: Runaway | undefined): Lines {
  const ledger = new Ledger(last.traceId);
  const rest = { ...emptyTotals(), spans };
  for (const { work, base, detail, totals } of charges) {
    rest.spans -= totals.spans;
    ledger.book(work.node.step.end, base, detail, { ...totals }, work.node.step.weight);
  }
  if (rest.spans > 0) ledger.book(last.end, runaway?.figures.dimensions ?? last.resource, {}, rest, 1);
  return ledger.lines;
}

/** The figures that were emitted are shared, so this makes new ones. */
export function advanceRunaway(runaway: Runaway, { charges, runs, spans }: Advance): void {
  const { totals, models, tools, subagents } = runaway.figures;
  const copy = <Use>(uses: Use[]): Use[] => uses.map((use) => ({ ...use }));
  const figures = {
    ...runaway.figures,
    totals: { ...totals },
    models: copy(models),
    tools: copy(tools),
    subagents: copy(subagents),
  };
  addCharges(figures, charges, runaway.failing);
  addRuns(figures, runs, 1);
  figures.totals.spans = totals.spans + spans;
  runaway.figures = figures;
}

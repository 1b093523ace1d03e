import type { Dimensions } from '../records/dimensions.ts';
import { emptyTotals, type Totals } from '../records/totals.ts';
import { addUsage, type Detail } from './ledger.ts';
import type { Outcomes } from './outcomes.ts';
import { isSameName } from './places.ts';
import type { TaskShape, TraceShape } from './shapes.ts';
import type { Work } from './work.ts';

/** The whole of a task has one value for each of these, even where a sub-agent runs in another service. */
const TASK_WIDE = new Set(['agent', 'service', 'version', 'environment', 'tier', 'session', 'run']);

/** What one call or tool run adds, and to whom. */
export interface Charge {
  work: Work;
  /** Its task's dimensions, but for a customer or a declared dimension of its own. */
  base: Dimensions;
  detail: Detail;
  failed: boolean;
  totals: Totals;
}

/** Usage on an agent span may yet turn out to repeat its children, so it is charged only when `settled`. */
export function chargesOf(
  trace: TraceShape,
  task: TaskShape,
  settled: boolean,
  outcomes: Outcomes,
): Charge[] {
  const works = settled ? task.works : task.works.filter(({ isSum }) => !isSum);
  return works.map((work) => {
    const { node, meter } = work;
    const { marks, run } = trace.placeOf(node);
    const hint = node.step.marks?.agent;
    const isOthers =
      hint !== undefined &&
      !isSameName(hint, task.top?.name ?? task.marks.agent) &&
      task.top?.node.step.marks?.agent !== hint;
    const subagent = run && run !== task.top ? (run.name ?? hint) : isOthers ? hint : undefined;
    const failed = outcomes.isFailure(work.error);
    return {
      work,
      base: overlay(task.dimensions, node.step.resource, marks.dimensions),
      detail: {
        subagent,
        model: meter?.model,
        provider: meter?.provider,
        tool: work.role === 'tool' ? work.name : undefined,
      },
      failed,
      totals: totalsOf(work, failed),
    };
  });
}

function overlay(task: Dimensions, resource: Dimensions, own: Dimensions | undefined): Dimensions {
  let dimensions = task;
  for (const name in resource)
    if (!TASK_WIDE.has(name) && task[name] === undefined)
      dimensions = { ...dimensions, [name]: resource[name] };
  for (const name in own)
    if (!TASK_WIDE.has(name) && own[name] !== dimensions[name])
      dimensions = { ...dimensions, [name]: own[name] };
  return dimensions;
}

function totalsOf({ role, meter, calls, covered }: Work, failed: boolean): Totals {
  const totals = emptyTotals();
  totals.spans = 1;
  if (role === 'tool') {
    totals.toolCalls = 1;
    totals.toolErrors = Number(failed);
    totals.toolCost = meter?.price?.cost ?? 0;
    return totals;
  }
  totals.modelCalls = calls;
  totals.modelErrors = Number(failed);
  if (meter?.usage) addUsage(totals, meter.usage);
  if (meter?.price) totals.modelCost = meter.price.cost;
  else if (meter?.usage) totals.unpricedCalls = 1;
  // A call that was refused used nothing.
  else if (!failed && !covered) totals.unmeteredCalls = 1;
  return totals;
}

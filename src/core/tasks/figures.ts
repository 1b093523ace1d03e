import { OTHER } from '../records/dimensions.ts';
import type { ModelUse, SubagentUse, TaskFigures, TaskNode, ToolUse } from '../records/facts.ts';
import { addTotals, costOf, emptyTotals } from '../records/totals.ts';
import type { Stub } from './books.ts';
import type { Charge } from './charges.ts';
import type { Outcomes } from './outcomes.ts';
import type { Run } from './places.ts';
import type { TaskShape } from './shapes.ts';
import type { Node } from './tree.ts';

/** Past this many models, tools or sub-agents in one task, the rest are listed as one. */
const MAX_LISTED = 100;
const MAX_NODES = 500;

/** A task with nothing counted. */
export function blankFigures(
  key: string,
  traceId: string,
  { taskId, dimensions, start, end }: Stub,
  retryOf?: string,
): TaskFigures {
  return {
    key,
    taskId,
    traceId,
    retryOf,
    dimensions,
    start,
    end,
    totals: emptyTotals(),
    depth: 0,
    descendants: 0,
    models: [],
    tools: [],
    subagents: [],
  };
}

/** Its times widen as spans are added. */
export function startFigures(key: string, traceId: string, { marks, dimensions }: TaskShape): TaskFigures {
  return blankFigures(
    key,
    traceId,
    { taskId: marks.taskId, dimensions, start: Infinity, end: 0 },
    marks.retryOf,
  );
}

function widen(figures: TaskFigures, { step }: Node): void {
  figures.start = Math.min(figures.start, step.start);
  figures.end = Math.max(figures.end, step.end);
}

function entryIn<Use>(
  list: Use[],
  name: string | undefined,
  is: (use: Use, name: string | undefined) => boolean,
  create: (name: string | undefined) => Use,
): Use {
  const listed =
    list.find((use) => is(use, name)) ??
    (list.length < MAX_LISTED ? undefined : list.find((use) => is(use, OTHER)));
  if (listed) return listed;
  const use = create(list.length < MAX_LISTED ? name : OTHER);
  list.push(use);
  return use;
}

const subagentIn = ({ subagents }: TaskFigures, name: string): SubagentUse =>
  entryIn(
    subagents,
    name,
    (use, wanted) => use.subagent === wanted,
    (subagent = '') => ({ subagent, runs: 0, modelCalls: 0, cost: 0 }),
  );

const toolIn = ({ tools }: TaskFigures, name = ''): ToolUse =>
  entryIn(
    tools,
    name,
    (use, wanted) => use.tool === wanted,
    (tool = '') => ({ tool, calls: 0, errors: 0, retries: 0, cost: 0 }),
  );

const modelIn = ({ models }: TaskFigures, name: string | undefined, provider: string | undefined): ModelUse =>
  entryIn(
    models,
    name,
    (use, wanted) => use.model === wanted && (wanted === OTHER || use.provider === provider),
    (model) => ({
      model,
      provider,
      calls: 0,
      errors: 0,
      unpriced: 0,
      unmetered: 0,
      input: 0,
      cacheRead: 0,
      cacheWrite: 0,
      output: 0,
      reasoning: 0,
      cost: 0,
      cacheReadCost: 0,
      outputCost: 0,
    }),
  );

/** `charges` are in order of start. `failing` holds the tools whose last run failed, and is kept up to date. */
export function addCharges(figures: TaskFigures, charges: readonly Charge[], failing: Set<string>): void {
  for (const { work, detail, totals, failed } of charges) {
    addTotals(figures.totals, totals);
    widen(figures, work.node);
    if (detail.subagent !== undefined) {
      const use = subagentIn(figures, detail.subagent);
      use.modelCalls += totals.modelCalls;
      use.cost += costOf(totals);
    }
    if (work.role === 'tool') {
      const use = toolIn(figures, detail.tool);
      use.calls++;
      use.errors += totals.toolErrors;
      use.cost += totals.toolCost;
      if (failing.delete(use.tool)) use.retries++;
      if (failed) failing.add(use.tool);
      continue;
    }
    const use = modelIn(figures, detail.model, detail.provider);
    use.calls += totals.modelCalls;
    use.errors += totals.modelErrors;
    use.unpriced += totals.unpricedCalls;
    use.unmetered += totals.unmeteredCalls;
    use.input += totals.inputTokens;
    use.cacheRead += totals.cacheReadTokens;
    use.cacheWrite += totals.cacheWriteTokens;
    use.output += totals.outputTokens;
    use.reasoning += totals.reasoningTokens;
    use.cost += totals.modelCost;
    use.cacheReadCost += work.meter?.price?.cacheReadCost ?? 0;
    use.outputCost += work.meter?.price?.outputCost ?? 0;
  }
}

/** `below` is 1 where the agent above these runs has no span yet, or none at all. */
export function addRuns(figures: TaskFigures, runs: readonly Run[], below: number): void {
  for (const { name, depth, node } of runs) {
    figures.descendants++;
    figures.depth = Math.max(figures.depth, depth + below);
    widen(figures, node);
    if (name !== undefined) subagentIn(figures, name).runs++;
  }
}

export function figuresOf(
  key: string,
  traceId: string,
  task: TaskShape,
  charges: readonly Charge[],
  failing = new Set<string>(),
): TaskFigures {
  const figures = startFigures(key, traceId, task);
  for (const head of task.heads) widen(figures, head);
  addCharges(figures, charges, failing);
  // A sum that is not charged yet still says when the task ran.
  for (const { isSum, node } of task.works) if (isSum) widen(figures, node);
  addRuns(figures, task.runs, task.top ? 0 : 1);
  figures.totals.spans = task.nodes.length;
  return figures;
}

/** The agent runs, model calls and tool runs of a task, as a tree. */
export function nodesOf(task: TaskShape, charges: readonly Charge[], outcomes: Outcomes): TaskNode[] {
  const runs = new Map([...(task.top ? [task.top] : []), ...task.runs].map((run) => [run.node, run]));
  const charged = new Map(charges.map((charge) => [charge.work.node, charge]));
  const shownAs = new Map<Node | undefined, number>();
  const nodes: TaskNode[] = [];
  for (const node of task.nodes) {
    if (nodes.length === MAX_NODES) break;
    const parent = shownAs.get(node.parent) ?? -1;
    const [run, charge] = [runs.get(node), charged.get(node)];
    shownAs.set(node, (run ?? charge) ? nodes.length : parent);
    if (!run && !charge) continue;
    nodes.push({
      parent,
      role: run ? 'agent' : (charge?.work.role ?? 'model'),
      name:
        (run === task.top && run
          ? task.dimensions.agent
          : run
            ? run.name
            : (charge?.detail.tool ?? charge?.detail.model)) ?? '',
      start: node.step.start,
      end: node.step.end,
      error: run ? outcomes.isFailure(node.step.error) : (charge?.failed ?? false),
      cost: charge ? costOf(charge.totals) : 0,
      inputTokens: charge?.totals.inputTokens ?? 0,
      outputTokens: charge?.totals.outputTokens ?? 0,
    });
  }
  return nodes;
}

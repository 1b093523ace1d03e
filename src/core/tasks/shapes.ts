import type { Dimensions } from '../records/dimensions.ts';
import type { Marks, Step } from '../records/step.ts';
import { countOnce } from './count-once.ts';
import { findLeaked } from './leaks.ts';
import { NOWHERE, type Place, placeNodes, type Run } from './places.ts';
import { buildTree, contains, type Node } from './tree.ts';
import type { Work } from './work.ts';

/** The spans of one task. */
export interface TaskShape {
  key: string;
  /** Absent for work that has no agent above it. */
  top: Run | undefined;
  /** The spans that say how it ended: its top span, or the outermost ones around its work. */
  heads: Node[];
  /** `whole`: its ancestry is complete. `headed`: an ancestor is missing. `headless`: so is its top span. */
  ancestry: 'whole' | 'headed' | 'headless';
  marks: Marks;
  dimensions: Dimensions;
  nodes: Node[];
  works: Work[];
  /** Its sub-agent runs. */
  runs: Run[];
}

export interface TraceShape {
  traceId: string;
  nodes: Node[];
  hasCycle: boolean;
  tasks: TaskShape[];
  /** Calls that are counted in another trace. */
  leaked: Work[];
  placeOf(node: Node): Place;
}

/** Finds the tasks of one trace and the real work of each. It is pure, and the order of `steps` does not matter. */
export function shapeTrace(steps: readonly Step[]): TraceShape {
  const { nodes, hasCycle } = buildTree(steps);
  const places = placeNodes(nodes);
  const trace: TraceShape = {
    traceId: steps[0]?.traceId ?? '',
    nodes,
    hasCycle,
    tasks: [],
    leaked: [],
    placeOf: (node) => places[node.index] ?? NOWHERE,
  };
  if (steps.every(({ role, meter }) => role === 'link' && !meter)) return trace;
  const works = countOnce(nodes);
  const leaked = findLeaked(works, trace.placeOf);
  trace.leaked = [...leaked];
  trace.tasks = findTasks(trace, leaked.size === 0 ? works : works.filter((work) => !leaked.has(work)));
  return trace;
}

function findTasks(trace: TraceShape, works: readonly Work[]): TaskShape[] {
  const { traceId, nodes, placeOf } = trace;
  const loose = works.filter(({ node }) => !placeOf(node).run);
  const looseIds = new Set(loose.map(({ node }) => placeOf(node).marks.taskId));
  looseIds.delete(undefined);
  const [soleId] = looseIds.size === 1 ? looseIds : [];
  const hasLooseCalls = loose.some(({ role }) => role === 'model');

  const tasks = new Map<Run | string, TaskShape>();
  const ownerOf = (node: Node): Run | string => {
    const { run, marks } = placeOf(node);
    const top = run?.top ?? run;
    // An agent that a tool started is a sub-agent of whatever called the model and the tool.
    if (top && !(top.spawned && hasLooseCalls)) return top;
    return (top?.node.parent ? placeOf(top.node.parent).marks : marks).taskId ?? soleId ?? '';
  };
  const taskOf = (node: Node): TaskShape => {
    const owner = ownerOf(node);
    let task = tasks.get(owner);
    if (!task) {
      const top = typeof owner === 'string' ? undefined : owner;
      const key =
        typeof owner === 'string' ? traceId + (owner && `:${owner}`) : `${traceId}-${owner.node.step.spanId}`;
      task = {
        key,
        top,
        heads: [],
        ancestry: 'whole',
        marks: {},
        dimensions: {},
        nodes: [],
        works: [],
        runs: [],
      };
      tasks.set(owner, task);
    }
    return task;
  };

  for (const work of works) taskOf(work.node).works.push(work);
  for (const node of nodes) {
    const { run } = placeOf(node);
    // A chain with no work in it, such as a prompt template, is no task.
    if (!run || node.step.role === 'link' || node.step.role === 'chain') continue;
    const task = taskOf(node);
    if (run.node === node && run !== task.top) task.runs.push(run);
  }
  const strays: Node[] = [];
  for (const node of nodes) (tasks.get(ownerOf(node))?.nodes ?? strays).push(node);

  const found = [...tasks.values()];
  const root = nodes.find(({ step }) => step.parentId === '');
  for (const task of found) {
    findHeads(task, root, placeOf);
    describe(task, placeOf);
  }
  // Spans around the tasks are counted with the first, so that the tasks add up to the trace.
  if (found[0] && strays.length > 0) found[0].nodes = [...found[0].nodes, ...strays];
  return found;
}

function findHeads(task: TaskShape, traceRoot: Node | undefined, placeOf: TraceShape['placeOf']): void {
  const isWhole = (node: Node): boolean => node.root.step.parentId === '';
  if (task.top) {
    task.heads = [task.top.node];
    task.ancestry = isWhole(task.top.node) ? 'whole' : 'headed';
    return;
  }
  const heads = new Set<Node>();
  for (const { node } of task.works) {
    const { idHolder } = placeOf(node);
    if (isWhole(node)) {
      heads.add(idHolder ?? node.root);
      continue;
    }
    const around = traceRoot && contains(traceRoot.step, node.root.step) ? traceRoot : undefined;
    const head = node.root.step.entry || idHolder?.step.marks?.outcome ? (idHolder ?? node.root) : around;
    if (head) heads.add(head);
    task.ancestry = head && task.ancestry !== 'headless' ? 'headed' : 'headless';
  }
  task.heads = task.ancestry === 'headless' ? [] : [...heads];
}

/** The top span and its ancestors have the first word. What they leave open, the earliest span below says. */
function describe(task: TaskShape, placeOf: TraceShape['placeOf']): void {
  const first =
    task.top?.node ??
    (task.works.find(({ node }) => !placeOf(node).run) ?? task.works[0])?.node ??
    task.nodes[0];
  if (!first) return;
  const marks = Object.assign({}, placeOf(first).marks);
  const dimensions: Record<string, string | undefined> = Object.assign(
    {},
    first.step.resource,
    marks.dimensions,
  );
  for (const node of task.nodes) {
    const own = node.step.marks;
    if (!own) continue;
    for (const name in own.dimensions) dimensions[name] ??= own.dimensions[name];
    marks.taskId ??= own.taskId;
    marks.retryOf ??= own.retryOf;
    if (placeOf(node).run === task.top) marks.outcome ??= own.outcome;
  }
  const agent =
    dimensions.agent ?? task.top?.name ?? marks.agent ?? task.top?.node.step.name ?? dimensions.service;
  if (agent !== undefined) dimensions.agent = agent;
  task.marks = marks;
  task.dimensions = dimensions;
}

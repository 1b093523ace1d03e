// Tasks are stored many to a row, each as a tuple, since a row and its index entries cost more than all else.
import type { Database } from 'better-sqlite3';
import type { Dimensions } from '../../core/records/dimensions.ts';
import { type Outcome, OUTCOMES, type SettledTask, type TaskProgress } from '../../core/records/facts.ts';
import { toUsd } from '../../core/records/money.ts';
import { formatTime } from '../../core/records/time.ts';
import { costOf } from '../../core/records/totals.ts';
import { decode, encode } from '../../core/records/codec.ts';
import type { Task, TaskDetail } from '../shapes/tasks.ts';
import { hashOf } from '../tables.ts';

type Text = string | undefined;
type Flat = (number | Text)[];

/** What lists show and select by. `dimensionKey` is 0 for a running task. */
type Head = [
  key: string,
  end: number,
  cost: number,
  dimensions: Dimensions,
  taskId: Text,
  traceId: Text,
  outcome: Outcome | 'running',
  dimensionKey: number,
  weight: number,
];

export type PackedTask = [
  ...Head,
  retryOf: Text,
  start: number,
  counts: number[],
  models: Flat,
  tools: Flat,
  nodes: Flat,
];

/** Places in a `PackedTask`. */
export const [KEY, END, COST, DIMENSIONS, TASK_ID, TRACE_ID, OUTCOME, DIMENSION_KEY, WEIGHT] = [
  0, 1, 2, 3, 4, 5, 6, 7, 8,
] as const;

const COUNTS = [
  'model_calls',
  'model_errors',
  'tool_calls',
  'tool_errors',
  'input_tokens',
  'output_tokens',
  'unpriced_calls',
  'unmetered_calls',
  'depth',
  'descendants',
] as const;

const ROLES = ['agent', 'model', 'tool'] as const;
const [USE_WIDTH, NODE_WIDTH] = [4, 9];

export function packTask(task: SettledTask | TaskProgress, dimensionKey = 0): PackedTask {
  const { totals, start } = task;
  const [models, tools, nodes]: [Flat, Flat, Flat] = [[], [], []];
  for (const use of task.models) models.push(use.model, use.calls, use.errors, use.cost);
  for (const use of task.tools) tools.push(use.tool, use.calls, use.errors, use.cost);
  const hasEnded = task.kind === 'task';
  for (const node of hasEnded ? task.nodes : []) {
    nodes.push(
      node.name,
      node.parent,
      ROLES.indexOf(node.role),
      Math.round(node.start - start),
      Math.round(node.end - node.start),
      node.error ? 1 : 0,
      node.cost,
      node.inputTokens,
      node.outputTokens,
    );
  }
  const counts = [
    totals.modelCalls,
    totals.modelErrors,
    totals.toolCalls,
    totals.toolErrors,
    totals.inputTokens,
    totals.outputTokens,
    totals.unpricedCalls,
    totals.unmeteredCalls,
    task.depth,
    task.descendants,
  ];
  return [
    task.key,
    task.end,
    costOf(totals),
    task.dimensions,
    task.taskId,
    task.traceId,
    hasEnded ? task.outcome : 'running',
    dimensionKey,
    hasEnded ? task.weight : 1,
    task.retryOf,
    start,
    counts,
    models,
    tools,
    nodes,
  ];
}

export function taskOf(task: PackedTask): Task {
  const [id, end, cost, dimensions, taskId, traceId, outcome, , , retryOf, start, counts] = task;
  return {
    id,
    task_id: taskId ?? null,
    trace_id: traceId ?? null,
    retry_of: retryOf ?? null,
    scope: dimensions as Task['scope'],
    outcome,
    started_at: formatTime(start),
    ended_at: formatTime(end),
    cost_usd: toUsd(cost),
    ...(Object.fromEntries(COUNTS.map((name, at) => [name, counts[at]])) as Pick<
      Task,
      (typeof COUNTS)[number]
    >),
  };
}

/** Cuts a flat list into items that begin with a name and go on with numbers. */
function itemsOf<Item>(flat: Flat, width: number, make: (name: Text, ...numbers: number[]) => Item): Item[] {
  return Array.from({ length: flat.length / width }, (_, index) =>
    make(...(flat.slice(index * width, (index + 1) * width) as [Text, ...number[]])),
  );
}

export function detailOf(task: PackedTask): TaskDetail {
  const [models = [], tools = [], nodes = []] = task.slice(-3) as Flat[];
  const usesOf = (flat: Flat): TaskDetail['tools'] =>
    itemsOf(flat, USE_WIDTH, (name, calls, errors, cost) => ({
      name: name || null,
      calls,
      errors,
      cost_usd: toUsd(cost),
    }));
  return {
    ...taskOf(task),
    models: usesOf(models),
    tools: usesOf(tools),
    nodes: itemsOf(nodes, NODE_WIDTH, (name, parent, role, start, duration, error, cost, input, output) => ({
      parent,
      role: ROLES[role] ?? 'agent',
      name: name ?? '',
      start_ms: start,
      duration_ms: duration,
      error: error === 1,
      cost_usd: toUsd(cost),
      input_tokens: input,
      output_tokens: output,
    })),
  };
}

export const decodeTasks = decode<PackedTask[]>;

/** For each task: cost, dimension key and outcome. */
export const FIGURES_WIDTH = 3;
/** For each task, the hashes of: key, task id, trace id, session and run. */
export const NAMES_WIDTH = 5;

/** The columns of a pack of ended tasks. `figures` and `names` tell whether `body` is worth decoding. */
export function columnsOf(tasks: readonly PackedTask[]): [figures: Buffer, names: Buffer, body: Buffer] {
  const figures = new Float64Array(tasks.length * FIGURES_WIDTH);
  const names = new Int32Array(tasks.length * NAMES_WIDTH);
  let [figure, name] = [0, 0];
  for (const task of tasks) {
    figures[figure++] = task[COST];
    figures[figure++] = task[DIMENSION_KEY];
    figures[figure++] = OUTCOMES.indexOf(task[OUTCOME] as Outcome);
    const { session, run } = task[DIMENSIONS];
    for (const text of [task[KEY], task[TASK_ID], task[TRACE_ID], session, run])
      names[name++] = hashOf(text ?? '');
  }
  return [Buffer.from(figures.buffer), Buffer.from(names.buffer), encode(tasks)];
}

/** Whether a pack may have a task with this key, task id, trace id, session or run: `instr(names, ?)`. */
export function nameBytes(text: string): Buffer {
  return Buffer.from(Int32Array.of(hashOf(text)).buffer);
}

/** Running tasks are a log of changes. A bare key says that its task runs no more. */
export type RunningChange = PackedTask | string;

export function readRunning(database: Database): PackedTask[] {
  const running = new Map<string, PackedTask>();
  for (const body of database
    .prepare<[], Buffer>('select body from view_running order by id')
    .pluck()
    .iterate()) {
    for (const change of decode<RunningChange[]>(body)) {
      if (typeof change === 'string') running.delete(change);
      else running.set(change[KEY], change);
    }
  }
  return [...running.values()];
}

import { UNBOUNDED_DIMENSIONS } from '../../core/records/dimensions.ts';
import type { Outcome, SettledTask, TaskProgress } from '../../core/records/facts.ts';
import { toUsd } from '../../core/records/money.ts';
import type { UnpricedCall } from '../../core/records/step.ts';
import { floorTo, formatTime, HOUR } from '../../core/records/time.ts';
import { costOf } from '../../core/records/totals.ts';
import { dimensionNames } from '../../core/settings.ts';
import { decode } from '../../store/codec.ts';
import { CALL_DIMENSIONS, EVERYTHING } from '../layers.ts';
import type { Task, TaskDetail, TaskList } from '../shapes/tasks.ts';
import { hashOf, TASK_HOURS } from '../tables.ts';
import { boundsOf, checkNames, Conditions, NotFound, readPage, type Selection, type View } from './query.ts';
import { KEY_COLUMNS } from './spend.ts';

export interface TaskQuery extends Selection {
  state?: 'ended' | 'running';
  outcome?: Outcome;
}

type Stored = SettledTask | TaskProgress;

function taskOf(task: Stored): Task {
  const { totals } = task;
  return {
    id: task.key,
    task_id: task.taskId ?? null,
    trace_id: task.traceId ?? null,
    retry_of: task.retryOf ?? null,
    scope: task.dimensions as Task['scope'],
    outcome: task.kind === 'task' ? task.outcome : 'running',
    started_at: formatTime(task.start),
    ended_at: formatTime(task.end),
    cost_usd: toUsd(costOf(totals)),
    model_calls: totals.modelCalls,
    model_errors: totals.modelErrors,
    tool_calls: totals.toolCalls,
    tool_errors: totals.toolErrors,
    input_tokens: totals.inputTokens,
    output_tokens: totals.outputTokens,
    unpriced_calls: totals.unpricedCalls,
    unmetered_calls: totals.unmeteredCalls,
    depth: task.depth,
    descendants: task.descendants,
  };
}

export function listTasks({ database, config }: View, query: TaskQuery): TaskList {
  const { filter = {} } = query;
  const known = dimensionNames(config).filter((name) => !CALL_DIMENSIONS.includes(name));
  checkNames(Object.keys(filter), known, 'filter tasks by');
  const { from, to } = boundsOf(query);
  const conditions = new Conditions().and('ended >= ?', from).and('ended < ?', to);
  let sql: string;
  if (query.state === 'running') {
    conditions.matching(filter, 'dimensions');
    sql = `select task as id from view_running where ${conditions.toString()} order by cost desc, task`;
  } else {
    const ofKeys = new Conditions();
    for (const [name, value] of Object.entries(filter)) {
      if (UNBOUNDED_DIMENSIONS.includes(name)) conditions.matching({ [name]: value }, '', [name]);
      else ofKeys.matching({ [name]: value }, 'dimensions', KEY_COLUMNS);
    }
    conditions.and('outcome = ?', query.outcome);
    conditions.values.push(...ofKeys.values);
    const keys = `and key in (select id from view_keys where cube = ${EVERYTHING.id} and ${ofKeys.toString()})`;
    // SQLite leaves each hour of the index as soon as its tasks are too cheap for the page.
    sql = `with recursive ${TASK_HOURS} select id from view_tasks indexed by view_tasks_by_cost
      where hour in (select hour from task_hours where hour >= ${floorTo(from, HOUR)} and hour < ${to})
      and ${conditions.toString()} ${ofKeys.values.length > 0 ? keys : ''} order by cost desc`;
  }
  const { rows, next_offset } = readPage<{ id: number | string }>(database, sql, conditions.values, query);
  const source = query.state === 'running' ? 'view_running where task = ?' : 'view_tasks where id = ?';
  const body = database.prepare<[number | string], Buffer>(`select body from ${source}`).pluck();
  return { tasks: rows.map(({ id }) => taskOf(decode<Stored>(body.get(id) as Buffer))), next_offset };
}

/** Our own key finds one task. A sender's task id or a trace id finds the latest that has it. */
function findTask({ database }: View, id: string, traceId: string | undefined): Stored | undefined {
  const ended = `with recursive ${TASK_HOURS}
    select body from task_hours cross join view_tasks indexed by view_tasks_by_name using (hour)`;
  for (const sql of [
    `${ended} where key_hash = @hash`,
    'select body from view_running where @id in (task, task_id, trace_id)',
    `${ended} where @hash in (id_hash, trace_hash)`,
  ]) {
    const bodies = database.prepare<[object], Buffer>(sql).pluck();
    for (const body of bodies.iterate({ id, hash: hashOf(id) })) {
      const task = decode<Stored>(body);
      const isNamed = [task.key, task.taskId, task.traceId].includes(id);
      if (isNamed && (traceId === undefined || task.traceId === traceId)) return task;
    }
  }
  return undefined;
}

export function readTask(view: View, { id, trace_id }: { id: string; trace_id?: string }): TaskDetail {
  const task = findTask(view, id, trace_id);
  if (!task) throw new NotFound(`There is no task "${id}". It may be past service.retention.tasks.`);
  const use = (
    name: string | undefined,
    { calls, errors, cost }: Stored['tools' | 'models'][number],
  ): TaskDetail['tools'][number] => ({ name: name || null, calls, errors, cost_usd: toUsd(cost) });
  return {
    ...taskOf(task),
    models: task.models.map((model) => use(model.model, model)),
    tools: task.tools.map((tool) => use(tool.tool, tool)),
    nodes: (task.kind === 'task' ? task.nodes : []).map((node) => ({
      parent: node.parent,
      role: node.role,
      name: node.name,
      start_ms: Math.round(node.start - task.start),
      duration_ms: Math.round(node.end - node.start),
      error: node.error,
      cost_usd: toUsd(node.cost),
      input_tokens: node.inputTokens,
      output_tokens: node.outputTokens,
    })),
  };
}

/** The next calls that wait for a price, in order of their keys. */
export function listUnpriced(
  { database }: View,
  { after, limit }: { after: string; limit: number },
): UnpricedCall[] {
  return database
    .prepare<[string, number], Buffer>('select body from view_unpriced where call > ? order by call limit ?')
    .pluck()
    .all(after, limit)
    .map(decode<UnpricedCall>);
}

// The figures of one task that can run away. For a running task each is a lower bound.
import { pick, type Scope } from '../../../records/dimensions.ts';
import type { Exemplar } from '../../../records/events.ts';
import type { SettledTask, TaskFigures, TaskProgress } from '../../../records/facts.ts';
import { formatUsd, toUsd } from '../../../records/money.ts';
import { MINUTE, SECOND } from '../../../records/time.ts';
import { costOf } from '../../../records/totals.ts';
import { type CostSums, sumsOf } from '../../../rollup/sums.ts';
import { formatCount, formatDuration } from '../../../rollup/wording.ts';
import type { MemberId } from '../settings.ts';
import { exemplarOf } from '../shift/sample.ts';

export type RunawayId = Extract<MemberId, `runaway/${string}` | 'outlier/price'>;

/** The part of a task that a measure points at. */
export interface Part {
  dimension: 'tool' | 'subagent' | 'model';
  value: string;
  share: number;
}

export interface Measure {
  id: RunawayId;
  metric: string;
  /** No task below this is a runaway, whatever its kind. */
  floor: number;
  /** Nor is one below this many times the typical task. Healthy tasks reach 30 to 125 times the median cost. */
  timesTypical: number;
  /** Nor one with fewer model calls: one long prompt is no runaway. */
  minCalls?: number;
  part?: Part['dimension'];
  /** Words that follow "has". */
  phrase(value: number, part: string): string;
  format(value: number): string;
}

/** Stored envelopes are indexed by position, so a new measure goes last. Where several are passed, the first leads. */
export const MEASURES: readonly Measure[] = [
  {
    id: 'outlier/price',
    metric: 'price_per_mtok',
    floor: 100,
    timesTypical: 50,
    part: 'model',
    format: formatUsd,
    phrase: (value, model) => `paid ${formatUsd(value)} a million tokens on ${model}`,
  },
  {
    id: 'runaway/loop',
    metric: 'tool_retries_per_task',
    floor: 30,
    timesTypical: 0,
    part: 'tool',
    format: formatCount,
    phrase: (value, tool) => `retried ${tool} ${formatCount(value)} times`,
  },
  {
    id: 'runaway/loop',
    metric: 'repeated_tool_runs',
    floor: 30,
    timesTypical: 50,
    part: 'tool',
    format: formatCount,
    phrase: (value, tool) => `run ${tool} at least ${formatCount(value)} times, and little else`,
  },
  {
    id: 'runaway/fan_out',
    metric: 'descendants',
    floor: 25,
    timesTypical: 30,
    part: 'subagent',
    format: formatCount,
    phrase: (value) => `spawned ${formatCount(value)} sub-agents`,
  },
  {
    id: 'runaway/fan_out',
    metric: 'depth',
    floor: 6,
    timesTypical: 0,
    part: 'subagent',
    format: formatCount,
    phrase: (value) => `nested sub-agents ${value} deep`,
  },
  {
    id: 'runaway/loop',
    metric: 'task_model_calls',
    floor: 100,
    timesTypical: 60,
    format: formatCount,
    phrase: (value) => `made ${formatCount(value)} model calls`,
  },
  {
    id: 'runaway/velocity',
    metric: 'token_velocity',
    floor: 200_000,
    minCalls: 10,
    timesTypical: 60,
    format: formatCount,
    phrase: (value) => `burned ${formatCount(value)} tokens a minute`,
  },
  {
    id: 'runaway/cost',
    metric: 'task_cost',
    floor: 1,
    timesTypical: 250,
    format: formatUsd,
    phrase: (value) => `spent ${formatUsd(value)}`,
  },
  {
    id: 'runaway/duration',
    metric: 'task_duration',
    floor: 15 * 60,
    timesTypical: 60,
    format: (value) => formatDuration(value * SECOND),
    phrase: (value) => `run for ${formatDuration(value * SECOND)}`,
  },
];

export const PRICE = MEASURES.findIndex(({ id }) => id === 'outlier/price');
export const COST = MEASURES.findIndex(({ id }) => id === 'runaway/cost');

/** What the runaway detector needs of a task. */
export interface Glimpse {
  /** The same for a task's progress and for its end. */
  key: string;
  scope: Scope;
  start: number;
  end: number;
  isRunning: boolean;
  /** Its spans turned out to belong to another task. */
  isMerged: boolean;
  /** In the order of `MEASURES`. */
  values: number[];
  /** As if it had completed, so that one task is compared with one task. */
  sums: CostSums;
  parts: Part[];
  exemplar: Exemplar;
}

const SCOPE = ['agent', 'customer', 'service', 'environment'];

function largest<Use>(uses: readonly Use[], sizeOf: (use: Use) => number): Use | undefined {
  return uses.reduce<Use | undefined>(
    (top, use) => (top && sizeOf(top) >= sizeOf(use) ? top : use),
    undefined,
  );
}

/** Most progress is of tasks too small to matter. The last of a task is left to its settled record. */
export function isTiny({ totals, over, start, end }: TaskProgress): boolean {
  if (over) return totals.spans > 0;
  const isSmall = totals.modelCalls < 10 && totals.toolCalls < 4 && totals.inputTokens < 200_000;
  return isSmall && toUsd(costOf(totals)) < 1 && end - start < 15 * MINUTE && totals.spans < 20;
}

export function glimpseOf(task: TaskProgress | SettledTask): Glimpse {
  const { totals, start, end } = task;
  const priceOf = ({ cost, input, output }: TaskFigures['models'][number]): number =>
    input + output > 0 ? (toUsd(cost) * 1e6) / (input + output) : 0;
  const tool = largest(task.tools, (use) => (use.tool ? use.calls + use.retries : 0));
  const subagent = largest(task.subagents, (use) => use.runs);
  const model = largest(task.models, priceOf);
  const parts: Part[] = [];
  if (tool?.tool)
    parts.push({ dimension: 'tool', value: tool.tool, share: tool.calls / Math.max(1, totals.toolCalls) });
  if (subagent)
    parts.push({
      dimension: 'subagent',
      value: subagent.subagent,
      share: subagent.runs / Math.max(1, subagent.runs, task.descendants),
    });
  if (model?.model)
    parts.push({ dimension: 'model', value: model.model, share: model.cost / Math.max(1, costOf(totals)) });
  const scope: Record<string, string> = pick(task.dimensions, SCOPE);
  if (task.taskId !== undefined) scope.task_id = task.taskId;
  if (task.traceId !== undefined) scope.trace_id = task.traceId;
  return {
    key: (task.kind === 'task' && task.progressKey) || task.key,
    scope,
    start,
    end,
    isRunning: task.kind === 'progress',
    isMerged: task.kind === 'progress' && task.over,
    values: [
      model ? priceOf(model) : 0,
      tool?.retries ?? 0,
      // A hard task uses its tools in the usual mix, and scores nothing here however long it is.
      tool?.tool ? Math.max(0, tool.calls - 4 * (totals.toolCalls - tool.calls)) : 0,
      task.descendants,
      task.depth,
      totals.modelCalls,
      (totals.inputTokens + totals.outputTokens) / Math.max(1, (end - start) / MINUTE),
      toUsd(costOf(totals)),
      Math.max(0, end - start) / SECOND,
    ],
    sums: sumsOf({ totals, models: task.models, outcome: 'completed' }),
    parts,
    exemplar: exemplarOf(task),
  };
}

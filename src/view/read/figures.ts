// The figures of a report, and the sums that each is made of.
import { toUsd } from '../../core/records/money.ts';
import { costOf, tasksOf, type Totals } from '../../core/records/totals.ts';
import { type Histogram, quantile } from '../../core/rollup/histogram.ts';
import type { Figures } from '../shapes/report.ts';

export interface Sums extends Totals {
  revenue: number | null;
  margin: number | null;
}

export type Field = keyof Figures;

/** `costs` stands for the histogram of task costs. */
export type Ingredient = keyof Sums | 'costs';

type Recipe<Value> = [
  needs: readonly Ingredient[],
  make: (sums: Sums, costs: Histogram | undefined) => Value,
];

export const COSTS = ['modelCost', 'toolCost', 'infrastructureCost'] as const;

const usdOrNull = (nanos: number | null | undefined): number | null =>
  typeof nanos === 'number' ? toUsd(Math.round(nanos)) : null;
const count = (name: keyof Totals): Recipe<number> => [[name], (sums) => sums[name]];
const dollars = (name: keyof Totals): Recipe<number> => [[name], (sums) => toUsd(sums[name])];
const percentile = (share: number): Recipe<number | null> => [
  ['costs'],
  (_, costs) => usdOrNull(costs && quantile(costs, share)),
];

const RECIPES: { [Name in Field]: Recipe<Figures[Name]> } = {
  spans: count('spans'),
  duplicates: count('duplicates'),
  tasks: [['completed', 'failed', 'interrupted', 'abandoned'], tasksOf],
  completed: count('completed'),
  failed: count('failed'),
  interrupted: count('interrupted'),
  abandoned: count('abandoned'),
  model_calls: count('modelCalls'),
  model_errors: count('modelErrors'),
  tool_calls: count('toolCalls'),
  tool_errors: count('toolErrors'),
  input_tokens: count('inputTokens'),
  cache_read_tokens: count('cacheReadTokens'),
  cache_write_tokens: count('cacheWriteTokens'),
  output_tokens: count('outputTokens'),
  reasoning_tokens: count('reasoningTokens'),
  cost_usd: [COSTS, (sums) => toUsd(costOf(sums))],
  model_cost_usd: dollars('modelCost'),
  tool_cost_usd: dollars('toolCost'),
  infrastructure_cost_usd: dollars('infrastructureCost'),
  cost_per_completed_task_usd: [
    ['taskCost', 'completed'],
    ({ taskCost, completed }) => (completed > 0 ? usdOrNull(taskCost / completed) : null),
  ],
  unpriced_calls: count('unpricedCalls'),
  unmetered_calls: count('unmeteredCalls'),
  estimated: [['sampledSpans'], (sums) => sums.sampledSpans > 0],
  failed_cost_usd: dollars('failedTaskCost'),
  task_cost_p50_usd: percentile(0.5),
  task_cost_p95_usd: percentile(0.95),
  task_cost_p99_usd: percentile(0.99),
  revenue_usd: [['revenue', 'completed'], (sums) => usdOrNull(sums.revenue)],
  margin_usd: [['revenue', 'completed'], (sums) => usdOrNull(sums.margin)],
};

export const FIELDS = Object.keys(RECIPES) as readonly Field[];

/** Groups are ordered by cost, so that is always among them. */
export function ingredientsOf(fields: readonly Field[]): Set<Ingredient> {
  return new Set([...COSTS, ...fields.flatMap((field) => RECIPES[field][0])]);
}

/** Sets only `fields`, on `into`. */
export function addFigures<Row extends object>(
  into: Row,
  fields: readonly Field[],
  sums: Sums,
  costs: Histogram | undefined,
): Row & Figures {
  const row = into as Record<Field, unknown>;
  for (const field of fields) row[field] = RECIPES[field][1](sums, costs);
  return into as Row & Figures;
}

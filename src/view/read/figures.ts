import { toUsd } from '../../core/records/money.ts';
import { costOf, tasksOf, type Totals } from '../../core/records/totals.ts';
import { type Histogram, quantile } from '../../core/rollup/histogram.ts';
import type { Figures } from '../shapes/report.ts';

export interface Sums extends Totals {
  revenue: number | null;
  margin: number | null;
}

const usdOrNull = (nanos: number | null | undefined): number | null =>
  nanos === null || nanos === undefined ? null : toUsd(Math.round(nanos));

export function figuresOf(sums: Sums, costs: Histogram | undefined): Figures {
  const [p50, p95, p99] = [0.5, 0.95, 0.99].map((share) => costs && quantile(costs, share));
  return {
    spans: sums.spans,
    duplicates: sums.duplicates,
    tasks: tasksOf(sums),
    completed: sums.completed,
    failed: sums.failed,
    interrupted: sums.interrupted,
    abandoned: sums.abandoned,
    model_calls: sums.modelCalls,
    model_errors: sums.modelErrors,
    tool_calls: sums.toolCalls,
    tool_errors: sums.toolErrors,
    input_tokens: sums.inputTokens,
    cache_read_tokens: sums.cacheReadTokens,
    cache_write_tokens: sums.cacheWriteTokens,
    output_tokens: sums.outputTokens,
    reasoning_tokens: sums.reasoningTokens,
    cost_usd: toUsd(costOf(sums)),
    model_cost_usd: toUsd(sums.modelCost),
    tool_cost_usd: toUsd(sums.toolCost),
    infrastructure_cost_usd: toUsd(sums.infrastructureCost),
    cost_per_completed_task_usd: sums.completed > 0 ? usdOrNull(sums.taskCost / sums.completed) : null,
    unpriced_calls: sums.unpricedCalls,
    unmetered_calls: sums.unmeteredCalls,
    estimated: sums.sampledSpans > 0,
    failed_cost_usd: toUsd(sums.failedTaskCost),
    task_cost_p50_usd: usdOrNull(p50),
    task_cost_p95_usd: usdOrNull(p95),
    task_cost_p99_usd: usdOrNull(p99),
    revenue_usd: usdOrNull(sums.revenue),
    margin_usd: usdOrNull(sums.margin),
  };
}

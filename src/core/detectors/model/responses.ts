// How a metric of the catalogue becomes a response variable: one number for each task, with roughly even noise.
import type { SettledTask } from '../../records/facts.ts';
import { costOf, type Totals } from '../../records/totals.ts';
import type { FactorName } from '../../rollup/factors.ts';
import { type CostSums, modelCostOf } from '../../rollup/sums.ts';
import { METRICS, type MetricName } from '../measures/catalogue.ts';
import { type Metric, type MetricOptions, noiseOf } from '../measures/metric.ts';
import { measureItem } from '../rules/measure.ts';

export interface Response {
  metric: MetricName;
  /** A rise is the harmful direction on every scale. A flag is 0 or 1, and a rate is from 0 to 1. */
  scale: 'log' | 'tail' | 'rate' | 'flag';
  /** NaN where the task has no such value. The tail and the outage need a baseline, so they have none here. */
  of?: (task: SettledTask, sums: CostSums) => number;
  /** The prior σ of customers' levels. */
  customerSd: number;
  factor?: FactorName;
  /** How far it grows with the length of a task. */
  size?: 'whole' | 'part';
  /** It counts faults, which no time of day excuses. */
  isFault?: true;
}

/** Positions in `RESPONSES`, and so in stored baselines. `OWN` is the one that a user's rule may add. */
export const [COST, CALLS, INPUT, OUTPUT, CACHE, PRICE, FAN_OUT, TAIL] = [0, 1, 2, 3, 4, 5, 6, 7];
export const [FAILURE, OUTAGE, TOOL_ERRORS, MODEL_ERRORS, OWN, RESPONSE_COUNT] = [8, 9, 10, 11, 13, 14];

/** A long task has a long context, and so has a late turn of a session, which finds most of it in the cache. */
export const COVARIATES = [CALLS, CACHE];

/** Usual list prices, relative to fresh input. They only need to be roughly right. */
export const CACHE_DISCOUNT = 0.9;
export const OUTPUT_PREMIUM = 4;

const logOf = (value: number): number => (value > 0 && value < Infinity ? Math.log(value) : NaN);
const metered = (totals: Totals): number =>
  Math.max(1, totals.modelCalls - Math.max(totals.unmeteredCalls, totals.modelErrors));
/** The extra run keeps one error in one run from weighing as much as ten in ten. */
const errorRate = (errors: number, runs: number): number => (runs > 0 ? errors / (runs + 1) : NaN);

/** A price that stays still when only the split between input, cache and output moves. */
function priceLevel(sums: CostSums): number {
  const fresh = sums.inputTokens - sums.cacheReadTokens;
  if (fresh > 0 && sums.outputTokens > 0 && sums.freshCost > 0 && sums.outputCost > 0)
    return Math.sqrt(((sums.freshCost / fresh) * sums.outputCost) / sums.outputTokens / OUTPUT_PREMIUM);
  const weighted =
    sums.inputTokens - CACHE_DISCOUNT * sums.cacheReadTokens + OUTPUT_PREMIUM * sums.outputTokens;
  return weighted > 0 ? Math.max(1e-3, modelCostOf(sums) / weighted) : NaN;
}

const log = (metric: MetricName, customerSd: number, rest: Partial<Response>): Response => ({
  metric,
  scale: 'log',
  customerSd,
  ...rest,
});
const fault = (
  metric: MetricName,
  scale: 'rate' | 'flag',
  factor: FactorName,
  of?: Response['of'],
): Response => ({
  metric,
  scale,
  customerSd: scale === 'rate' ? 0.15 : 0.2,
  factor,
  isFault: true,
  ...(of && { of }),
});

/** The factors of cost are far steadier than cost itself, so a change in one shows within a few tasks. */
export const RESPONSES: readonly Response[] = [
  log('cost_per_completed_task', 1.2, {
    size: 'whole',
    of: ({ totals }) => (totals.unpricedCalls === 0 ? logOf(costOf(totals)) : NaN),
  }),
  log('calls_per_completed_task', 1, {
    factor: 'calls',
    size: 'whole',
    of: ({ totals }) => Math.log(Math.max(0.5, totals.modelCalls)),
  }),
  log('input_tokens_per_call', 1, {
    factor: 'input',
    size: 'part',
    of: ({ totals }) => logOf(totals.inputTokens / metered(totals)),
  }),
  log('output_tokens_per_call', 1, {
    factor: 'output',
    of: ({ totals }) => logOf(totals.outputTokens / metered(totals)),
  }),
  log('cache_share', 0.7, {
    factor: 'cache',
    of: ({ totals }) => logOf(1 - CACHE_DISCOUNT * Math.min(1, totals.cacheReadTokens / totals.inputTokens)),
  }),
  log('price_per_mtok', 1.2, {
    factor: 'price',
    of: ({ totals }, sums) => (totals.unpricedCalls === 0 ? logOf(priceLevel(sums)) : NaN),
  }),
  log('descendants', 0.7, { factor: 'calls', size: 'part', of: (task) => Math.log1p(task.descendants) }),
  { metric: 'task_cost_p95', scale: 'tail', customerSd: 0.5, size: 'whole' },
  fault('completion_rate', 'flag', 'completion', ({ outcome }) =>
    outcome === 'interrupted' ? NaN : Number(outcome !== 'completed'),
  ),
  // Tasks that fail and cost less than usual.
  fault('completion_rate', 'flag', 'completion'),
  fault('tool_error_rate', 'rate', 'calls', ({ totals }) => errorRate(totals.toolErrors, totals.toolCalls)),
  fault('model_error_rate', 'rate', 'calls', ({ totals }) =>
    errorRate(totals.modelErrors, totals.modelCalls),
  ),
  fault('unpriced_share', 'flag', 'price', ({ totals }) =>
    totals.modelCalls > 0 ? Number(totals.unpricedCalls > 0) : NaN,
  ),
];

/** The position of a metric's response: a standard one, or else `OWN`. */
export function positionOf(metric: MetricName): number {
  const position = RESPONSES.findIndex((response) => response.metric === metric);
  return position < 0 ? OWN : position;
}

/** Any other metric of a task goes on the log scale. A quantile is tested through the tasks that it is made of. */
export function ownResponse(name: MetricName, options: MetricOptions): Response {
  const metric: Metric = METRICS[name];
  const offset = metric.oftenZero ? noiseOf(metric) : 0;
  return log(name, 1, {
    ...(metric.grains.includes('running_task') && { size: 'whole' }),
    of: (task) => logOf((measureItem(metric, task, options) ?? NaN) + offset),
  });
}

/** Whether the metric falls when its response rises. */
export const isInverse = ({ metric }: Response): boolean => (METRICS[metric] as Metric).falls === true;

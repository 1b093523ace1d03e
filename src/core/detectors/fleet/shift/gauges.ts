// The figures of an ended task that are held against a baseline. The factors of cost are far steadier than
// cost itself, so a change in one of them shows within a few tasks.
import type { SettledTask } from '../../../records/facts.ts';
import { costOf } from '../../../records/totals.ts';
import type { FactorName } from '../../../rollup/factors.ts';
import { type CostSums, modelCostOf } from '../../../rollup/sums.ts';
import type { FleetMembers, MemberId, ShiftSettings } from '../settings.ts';

export type ShiftId = { [Id in MemberId]: FleetMembers[Id] extends ShiftSettings ? Id : never }[MemberId];

export interface Gauge {
  id: ShiftId;
  metric: string;
  /** A rise is the harmful direction on every scale. A flag is 0 or 1, and a rate is at least 0. */
  scale: 'log' | 'rate' | 'flag';
  /** How far apart customers may lie, and so how little is known of a new one. */
  spread: number;
  factor: FactorName | undefined;
  /** The most that one task can count, where that is more than usual. */
  reach?: number;
  /** Whether a fall is reported too. */
  twoSided?: true;
  /** It counts faults, which no hour of the day excuses. */
  fault?: true;
  /** It grows with the length of a task: as that length itself, or in part. */
  sized?: 'wholly' | 'partly';
  /** It is kept net of what the number of calls explains. */
  netOfCalls?: true;
  /** The metric falls when the gauge rises. */
  inverse?: true;
}

/** The tail gauge is a task's distance beyond about the 95th percentile of its customer's cost or calls, in deviations. */
export const TAIL_START = 1.6;
export const TAIL_LENGTH = 1.75;

/** Stored baselines are indexed by position, so a new gauge goes last. */
export const GAUGES: readonly Gauge[] = [
  {
    id: 'mad/cost',
    metric: 'cost_per_completed_task',
    scale: 'log',
    spread: 1.2,
    factor: undefined,
    twoSided: true,
    sized: 'wholly',
  },
  {
    id: 'mad/calls',
    metric: 'calls_per_completed_task',
    scale: 'log',
    spread: 1,
    factor: 'calls',
    twoSided: true,
    sized: 'wholly',
  },
  {
    id: 'mad/input',
    metric: 'input_tokens_per_call',
    scale: 'log',
    spread: 1,
    factor: 'input',
    twoSided: true,
    sized: 'partly',
    netOfCalls: true,
  },
  {
    id: 'mad/output',
    metric: 'output_tokens_per_call',
    scale: 'log',
    spread: 1,
    factor: 'output',
    twoSided: true,
  },
  {
    id: 'mad/cache',
    metric: 'cache_share',
    scale: 'log',
    spread: 0.7,
    factor: 'cache',
    twoSided: true,
    inverse: true,
  },
  { id: 'mad/price', metric: 'price_per_mtok', scale: 'log', spread: 1.2, factor: 'price', twoSided: true },
  { id: 'mad/fan_out', metric: 'descendants', scale: 'log', spread: 0.7, factor: 'calls', sized: 'partly' },
  {
    id: 'percentile/task_cost',
    metric: 'task_cost_p95',
    scale: 'rate',
    spread: 0.5,
    reach: TAIL_LENGTH,
    factor: undefined,
    sized: 'wholly',
  },
  {
    id: 'rate/completion',
    metric: 'completion_rate',
    scale: 'flag',
    spread: 0.2,
    factor: 'completion',
    fault: true,
    inverse: true,
  },
  {
    id: 'rate/outage',
    metric: 'completion_rate',
    scale: 'flag',
    spread: 0.2,
    factor: 'completion',
    fault: true,
    inverse: true,
  },
  {
    id: 'rate/tool_errors',
    metric: 'tool_error_rate',
    scale: 'rate',
    spread: 0.15,
    factor: 'calls',
    fault: true,
  },
  {
    id: 'rate/model_errors',
    metric: 'model_error_rate',
    scale: 'rate',
    spread: 0.15,
    factor: 'calls',
    fault: true,
  },
  { id: 'rate/unpriced', metric: 'unpriced_share', scale: 'flag', spread: 0.3, factor: 'price', fault: true },
];

const positionOf = (id: ShiftId): number => GAUGES.findIndex((gauge) => gauge.id === id);
export const COST = positionOf('mad/cost');
export const CALLS = positionOf('mad/calls');
export const CACHE = positionOf('mad/cache');
export const TAIL = positionOf('percentile/task_cost');
export const FAILURE = positionOf('rate/completion');
export const OUTAGE = positionOf('rate/outage');

/** One figure for each gauge. */
export type Figures = number[];

/** Zeros that V8 holds as doubles from the start, so that all figures are read and written by one fast path. */
export function doubles(length: number): number[] {
  const list: number[] = [];
  while (list.length < length) list.push(0.5);
  return list.fill(0);
}

const ZEROS = doubles(GAUGES.length);

export function zeros(): Figures {
  return ZEROS.slice();
}

/** Adds `times` × `from` to `into`. */
export function addFigures(into: Figures, from: Figures, times = 1): Figures {
  for (let index = 0; index < from.length; index++) bump(into, index, at(from, index) * times);
  return into;
}

export function at(figures: readonly number[], index: number): number {
  return figures[index] as number;
}

export function bump(figures: Figures, index: number, amount: number): void {
  figures[index] = at(figures, index) + amount;
}

export function clamp(value: number, low: number, high: number): number {
  return Math.min(high, Math.max(low, value));
}

/** A task's figure, less what its calls explain. */
export function netFigure(figures: Figures, slopes: Figures, index: number): number {
  return at(figures, index) - at(slopes, index) * at(figures, CALLS);
}

/** Usual list prices, relative to fresh input. They only need to be roughly right. */
export const CACHE_DISCOUNT = 0.9;
const OUTPUT_PREMIUM = 4;

/** A price that stays still when only the split between input, cache and output moves. */
function priceLevel(sums: CostSums): number {
  const fresh = sums.inputTokens - sums.cacheReadTokens;
  if (fresh > 0 && sums.outputTokens > 0 && sums.freshCost > 0 && sums.outputCost > 0)
    return Math.sqrt(((sums.freshCost / fresh) * sums.outputCost) / sums.outputTokens / OUTPUT_PREMIUM);
  const weighted =
    sums.inputTokens - CACHE_DISCOUNT * sums.cacheReadTokens + OUTPUT_PREMIUM * sums.outputTokens;
  return weighted > 0 ? Math.max(1e-3, modelCostOf(sums) / weighted) : NaN;
}

function logOf(value: number): number {
  return value > 0 && value < Infinity ? Math.log(value) : NaN;
}

/** In the order of `GAUGES`, with NaN where the task has no such figure. The tail and outage need a baseline. */
export function figuresOf({ totals, outcome, descendants }: SettledTask, sums: CostSums): Figures {
  const metered = Math.max(1, totals.modelCalls - Math.max(totals.unmeteredCalls, totals.modelErrors));
  const isPriced = totals.unpricedCalls === 0;
  return [
    isPriced ? logOf(costOf(totals)) : NaN,
    Math.log(Math.max(0.5, totals.modelCalls)),
    logOf(totals.inputTokens / metered),
    logOf(totals.outputTokens / metered),
    logOf(1 - CACHE_DISCOUNT * Math.min(1, totals.cacheReadTokens / totals.inputTokens)),
    isPriced ? logOf(priceLevel(sums)) : NaN,
    Math.log1p(descendants),
    NaN,
    outcome === 'interrupted' ? NaN : Number(outcome !== 'completed'),
    NaN,
    // The extra run keeps one error in one run from weighing as much as ten in ten.
    totals.toolCalls > 0 ? totals.toolErrors / (totals.toolCalls + 1) : NaN,
    totals.modelCalls > 0 ? totals.modelErrors / (totals.modelCalls + 1) : NaN,
    totals.modelCalls > 0 ? Number(!isPriced) : NaN,
  ];
}

import type { TaskFigures } from '../../records/facts.ts';
import type { Totals } from '../../records/totals.ts';

export const GRAINS = ['call', 'running_task', 'ended_task', 'window'] as const;
export type Grain = (typeof GRAINS)[number];

export type Unit = 'usd' | 'count' | 'tokens' | 'seconds' | 'share' | 'ratio';

/** A value before the division, so that windows add sums and never average ratios. */
export type Fraction = readonly [top: number, bottom: number];

export interface MetricOptions {
  isHeavy(model: TaskFigures['models'][number]): boolean;
}

export interface Metric {
  /** How a summary names it. */
  title: string;
  unit: Unit;
  /** The first one that suits the detector is the default. */
  grains: readonly Grain[];
  /** Measures a call, a task or a ledger entry alike. Its windows come from the ledger, so they see spend at once. */
  ofTotals?: (totals: Totals) => Fraction | undefined;
  /** Measures a task. Without `ofTotals`, its windows hold the tasks that ended in them. */
  ofTask?: (task: TaskFigures, options: MetricOptions) => Fraction | undefined;
  /** What a window's value is, if not the sum of tops over the sum of bottoms. A number is a quantile. */
  window?: 'sum' | 'per_minute' | number;
  /** How much of a fraction makes one `unit`. */
  per?: number;
  /** It moves with the cost per completed task, so the factors of that cost explain it. */
  factored?: boolean;
  /** A fall is the bad news. */
  falls?: boolean;
  /** Healthy work often has none, so `above: 0` makes sense. */
  oftenZero?: boolean;
  /** The least spread that one sample is taken to have, where the unit's own does not fit. */
  noise?: number;
}

const NOISE: Record<Unit, number> = {
  usd: 1e-9,
  count: 1,
  tokens: 1,
  seconds: 0.1,
  share: 0.2,
  ratio: 0.001,
};

export function noiseOf(metric: Metric): number {
  return metric.noise ?? NOISE[metric.unit];
}

/** Whether an empty window has the value 0, rather than none. */
export function isAdditive({ window }: Metric): boolean {
  return window === 'sum' || window === 'per_minute';
}

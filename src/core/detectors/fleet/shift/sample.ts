import type { Exemplar } from '../../../records/events.ts';
import type { SettledTask, TaskFigures } from '../../../records/facts.ts';
import { toUsd } from '../../../records/money.ts';
import { costOf } from '../../../records/totals.ts';
import { type Slice, slicesOf } from '../../../rollup/profile.ts';
import { type CostSums, sumsOf } from '../../../rollup/sums.ts';
import { type Figures, figuresOf } from './gauges.ts';

/** What an agent's baseline needs of one ended task. */
export interface Sample {
  kind: 'sample';
  key: string;
  start: number;
  end: number;
  abandoned: boolean;
  /** Empty when unknown. */
  customer: string;
  figures: Figures;
  sums: CostSums;
  slices: Slice[];
  descendants: number;
  exemplar: Exemplar;
}

export function exemplarOf({ taskId, traceId, key, totals }: TaskFigures): Exemplar {
  return {
    task_id: taskId ?? traceId ?? key,
    ...(traceId && { trace_id: traceId }),
    cost_usd: toUsd(costOf(totals)),
  };
}

export function sampleOf(task: SettledTask): Sample {
  const sums = sumsOf(task);
  return {
    kind: 'sample',
    key: task.key,
    start: task.start,
    end: task.end,
    abandoned: task.outcome === 'abandoned',
    customer: task.dimensions.customer ?? '',
    figures: figuresOf(task, sums),
    sums,
    slices: slicesOf(task, sums).filter(({ dimension }) => dimension !== 'customer'),
    descendants: task.descendants,
    exemplar: exemplarOf(task),
  };
}

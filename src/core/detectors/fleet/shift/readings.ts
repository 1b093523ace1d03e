// Each gauge's metric in its own unit, for a window and for the baseline.
import { toUsd } from '../../../records/money.ts';
import { costPerCompleted, factorValue } from '../../../rollup/factors.ts';
import { addSums, type CostSums, emptySums, per } from '../../../rollup/sums.ts';
import type { Baseline } from './baseline.ts';
import { costQuantile, type Digest, tallyOfAll } from './digest.ts';
import { type Gauge, GAUGES } from './gauges.ts';
import { costsIn, countIn, sumIn } from './tally.ts';

/** The tasks of a window, or what the baseline would have made of as many. */
export interface Side {
  sums: CostSums;
  digest: Digest;
}

const MIN_OWN_TASKS = 10;

/**
 * What a window's tasks cost, and what the same customers usually pay for as many. A customer with no usual cost
 * is taken to have paid it, unless there is little else to compare.
 */
export function compareSums(
  baseline: Baseline,
  window: Digest,
  only?: string,
): { before: CostSums; after: CostSums } {
  const [before, after, unknown] = [emptySums(), emptySums(), emptySums()];
  for (const [customer, tally] of window.customers) {
    if (only !== undefined && customer !== only) continue;
    const sums = costsIn(tally);
    addSums(after, sums);
    const known = baseline.digest.customers.get(customer);
    const usual = known && costsIn(known);
    if (usual && usual.tasks >= MIN_OWN_TASKS) addSums(before, usual, sums.tasks / usual.tasks);
    else addSums(unknown, sums);
  }
  const all = costsIn(baseline.all);
  if (unknown.tasks <= before.tasks) addSums(before, unknown);
  else addSums(before, all, per(unknown.tasks, all.tasks));
  return { before: before.tasks > 0 ? before : all, after };
}

function errorRate({ slices }: Digest, dimension: string): number {
  let [runs, errors] = [0, 0];
  for (const slice of slices.values()) {
    if (slice.dimension !== dimension) continue;
    runs += slice.runs;
    errors += slice.errors;
  }
  return per(errors, runs);
}

function meanOf(digest: Digest, gauge: Gauge): number {
  const index = GAUGES.indexOf(gauge);
  const all = tallyOfAll(digest);
  return per(sumIn(all, index), countIn(all, index));
}

/** A figure for each completed task has no value where none completed. */
export function read(gauge: Gauge, { sums, digest }: Side): number | undefined {
  switch (gauge.id) {
    case 'mad/cost':
      return sums.completed > 0 ? costPerCompleted(sums) : undefined;
    case 'mad/calls':
      return sums.completed > 0 ? sums.calls / sums.completed : undefined;
    case 'mad/fan_out':
      return per(digest.descendants, digest.tasks);
    case 'percentile/task_cost':
      return toUsd(costQuantile(digest, 0.95));
    case 'rate/tool_errors':
      return errorRate(digest, 'tool');
    case 'rate/model_errors':
      return errorRate(digest, 'model');
    case 'rate/unpriced':
      return meanOf(digest, gauge);
    default:
      return gauge.factor && factorValue(gauge.factor, sums);
  }
}

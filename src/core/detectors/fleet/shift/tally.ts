// The tasks of one customer. There is one for each customer in each bucket, so it is a single array of doubles.
import type { CostSums } from '../../../rollup/sums.ts';
import { at, bump, doubles, GAUGES } from './gauges.ts';

/** The fields of `CostSums`, and then for each gauge a count and the sum of the clipped figures. */
export type Tally = number[];

const FIRST_GAUGE = 10;
const EMPTY = doubles(FIRST_GAUGE + 2 * GAUGES.length);

export function emptyTally(): Tally {
  return EMPTY.slice();
}

export function countIn(tally: Tally, gauge: number): number {
  return at(tally, FIRST_GAUGE + 2 * gauge);
}

export function sumIn(tally: Tally, gauge: number): number {
  return at(tally, FIRST_GAUGE + 2 * gauge + 1);
}

export function addFigure(tally: Tally, gauge: number, count: number, sum: number): void {
  bump(tally, FIRST_GAUGE + 2 * gauge, count);
  bump(tally, FIRST_GAUGE + 2 * gauge + 1, sum);
}

export function addCosts(tally: Tally, sums: CostSums): void {
  bump(tally, 0, sums.tasks);
  bump(tally, 1, sums.completed);
  bump(tally, 2, sums.calls);
  bump(tally, 3, sums.inputTokens);
  bump(tally, 4, sums.cacheReadTokens);
  bump(tally, 5, sums.outputTokens);
  bump(tally, 6, sums.freshCost);
  bump(tally, 7, sums.cacheReadCost);
  bump(tally, 8, sums.outputCost);
  bump(tally, 9, sums.otherCost);
}

export function costsIn(tally: Tally): CostSums {
  return {
    tasks: at(tally, 0),
    completed: at(tally, 1),
    calls: at(tally, 2),
    inputTokens: at(tally, 3),
    cacheReadTokens: at(tally, 4),
    outputTokens: at(tally, 5),
    freshCost: at(tally, 6),
    cacheReadCost: at(tally, 7),
    outputCost: at(tally, 8),
    otherCost: at(tally, 9),
  };
}

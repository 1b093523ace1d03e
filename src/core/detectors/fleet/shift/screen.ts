// Nearly always nothing has moved. One tuned pass over the buckets shows that for all gauges at once, and
// leaves the search only those that might have. It may pass too many, and never too few.
import { type Baseline, levelIn, type Noise } from './baseline.ts';
import type { Bucket } from './bucket.ts';
import { at, GAUGES } from './gauges.ts';
import { handicapOf } from './search.ts';
import { countIn, sumIn } from './tally.ts';

/** For each gauge, one bit. */
export interface Stirred {
  up: number;
  down: number;
}

/** The search lowers its bar to no less than this part, and its score is below the plain one used here. */
const MARGIN = 0.78;

// A customer's cell for one gauge.
const [MEAN, DOUBT, VARIANCE, TASKS, WEIGHT, UP, DOWN, CELL] = [0, 1, 2, 3, 4, 5, 6, 7];
const ROW = CELL * GAUGES.length;
let cells = new Float64Array(0);
/** For each gauge, the sums over customers of the weight and of the weighted mean residuals. */
const pooled = new Float64Array(ROW);

/** `bars` has each gauge's threshold, and `leasts` its smallest shift. */
export function screen(
  baseline: Baseline,
  noises: readonly Noise[],
  buckets: readonly Bucket[],
  bars: readonly number[],
  leasts: readonly number[],
): Stirred {
  const rows = new Map<string, number>();
  let [up, down] = [0, 0];
  pooled.fill(0);
  const ownHandicap = MARGIN * handicapOf(baseline.digest.customers.size);
  const test = (index: number, weight: number, rise: number, fall: number, handicap: number): void => {
    const shift = Math.max(rise, fall);
    if (shift < at(leasts, index)) return;
    const { clump, wander } = noises[index] as Noise;
    const variance = clump / weight + wander;
    if (shift * shift < variance * ((MARGIN * at(bars, index)) ** 2 + handicap)) return;
    if (rise > fall) up |= 1 << index;
    else down |= 1 << index;
  };
  for (let position = buckets.length - 1; position >= 0; position--) {
    const { digest, allowance } = buckets[position] as Bucket;
    for (const [customer, tally] of digest.customers) {
      let row = rows.get(customer);
      if (row === undefined) {
        rows.set(customer, (row = rows.size * ROW));
        openRow(row, baseline, customer, noises);
      }
      for (let index = 0; index < noises.length; index++) {
        const added = countIn(tally, index);
        if (added === 0) continue;
        const sum = index * CELL;
        const cell = row + sum;
        const before = cells[cell + TASKS]!;
        const tasks = before + added;
        const residual = sumIn(tally, index) - added * cells[cell + MEAN]!;
        const rise = (before * cells[cell + UP]! + residual - added * at(allowance.high, index)) / tasks;
        const fall = (before * cells[cell + DOWN]! - residual + added * at(allowance.low, index)) / tasks;
        const weight = tasks / (cells[cell + VARIANCE]! + tasks * cells[cell + DOUBT]!);
        const oldWeight = cells[cell + WEIGHT]!;
        pooled[sum + WEIGHT]! += weight - oldWeight;
        pooled[sum + UP]! += weight * rise - oldWeight * cells[cell + UP]!;
        pooled[sum + DOWN]! += weight * fall - oldWeight * cells[cell + DOWN]!;
        cells[cell + TASKS] = tasks;
        cells[cell + WEIGHT] = weight;
        cells[cell + UP] = rise;
        cells[cell + DOWN] = fall;
        if (tasks > 1) test(index, weight, rise, fall, ownHandicap);
      }
    }
    for (let index = 0, sum = 0; index < noises.length; index++, sum += CELL) {
      const weight = pooled[sum + WEIGHT]!;
      if (weight > 0) test(index, weight, pooled[sum + UP]! / weight, pooled[sum + DOWN]! / weight, 0);
    }
  }
  return { up, down };
}

function openRow(row: number, baseline: Baseline, customer: string, noises: readonly Noise[]): void {
  if (row + ROW > cells.length) {
    const larger = new Float64Array(2 * (row + ROW));
    larger.set(cells);
    cells = larger;
  }
  const tally = baseline.digest.customers.get(customer);
  for (let index = 0, cell = row; index < noises.length; index++, cell += CELL) {
    const { mean, doubt, variance } = levelIn(baseline, tally, index, noises[index] as Noise);
    cells[cell + MEAN] = mean;
    cells[cell + DOUBT] = doubt;
    cells[cell + VARIANCE] = variance;
    cells[cell + TASKS] = cells[cell + WEIGHT] = cells[cell + UP] = cells[cell + DOWN] = 0;
  }
}

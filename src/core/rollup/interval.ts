// The 95% interval of a change in cost per completed task, by the delta method on its logarithm.
import { DAY } from '../records/time.ts';

/** One task's part in the error of the log of the ratio. */
export interface Influence {
  /** 0 before and 1 after. */
  side: 0 | 1;
  end: number;
  value: number;
}

/**
 * Drift cancels between sides that ran together. `t` is the 97.5th percentile of Student's t with two degrees of
 * freedom fewer than there are batches. A variance from so few can be small by chance, so `floor` is the least share
 * of the width that independent tasks would give.
 */
const TOGETHER = { batches: 20, t: 2.101, floor: 0.95 };
/**
 * Other sides need longer batches, which still show only the drift within a side. That between two sides is larger,
 * so the variance beyond that of independent tasks counts `drift` more times. Sides at different times of day also
 * differ by a daily cycle that neither can show, and `dailySd` is the prior for that. The variance is never taken
 * below that of independent tasks, so `t` is nearer to the normal value.
 */
const APART = { batches: 10, t: 2.05, drift: 1.5, dailySd: 0.06 };
const Z = 1.96;

const sumOfSquares = (values: readonly number[]): number =>
  values.reduce((sum, value) => sum + value ** 2, 0);

/** Tasks that are close in time are alike, so the errors of consecutive tasks are summed before they are squared. */
function batchMeans(inOrder: readonly Influence[], batches: number): { variance: number; overlap: number } {
  const counts = [0, 0] as [number, number];
  for (const { side } of inOrder) counts[side]++;
  const blank = (): number[] => Array.from({ length: batches }, () => 0);
  const [sums, shares] = [[blank(), blank()] as const, [blank(), blank()] as const];
  // Tasks are weighted so that each side has half of the total, however few its tasks.
  let passed = 0;
  for (const { side, value } of inOrder) {
    const share = 1 / counts[side];
    const batch = Math.floor(((passed + share / 2) / 2) * batches);
    passed += share;
    sums[side][batch]! += value;
    shares[side][batch]! += share;
  }
  // Errors are measured from each side's own mean, which makes their sums too small by this factor.
  const [before, after] = shares.map((side) => Math.sqrt(1 - sumOfSquares(side))) as [number, number];
  return {
    variance: sumOfSquares(sums[0].map((sum, batch) => sum / before + sums[1][batch]! / after)),
    overlap: shares[0].reduce((sum, share, batch) => sum + Math.min(share, shares[1][batch]!), 0),
  };
}

/** How far apart the sides lie on the circle of the day: 0 for the same hours or whole days, and at most 1. */
function phaseDistance(influences: readonly Influence[]): number {
  const meanOf = (wave: (angle: number) => number, wanted: 0 | 1): number => {
    const own = influences.filter(({ side }) => side === wanted);
    return own.reduce((sum, { end }) => sum + wave((2 * Math.PI * end) / DAY), 0) / own.length;
  };
  return Math.min(1, Math.hypot(...[Math.cos, Math.sin].map((wave) => meanOf(wave, 1) - meanOf(wave, 0))));
}

/** The half-width of the interval, and whether most tasks ran beside tasks of the other side. */
export function marginOfError(influences: readonly Influence[]): { margin: number; ranTogether: boolean } {
  const inOrder = influences.toSorted((a, b) => a.end - b.end);
  const ifIndependent = sumOfSquares(influences.map(({ value }) => value));
  const { variance, overlap } = batchMeans(inOrder, APART.batches);
  if (overlap > 0.5) {
    const ofBatches = TOGETHER.t * Math.sqrt(batchMeans(inOrder, TOGETHER.batches).variance);
    return { margin: Math.max(ofBatches, TOGETHER.floor * Z * Math.sqrt(ifIndependent)), ranTogether: true };
  }
  const ofDrift = (1 + APART.drift) * Math.max(0, variance - ifIndependent);
  const ofDay = APART.dailySd ** 2 * phaseDistance(inOrder);
  return { margin: APART.t * Math.sqrt(ifIndependent + ofDrift + ofDay), ranTogether: false };
}

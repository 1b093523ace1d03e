// The 95% interval of a change in cost per completed task, by the delta method on its logarithm.

/** One task's part in the error of the log of the ratio. */
export interface Influence {
  /** 0 before and 1 after. */
  side: 0 | 1;
  end: number;
  value: number;
}

/**
 * The number of batches, and the 97.5th percentile of Student's t with two degrees of freedom fewer.
 * Drift cancels between sides that ran together. Sides that did not need longer batches to see it.
 * A variance from so few batches can be small by chance, so `floor` is the least share of the width that
 * independent tasks would give. Batches show only the drift within a side, and that between two sides is larger,
 * so the variance beyond that of independent tasks counts again: the more tasks, the more times, up to `drift`.
 */
const TOGETHER = { batches: 20, t: 2.101, floor: 0.95, drift: 0 };
const APART = { batches: 10, t: 2.306, floor: 0.9, drift: 3 };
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

/** The half-width of the interval, and whether most tasks ran beside tasks of the other side. */
export function marginOfError(influences: readonly Influence[]): { margin: number; ranTogether: boolean } {
  const inOrder = influences.toSorted((a, b) => a.end - b.end);
  const ranTogether = batchMeans(inOrder, APART.batches).overlap > 0.5;
  const { batches, t, floor, drift } = ranTogether ? TOGETHER : APART;
  const ifIndependent = Math.sqrt(sumOfSquares(influences.map(({ value }) => value)));
  const { variance } = batchMeans(inOrder, batches);
  const times = Math.min(drift, Math.max(1, Math.log(inOrder.length / 100)));
  const ofDrift = times * Math.max(0, variance - ifIndependent ** 2);
  const margin = Math.max(floor * Z * ifIndependent, t * Math.sqrt(variance + ofDrift));
  return { margin, ranTogether };
}

// A series with a dozen tasks has no customer levels yet. It is judged coarsely, by a two-sample t-test.
import { totalCostOf } from '../../rollup/sums.ts';
import { meanIn, type Model } from '../model/baseline.ts';
import { type Bucket, since } from '../model/bucket.ts';
import { TUNING } from '../model/constants.ts';
import { COST } from '../model/responses.ts';
import { countIn, MOMENT, momentOf, sumIn } from '../model/stats.ts';
import { compare } from './compare.ts';
import type { Shift } from './state.ts';

/** The window in which a response has risen most surely, if it and the cost have both risen severalfold. */
export function findCoarseShift(model: Model, buckets: readonly Bucket[], index: number): Shift | undefined {
  const { all, summary } = model.baseline;
  const [learned, level] = [countIn(all, index), meanIn(all, index)];
  if (learned < TUNING.recoveryTasks) return undefined;
  // The added terms keep the variance above zero, and approximate the wider tails of Student's t.
  const variance = (momentOf(summary, index, MOMENT.pooled) + TUNING.minClip ** 2) / (learned - 4);
  let [tasks, sum] = [0, 0];
  let best: Shift | undefined;
  for (const { versions, start } of buckets.toReversed()) {
    for (const stats of [...versions.values()].flatMap((customers) => [...customers.values()])) {
      tasks += countIn(stats, index);
      sum += sumIn(stats, index);
    }
    const size = sum / tasks - level;
    const score = size / Math.sqrt(variance * (1 / tasks + 1 / learned));
    if (
      tasks >= TUNING.coarseTasks &&
      size >= Math.log(TUNING.coarseFactor) &&
      score > (best?.score ?? TUNING.coarseThreshold[index === COST ? 'cost' : 'factor'])
    )
      best = {
        index,
        direction: 1,
        group: undefined,
        from: start,
        size,
        score,
        hasEased: false,
        sent: undefined,
      };
  }
  if (!best) return undefined;
  const { before, after } = compare(model, since(buckets, best.from));
  return totalCostOf(after.sums) >= 2 * totalCostOf(before.sums) ? best : undefined;
}

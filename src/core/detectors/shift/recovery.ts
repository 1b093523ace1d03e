// Tests whether a shift has recovered. That takes nearly as much evidence as the shift did.
import { HOUR } from '../../records/time.ts';
import { per } from '../../rollup/sums.ts';
import type { Model } from '../model/baseline.ts';
import { type Bucket, since, tasksIn } from '../model/bucket.ts';
import { TUNING } from '../model/constants.ts';
import { type Evidence, evidenceOf, scoreOf, sweep } from '../model/score.ts';
import { MOMENT, momentOf } from '../model/stats.ts';
import type { Shift } from './state.ts';

export type Recovery = { whole: Evidence } & (
  { state: 'firing' | 'easing' | 'absent' } | { state: 'recovered'; from: number }
);

/** A customer with no task for this long cannot show a recovery. */
const MAX_ABSENCE = 3 * HOUR;

/** `buckets` are those since the shift began. A recovery must have begun by `settled`. */
export function recoveryOf(
  model: Model,
  buckets: readonly Bucket[],
  shift: Shift,
  minShift: number,
  settled: number,
): Recovery {
  const { index, size, group } = shift;
  const whole = evidenceOf(model, buckets, shift);
  const enough = model.responses[index]?.scale === 'tail' ? TUNING.tailRecoveryTasks : TUNING.recoveryTasks;
  // A shift that fades slowly has no change point, so it is over once its whole window scores low.
  if (whole.tasks >= 2 * enough && whole.score < 2)
    return { state: 'recovered', from: buckets[0]?.start ?? settled, whole };
  // A change in only some tasks raises their variance, so a few normal ones in a row are then no recovery.
  const total = (moment: number): number =>
    buckets.reduce((sum, { summary }) => sum + momentOf(summary, index, moment), 0);
  const scatter =
    per(total(MOMENT.second), total(MOMENT.count)) -
    evidenceOf(model, buckets, { ...shift, group: undefined }).shift ** 2;
  const extra = Math.max(0, scatter - (model.noises[index]?.variance ?? 0));

  let recovery: Recovery = { state: 'firing', whole };
  let lastSeen = 0;
  sweep(model, buckets, shift, (first, pool) => {
    lastSeen ||= first.end;
    const latest = scoreOf(model, shift, pool);
    if (
      recovery.state === 'recovered' ||
      latest.shift > Math.min(size / 2, Math.max(minShift / 2, latest.error))
    )
      return;
    const fall = (size - latest.shift) / Math.sqrt(latest.error ** 2 + extra / latest.tasks);
    // Drift keeps a small fall from ever scoring high, so a long stretch needs less.
    const isLong =
      latest.tasks >= 30 && (first === buckets[0] || (fall > 2.5 && first.start <= settled - HOUR));
    const isSure = latest.tasks >= enough && (fall > 4 || isLong);
    if (isSure && first.start <= settled) recovery = { state: 'recovered', from: first.start, whole };
    else if (fall > 2) recovery = { state: 'easing', whole };
  });
  // A version that was rolled back, or a new customer that has stopped, is missing from the tasks since.
  const later = tasksIn(since(buckets, lastSeen + 1));
  const missed = later * per(whole.tasks, tasksIn(buckets) - later);
  if ((group?.isNew || group?.dimension === 'version') && lastSeen <= settled && missed >= enough)
    return { state: 'recovered', from: lastSeen + 1, whole };
  const isGone =
    whole.tasks === 0 || (group !== undefined && lastSeen < (buckets.at(-1)?.end ?? 0) - MAX_ABSENCE);
  return isGone ? { state: 'absent', whole } : recovery;
}

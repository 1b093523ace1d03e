// A flood: far more tasks, and so dollars, than this time of day and the hour before have seen.
// The test is a CUSUM of the task count, worked out over the buckets, for all customers and for the busiest one.
import { HOUR, MINUTE } from '../../records/time.ts';
import { clearing } from '../explain/signals.ts';
import type { Model } from '../model/baseline.ts';
import { rateBetween } from '../model/bucket.ts';
import { TUNING } from '../model/constants.ts';
import { clamp } from '../model/stats.ts';
import { limitOf, rateBefore, rateOf, type Reason, type Surge } from '../model/traffic.ts';
import type { LearnedDetector, SurgeSettings } from '../rules/presets.ts';
import type { Evaluation } from '../shift/state.ts';
import { busiestCustomer } from './senders.ts';
import { signalSurge } from './surge-report.ts';

/** A window is at most this long, unless it has fewer tasks than this. */
const [MAX_WINDOW, MIN_TASKS] = [HOUR, 40];

type Found = Pick<Surge, 'onset' | 'customer' | 'level'>;

/** The window whose count is furthest past its limit. Rates here are of the tasks that sampling has kept. */
function findSurge(evaluation: Evaluation, model: Model, factor: number): Found | undefined {
  const { buckets, traffic } = evaluation.series;
  const { usual, weight } = traffic;
  const { all, customer: one, spareTasks, maxRecent } = TUNING.surge;
  const rate = rateOf(traffic, evaluation.now);
  const [reference, average] = [usual.reference / weight, usual.average / weight];
  // This rate goes by the time at which tasks ended, so a backlog that arrives at once does not pass.
  if (rate < one.total * usual.reference) return undefined;
  const isPastPeak = rate > TUNING.peakFactor * usual.peak;
  const end = (buckets.at(-1)?.end ?? 0) + 1;
  let [best, margin, tasks]: [Found | undefined, number, number] = [undefined, 0, 0];
  for (let first = buckets.length - 1; first >= 0; first--) {
    const { start, summary } = buckets[first]!;
    const hours = (end - start) / HOUR;
    tasks += summary.tasks;
    if (start < traffic.surgeEndedAt || (end - start > MAX_WINDOW && tasks > MIN_TASKS)) break;
    const surplusOver = (perHour: number): number =>
      tasks - spareTasks - perHour * (one.total * hours + one.spareHours);
    if (surplusOver(reference) <= 0) continue;
    // A young baseline learns its buckets early, and then only the hourly counts reach back that far.
    const before =
      buckets[0]!.start > start - HOUR
        ? rateBefore(traffic, evaluation.localOf(start), weight * tasks) / weight
        : (rateBetween(buckets, start - HOUR, start) * HOUR) / MINUTE;
    const expected = clamp(before, reference, maxRecent * reference);
    if (surplusOver(expected) <= margin) continue;

    const limit = limitOf(factor, expected, average);
    const isOfAll = isPastPeak && tasks > limit * hours + expected * all.spareHours + spareTasks;
    const top = isOfAll || !usual.isSeen ? undefined : busiestCustomer(evaluation, model, start);
    // The other customers show whether all traffic is up.
    const impliedByOthers = top ? (tasks - top.tasks) / (1 - top.usualShare) : 0;
    const usualTasks = Math.max(expected * hours, impliedByOthers) + expected * one.spareHours;
    const isOfOne = top && top.tasks > one.factorShare * factor * top.usualShare * usualTasks + spareTasks;
    if (!isOfAll && !isOfOne) continue;
    margin = surplusOver(expected);
    const level = weight * Math.sqrt((expected * tasks) / Math.max(hours, 1 / 30));
    best = { onset: start, customer: top?.name, level };
  }
  return best;
}

export function endSurge({ key, series: { traffic, scope }, now, emit }: Evaluation, reason: Reason): void {
  if (!traffic.surge) return;
  emit(clearing(traffic.surge.rule, { series: key, about: 'agent', scope }, reason));
  if (reason === 'accepted') {
    const { usual } = traffic;
    traffic.accepted = { rate: rateOf(traffic, now), hour: traffic.hour };
    usual.reference = usual.mean = Math.max(usual.reference, traffic.accepted.rate);
  }
  traffic.surge = undefined;
  traffic.surgeEndedAt = now;
}

/** Gives the time at which to look again. */
export function judgeSurge(
  evaluation: Evaluation,
  detector: LearnedDetector<SurgeSettings> | undefined,
): number | undefined {
  const { series, model, settings, now } = evaluation;
  const { traffic } = series;
  const { surge, usual } = traffic;
  if (!detector || !model || !series.hasHistory) return void endSurge(evaluation, 'expired');
  if (!surge) {
    const found = series.activeAt === now && findSurge(evaluation, model, detector.settings.factor);
    if (!found) return undefined;
    const begun: Surge = {
      ...found,
      severity: 'info',
      rule: detector.id,
      firedAt: now,
      sentAt: 0,
      highAt: now,
      usual: usual.mean,
      isSeen: usual.isSeen,
    };
    if (signalSurge(evaluation, model, detector, begun)) traffic.surge = begun;
    return traffic.surge && now + MINUTE;
  }
  // On a quiet agent one task alone would pass the level, and a few minutes without one are no recovery.
  const ofOneTask = (traffic.weight * HOUR) / TUNING.rateWindow;
  const minRecovery = Math.max(
    TUNING.minRecovery,
    (TUNING.recoveryTasks * traffic.weight * HOUR) / surge.level,
  );
  if (rateOf(traffic, now) > surge.level + ofOneTask) surge.highAt = now;
  if (now - surge.highAt >= minRecovery) endSurge(evaluation, 'recovered');
  else if (now - surge.firedAt >= settings.accept_after) endSurge(evaluation, 'accepted');
  else if (surge.highAt === now && now - surge.sentAt >= MINUTE)
    signalSurge(evaluation, model, detector, surge);
  return traffic.surge && now + MINUTE;
}

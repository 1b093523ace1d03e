// A flood: far more tasks, and so dollars, than this time of day and the hour before have seen.
// The test is a CUSUM of the task count, worked out over the buckets, for all customers and for the busiest one.
import { HOUR, MINUTE } from '../../records/time.ts';
import { clearing } from '../explain/signals.ts';
import type { Model } from '../model/baseline.ts';
import { TUNING } from '../model/constants.ts';
import type { Noise } from '../model/noise.ts';
import { INPUT } from '../model/responses.ts';
import { rateBefore, rateOf, type Reason, referenceOf, type Surge } from '../model/traffic.ts';
import type { LearnedDetector, SurgeSettings } from '../rules/presets.ts';
import type { Evaluation } from '../shift/state.ts';
import { busiestIn, tasksOf, usualShareOf } from './senders.ts';
import { signalSurge } from './surge-report.ts';

/** A window is at most this long, unless it has fewer tasks than this. */
const [MAX_WINDOW, MIN_TASKS] = [HOUR, 40];

type Found = Pick<Surge, 'onset' | 'customer' | 'level'>;

/** Of the windows past a limit, the one that holds most extra tasks. Counts are of those that sampling has kept. */
function findSurge(evaluation: Evaluation, model: Model, factor: number): Found | undefined {
  const { buckets, traffic } = evaluation.series;
  const { usual, weight } = traffic;
  const { spareHours, spareTasks, customer: one, othersKept, peakFactor } = TUNING.surge;
  // This rate goes by the time at which tasks ended, so a backlog that arrives at once does not pass.
  const rate = rateOf(traffic, evaluation.now);
  if (rate < (1 + one.added / 2) * Math.min(referenceOf(usual), usual.isSeen ? usual.average : Infinity))
    return undefined;
  const customer = usual.isSeen ? busiestIn(buckets.slice(-1)) : undefined;
  const ofSessions = one.ofSessions * (model.noises[INPUT] as Noise).correlation;
  const end = (buckets.at(-1)?.end ?? 0) + 1;
  let best: Found | undefined;
  let [margin, tasks, own] = [0, 0, 0];
  for (const bucket of buckets.toReversed()) {
    const { start, local } = bucket;
    const hours = (end - start) / HOUR;
    tasks += bucket.summary.tasks;
    own += tasksOf(customer, [bucket]);
    if (start < traffic.surgeEndedAt || (end - start > MAX_WINDOW && tasks > MIN_TASKS)) break;
    const before = rateBefore(traffic, local, weight * tasks) / weight;
    const reference = referenceOf(usual, weight * before) / weight;
    const isOfAll =
      rate > peakFactor * usual.peak && tasks > reference * (factor * hours + spareHours) + spareTasks;
    // A busy hour on an earlier day says little about one customer, unless the others are busy today too.
    const steady = Math.min(reference, Math.max(before, usual.average / weight));
    const added = own - one.added * steady * hours - ofSessions * (tasks - own) - spareTasks;
    const isOfOne = (share: number): boolean => {
      // The other customers show how busy the agent would be without this one's excess.
      const implied = (tasks - own + Math.sqrt(tasks - own + 1)) / (1 - share);
      const expected = share * (Math.max(steady * hours, implied) + reference * one.spareHours);
      const least = othersKept * before * hours - 2 * Math.sqrt(before * hours);
      return added > one.factorShare * factor * expected && implied > least;
    };
    const base = Math.max(isOfAll ? reference : steady, before);
    const surplus = tasks - (1 + one.added / 2) * base * hours;
    if (best && surplus <= margin) continue;
    if (!isOfAll && !(customer && added > 0 && isOfOne(usualShareOf(evaluation, model, customer, start))))
      continue;
    margin = surplus;
    const level = weight * Math.sqrt((base * tasks) / Math.max(hours, 1 / 30));
    best = { onset: start, customer: isOfAll ? undefined : customer, level };
  }
  return best;
}

export function endSurge({ key, series: { traffic, scope }, now, emit }: Evaluation, reason: Reason): void {
  if (!traffic.surge) return;
  emit(clearing(traffic.surge.rule, { series: key, about: 'agent', scope }, reason));
  if (reason === 'accepted') {
    const { usual } = traffic;
    traffic.accepted = { rate: rateOf(traffic, now), hour: traffic.hour };
    usual.mean = Math.max(usual.mean, traffic.accepted.rate);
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

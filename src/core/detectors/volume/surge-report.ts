// What a surge costs, and who sends it.
import { formatUsd, toUsd } from '../../records/money.ts';
import { omissionsOf } from '../../records/omissions.ts';
import { HOUR, MINUTE, SECOND } from '../../records/time.ts';
import { per, totalCostOf } from '../../rollup/sums.ts';
import { formatCount, formatShare, formatTimes } from '../../rollup/wording.ts';
import { learnedFiring } from '../explain/signals.ts';
import { capitalised, formatValue, nameOf } from '../explain/wording.ts';
import { METRICS } from '../measures/catalogue.ts';
import type { Model } from '../model/baseline.ts';
import { type Bucket, dearestOf, tasksIn } from '../model/bucket.ts';
import { TUNING } from '../model/constants.ts';
import { rateOf, referenceOf, type Surge } from '../model/traffic.ts';
import type { LearnedDetector, SurgeSettings } from '../rules/presets.ts';
import { compare, type Side } from '../shift/compare.ts';
import { higherOf, severityOfLoss } from '../shift/severity.ts';
import type { Evaluation } from '../shift/state.ts';
import type { Status } from '../shift/states.ts';
import { busiestIn, tasksOf, usualShareOf } from './senders.ts';

/** It ranks above the shifts, since the number of tasks accounts for most of a flood's cost. */
const RANK = 25;

/** What each metric counts of some tasks, in its own unit. */
const AMOUNTS = {
  spend: ({ sums }: Side) => toUsd(totalCostOf(sums)),
  tokens: ({ sums }: Side) => sums.inputTokens + sums.outputTokens,
  model_calls: ({ sums }: Side) => sums.calls,
};

/** The amount an hour now and as usual, at the cost of the tasks since `from`. */
function amountsOf(
  { series }: Evaluation,
  model: Model,
  { metric }: SurgeSettings,
  [rate, usualRate]: [number, number],
  from: number,
): { window: Bucket[]; after: Side; overall: Side; observed: number; expected: number } {
  const window = series.buckets.filter(({ end }) => end >= Math.min(from, series.clock));
  const [{ after }, { before: overall }] = [compare(model, window), compare(model, [])];
  const perTask = (side: Side): number => per(AMOUNTS[metric](side), side.sums.tasks);
  return { window, after, overall, observed: rate * perTask(after), expected: usualRate * perTask(overall) };
}

/** Gives whether it was sent. */
export function signalSurge(
  evaluation: Evaluation,
  model: Model,
  detector: LearnedDetector<SurgeSettings>,
  surge: Surge,
): boolean {
  const { key, series, settings, now } = evaluation;
  const { metric, factor } = detector.settings;
  const { usual: usualRate, onset } = surge;
  // The running rate still remembers the time before the onset, so that part is taken out.
  const memory = Math.exp(-Math.max(MINUTE, now - onset) / TUNING.rateWindow);
  const rate = (rateOf(series.traffic, now) - memory * usualRate) / (1 - memory);
  const amounts = amountsOf(evaluation, model, detector.settings, [rate, usualRate], onset);
  const { window, after, overall, observed, expected } = amounts;
  // Many tasks that cost next to nothing, as in an outage, are no surge in spend.
  const least = surge.customer === undefined ? Math.min(TUNING.surge.minSpend, Math.sqrt(factor)) : 1;
  if (surge.sentAt === 0 && (rate <= usualRate || observed < least * expected)) return false;
  const hours = Math.max(MINUTE, series.clock - (window[0]?.start ?? 0)) / HOUR;
  // The falling rate at the end of a flood would understate it, so it is not sent.
  if (surge.sentAt > 0 && rate < (0.8 * series.traffic.weight * after.sums.tasks) / hours) return false;
  const top = surge.customer ?? busiestIn(window);
  const ofTasks = per(tasksOf(top, window), tasksIn(window));
  const usualShare = top === undefined ? 0 : usualShareOf(evaluation, model, top, onset);
  const share = (ofTasks - usualShare) / (1 - usualShare);
  const sender = share >= 0.5 || (share > 0 && top === surge.customer) ? top : undefined;
  const usualUsd = usualRate * per(AMOUNTS.spend(overall), overall.sums.tasks);
  const loss = rate * per(AMOUNTS.spend(after), after.sums.tasks) - usualUsd;
  const format = (value: number): string =>
    metric === 'spend' ? formatUsd(value) : formatValue({ metric: METRICS[metric] }, value);
  const change =
    expected > 0
      ? `${capitalised(METRICS[metric].title)} on ${nameOf(series.scope)} rose from ${format(expected)} to ${format(observed)} an hour`
      : `Traffic on ${nameOf(series.scope)} rose`;
  const senders = sender ? `${formatShare(ofTasks)} of them for ${sender}` : 'from no one customer';
  const omissions = omissionsOf(after.summary);
  const isNegligible = usualUsd > 0 && loss < settings.warning_usd_per_hour;
  const mayBeFirstMorning =
    !surge.isSeen &&
    usualRate < TUNING.surge.lowTraffic &&
    severityOfLoss(loss, false, settings) !== 'critical';
  surge.severity = higherOf(
    surge.severity,
    isNegligible || mayBeFirstMorning ? 'info' : severityOfLoss(loss, true, settings),
  );
  evaluation.emit(
    learnedFiring(detector, {
      series: key,
      about: 'agent',
      scope: series.scope,
      onset,
      severity: surge.severity,
      reading: {
        metric,
        direction: 'spike',
        observed,
        expected,
        score: rate / usualRate,
        samples: after.sums.tasks,
        window_s: HOUR / SECOND,
      },
      summary: `${change}, driven by volume: ${formatCount(rate)} tasks an hour, ${formatTimes(rate / usualRate)} the usual at this time of day, ${senders}.${surge.isSeen ? '' : ' No earlier day has had this hour, so it may be a schedule.'}`,
      rank: RANK,
      factors: [{ factor: 'volume', before: usualRate, after: rate, usd: loss }],
      causes: sender ? [{ dimension: 'customer', value: sender, share: Math.round(100 * share) / 100 }] : [],
      // The first bucket may begin before the onset, and then all its excess is the flood's.
      // Buckets may also have been learned since the onset, and then the rest is scaled to the whole time.
      excessUsd:
        ((series.traffic.weight * AMOUNTS.spend(after)) / hours - usualUsd) *
        Math.max(hours, (series.clock - onset) / HOUR),
      exemplars: dearestOf(window.flatMap(({ dearest }) => dearest)),
      ...(omissions && { omissions }),
    }),
  );
  surge.sentAt = now;
  return true;
}

export function surgeStatus(
  evaluation: Evaluation,
  { id, settings }: LearnedDetector<SurgeSettings>,
): Status {
  const { series, model, now } = evaluation;
  const { traffic } = series;
  return {
    id,
    metric: settings.metric,
    state: traffic.surge ? 'firing' : series.hasHistory ? 'normal' : 'insufficient_data',
    isAlwaysShown: evaluation.detectors.length === 0,
    figures() {
      if (!model || !series.hasHistory) return {};
      const mean = traffic.surge?.usual ?? traffic.usual.mean;
      const rate = rateOf(traffic, now);
      const { observed, expected } = amountsOf(
        evaluation,
        model,
        settings,
        [rate, mean],
        now - TUNING.rateWindow,
      );
      const high = (settings.factor * referenceOf(traffic.usual) * expected) / mean;
      return { observed, expected, high, score: rate / mean };
    },
  };
}

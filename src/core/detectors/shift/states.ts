// The state of each detector on a series, for people to read when all is well too.
import { omissionsOf } from '../../records/omissions.ts';
import type { SeriesState } from '../../records/outputs.ts';
import { floorTo, MINUTE } from '../../records/time.ts';
import { per } from '../../rollup/sums.ts';
import { type Model, predictedInput } from '../model/baseline.ts';
import type { Bucket } from '../model/bucket.ts';
import type { Noise } from '../model/noise.ts';
import {
  CACHE,
  CACHE_DISCOUNT,
  CALLS,
  COST,
  FAILURE,
  FAN_OUT,
  INPUT,
  isInverse,
  OUTAGE,
  type Response,
  TAIL,
} from '../model/responses.ts';
import { evidenceOf } from '../model/score.ts';
import { at, clamp, zeros } from '../model/stats.ts';
import { compare, type Comparison, metricOf } from './compare.ts';
import { isMature, limitsOf, missingTasks } from './detect.ts';
import type { Evaluation } from './state.ts';

/** The figures shown are those of the latest tasks: at least this many, and all from this long. */
const [SHOWN_TASKS, SHOWN_TIME] = [20, 5 * MINUTE];
const PUBLISH_EVERY = 5 * MINUTE;
/** Other responses are shown only once they have a value, so that a short-lived agent adds few rows. */
const ALWAYS_SHOWN = [COST, CALLS, TAIL, FAILURE];

export type Figures = Pick<SeriesState, 'observed' | 'expected' | 'low' | 'high' | 'score' | 'baseline'>;

/** One detector's part of what is published. Its figures are worked out only when they are due. */
export interface Status {
  id: string;
  metric: string;
  state: SeriesState['state'];
  isAlwaysShown: boolean;
  figures(): Partial<Figures> & Pick<SeriesState, 'omissions'>;
}

/** What the metric would read if its response moved by `shift`. */
function moved(model: Model, index: number, expected: number, shift: number): number {
  const response = model.responses[index] as Response;
  if (index === CACHE)
    return clamp((1 - (1 - CACHE_DISCOUNT * expected) * Math.exp(shift)) / CACHE_DISCOUNT, 0, 1);
  if (index === FAN_OUT) return Math.max(0, (1 + expected) * Math.exp(shift) - 1);
  // A tenth of the tasks make the tail, so their own shift is several times the mean one.
  if (index === TAIL)
    return expected * Math.exp(Math.min(3, 3 * shift) * Math.sqrt(model.noises[COST]?.variance ?? 0));
  return response.scale === 'log'
    ? expected * Math.exp(shift)
    : clamp(expected + (isInverse(response) ? -shift : shift), 0, 1);
}

function figuresOf(
  evaluation: Evaluation,
  model: Model,
  index: number,
  window: Bucket[],
  { before, after }: Comparison,
): ReturnType<Status['figures']> {
  const { variance, between } = model.noises[index] as Noise;
  const baseline = {
    sigma: Math.sqrt(variance),
    wander: Math.sqrt(between),
    customers: model.baseline.customers.size,
  };
  const { tasks, error, score } = evidenceOf(model, window, { index, direction: 1 });
  const [expected, limits] = [metricOf(model, index, before), limitsOf(evaluation, model, index)];
  if (tasks === 0 || expected === undefined || !limits) return { expected, baseline };
  const margin = clamp(limits.threshold * error, limits.minShift, 5);
  const { low, high } = window.at(-1)?.band ?? { low: zeros(), high: zeros() };
  const shiftOf = (other: number): number => evidenceOf(model, window, { index: other, direction: 1 }).shift;
  const predicted = index === INPUT ? predictedInput(model.baseline, shiftOf) : 0;
  const edges = [at(low, index) - margin, at(high, index) + margin].map((shift) =>
    moved(model, index, expected, shift + predicted),
  );
  const omissions = index === COST || index === TAIL ? omissionsOf(after.summary) : undefined;
  return {
    observed: metricOf(model, index, after),
    expected,
    low: Math.min(...edges),
    high: Math.max(...edges),
    score: isInverse(model.responses[index] as Response) ? -score : score,
    baseline,
    ...(omissions && { omissions }),
  };
}

export function shiftStatuses(evaluation: Evaluation): Status[] {
  const { series, model, detectors } = evaluation;
  let latest: [Bucket[], Comparison] | undefined;
  const latestOf = (known: Model): [Bucket[], Comparison] => {
    let tasks = 0;
    const older = series.buckets.findLastIndex(
      ({ summary, end }) =>
        (tasks += summary.tasks) - summary.tasks >= SHOWN_TASKS && end < series.clock - SHOWN_TIME,
    );
    const window = series.buckets.slice(older + 1);
    return [window, compare(known, window)];
  };
  const isAlone = detectors.filter(Boolean).length === 1;
  const statuses: Status[] = [];
  detectors.forEach((detector, index) => {
    if (!detector) return;
    const isFiring = series.incident?.shifts.get(index)?.sent !== undefined;
    const isReady = model !== undefined && (isFiring || isMature(evaluation, model, index));
    const state = isFiring
      ? 'firing'
      : !isReady
        ? 'insufficient_data'
        : series.pending.has(index)
          ? 'pending'
          : 'normal';
    // The outage has the metric of the completion rate.
    if (index === OUTAGE && !isFiring && !series.published.metrics.has(detector.id)) return;
    statuses.push({
      id: detector.id,
      metric: detector.settings.metric,
      state,
      isAlwaysShown: isAlone || isFiring || ALWAYS_SHOWN.includes(index),
      figures: () => (isReady ? figuresOf(evaluation, model, index, ...(latest ??= latestOf(model))) : {}),
    });
  });
  return statuses;
}

/** Publishes at once when a state has changed, and otherwise now and then. Gives the time at which more is due. */
export function publishStates(evaluation: Evaluation, statuses: readonly Status[]): number | undefined {
  const { series, model, settings, now } = evaluation;
  const { published, scope } = series;
  const states = statuses.map(({ state }) => state).join();
  const due = floorTo(published.at, MINUTE) + (states.includes('firing') ? MINUTE : PUBLISH_EVERY);
  if (states === published.states && published.at >= series.activeAt) return undefined;
  if (states === published.states && now < due) return due;

  const samples = Math.round(model?.baseline.summary.tasks ?? series.seeds.length);
  const span = model ? model.baseline.to - model.baseline.from : 0;
  const forTime =
    series.hasHistory || span === 0
      ? 0
      : per(samples, Math.max(span, MINUTE)) * (settings.min_history - span);
  const lacking = Math.ceil(Math.max(1, missingTasks(evaluation), forTime));
  const none = {
    observed: undefined,
    expected: undefined,
    low: undefined,
    high: undefined,
    score: undefined,
    baseline: {},
  };
  const send = (detector: string, metric: string, state: SeriesState['state'], figures = {}): void =>
    evaluation.publish({
      kind: 'series',
      detector,
      metric,
      scope,
      time: now,
      state,
      ...none,
      ...figures,
      samples,
      missing: state === 'insufficient_data' ? lacking : 0,
    });
  const metrics = new Map<string, string>();
  for (const { id, metric, state, isAlwaysShown, figures } of statuses) {
    const latest = figures();
    if (!isAlwaysShown && !published.metrics.has(id) && !latest.observed && !latest.expected) continue;
    metrics.set(id, metric);
    send(id, metric, state, latest);
  }
  for (const [id, metric] of published.metrics) if (!metrics.has(id)) send(id, metric, 'gone');
  series.published = { metrics, states, at: now };
  return undefined;
}

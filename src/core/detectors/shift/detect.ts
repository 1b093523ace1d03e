// Which responses are tested, against which limits, and which of them have newly moved.
import { floorTo, MINUTE } from '../../records/time.ts';
import { per } from '../../rollup/sums.ts';
import { type Model, predictedInput } from '../model/baseline.ts';
import { type Bucket, since, tasksIn } from '../model/bucket.ts';
import { TUNING } from '../model/constants.ts';
import type { Noise } from '../model/noise.ts';
import { CALLS, COST, FAILURE, INPUT, isInverse, OUTAGE, type Response, TAIL } from '../model/responses.ts';
import { type Direction, type Evidence, evidenceOf } from '../model/score.ts';
import { countIn } from '../model/stats.ts';
import { compare, type Side } from './compare.ts';
import { isWorthScanning, type Limits, scan } from './scan.ts';
import type { Evaluation, Series, Shift } from './state.ts';
import { weightOf } from './threshold.ts';
import { findCoarseShift } from './young.ts';

const [WIDE_BUCKET, LONG_WINDOW] = [30, 5 * MINUTE];

/** The tasks that a series lacks before it is judged in full. Until its first incident, those in buckets count too. */
export function missingTasks({ series, model, settings }: Evaluation): number {
  const learned = model?.baseline.summary.tasks ?? series.seeds.length;
  if (learned >= settings.min_tasks) return 0;
  const waiting = series.closedAt === 0 && !series.incident ? tasksIn(series.buckets) : 0;
  return Math.ceil(Math.max(0, settings.min_tasks - learned - waiting));
}

export const coarseTasks = ({ settings }: Evaluation): number =>
  Math.max(10, TUNING.coarseShare * settings.min_tasks);

/** A fault that had no part in an accepted change keeps its history. */
export function isMature(evaluation: Evaluation, { baseline, responses }: Model, index: number): boolean {
  const isKept =
    responses[index]?.isFault === true && countIn(baseline.all, index) >= evaluation.settings.min_tasks;
  return evaluation.series.hasHistory && (isKept || missingTasks(evaluation) === 0);
}

export function limitsOf(
  { detectors, threshold }: Evaluation,
  model: Model,
  index: number,
  direction: Direction = 1,
): Limits | undefined {
  const own = detectors[index]?.settings;
  if (!own) return undefined;
  const { scale } = model.responses[index] as Response;
  const minChange = own.min_change ?? (scale === 'log' ? 0.25 : 0.07);
  // A fall is seldom urgent, so it gets no lower threshold.
  const weight = Math.max(weightOf(model, index), direction > 0 ? -Infinity : 0);
  return {
    threshold: own.threshold ?? Math.sqrt(threshold ** 2 + weight),
    minShift: scale === 'log' ? Math.log1p(minChange) : minChange,
    // A tail is a few tasks in many.
    minTasks: index === TAIL ? 20 : 2,
  };
}

/** A long window moves slowly, so a series with many customers in each bucket scans those only now and then. */
function bucketsDue({ clock, incident, pending }: Series, buckets: Bucket[]): Bucket[] {
  const customers = [...(buckets.at(-1)?.versions.values() ?? [])].reduce((sum, { size }) => sum + size, 0);
  const hasTurned = (buckets.at(-2)?.end ?? 0) < floorTo(clock, LONG_WINDOW);
  return customers <= WIDE_BUCKET || hasTurned || incident || pending.size > 0
    ? buckets
    : since(buckets, clock - LONG_WINDOW);
}

/**
 * Long tasks end late, so the tasks that end after a rise in traffic are short, and those after a fall are long.
 * By Little's law, the sum of a window's log lengths is then off by their variance times the change in running tasks.
 */
function lengthBiasOf(
  { baseline: { summary }, noises }: Model,
  { buckets, clock }: Series,
  from: number,
): number {
  const duration = per(summary.duration, summary.tasks);
  const before = buckets.filter(({ start, end }) => start < from && end >= from - LONG_WINDOW - 2 * duration);
  const tasks = tasksIn(since(buckets, from));
  const fall =
    per(tasksIn(before), from - (before[0]?.start ?? from)) - tasks / Math.max(duration, clock - from);
  return (noises[CALLS] as Noise).variance * duration * fall || 0;
}

/** The context of one long session grows with each turn, but the part that is new to the cache does not. */
function isLongSession(model: Model, window: readonly Bucket[], { group, direction }: Shift): boolean {
  const { correlation, minFreshGrowth } = TUNING.longSession;
  const hasSessions = (model.noises[INPUT] as Noise).correlation > correlation;
  if (!hasSessions || group?.dimension !== 'customer' || direction < 0) return false;
  const freshOf = ({ sums }: Side): number => per(sums.inputTokens - sums.cacheReadTokens, sums.calls);
  const { before, after } = compare(model, window, group);
  return freshOf(after) < minFreshGrowth * freshOf(before);
}

/** Some responses can move while nothing has changed in what they stand for. */
function isConfirmed(model: Model, series: Series, shift: Shift): boolean {
  const { index, direction, from, size, group } = shift;
  const window = since(series.buckets, from);
  const other = (which: number): Evidence => evidenceOf(model, window, { ...shift, index: which });
  // Cheap failures also grow when failures only get cheaper.
  if (index === OUTAGE) return other(FAILURE).score > TUNING.minFailureScore;
  if (index === INPUT && isLongSession(model, window, shift)) return false;
  // Net input also grows when the cache is lost, or when tasks are far shorter than its slope was fitted on.
  if (index === INPUT) return predictedInput(model.baseline, (which) => other(which).shift) > -size / 3;
  if (model.responses[index]?.size !== 'whole' || group?.isNew) return true;
  // The few tasks that end late may all be one customer's.
  const { tasks, shift: mean } = other(index === TAIL ? COST : index);
  return direction * lengthBiasOf(model, series, from) <= TUNING.maxLengthBias * Math.max(0, tasks * mean);
}

function findShift(
  evaluation: Evaluation,
  model: Model,
  index: number,
  direction: Direction,
): Shift | undefined {
  const { series } = evaluation;
  const limits = limitsOf(evaluation, model, index, direction);
  const test = { index, direction };
  if (!limits) return undefined;
  const returned = series.incident?.returned.get(index);
  const buckets = returned === undefined ? series.buckets : since(series.buckets, returned);
  const isDue =
    isMature(evaluation, model, index) &&
    (series.pending.has(index) || isWorthScanning(model, series, test, limits));
  const shift = isDue ? scan(model, series, bucketsDue(series, buckets), test, limits) : undefined;
  if (shift && isConfirmed(model, series, shift)) return shift;
  const { tasks } = model.baseline.summary;
  const isYoung =
    series.closedAt === 0 && tasks >= coarseTasks(evaluation) && tasks < evaluation.settings.min_tasks;
  return isYoung && direction > 0 && model.responses[index]?.scale === 'log'
    ? findCoarseShift(model, buckets, index)
    : undefined;
}

/** The shifts that are due to fire, the most urgent first. */
export function findShifts(evaluation: Evaluation, model: Model): Shift[] {
  const { series, detectors } = evaluation;
  const { pending, clock, incident } = series;
  const found: Shift[] = [];
  detectors.forEach((detector, index) => {
    if (!detector || incident?.shifts.has(index)) return;
    const harmful = isInverse(model.responses[index] as Response) ? 'drop' : 'spike';
    const { direction: wanted = harmful, for: hold } = detector.settings;
    const shift =
      (wanted === harmful || wanted === 'both' ? findShift(evaluation, model, index, 1) : undefined) ??
      (wanted !== harmful ? findShift(evaluation, model, index, -1) : undefined);
    if (!shift) return void pending.delete(index);
    const waitingSince = pending.get(index) ?? clock;
    pending.set(index, waitingSince);
    const hasLasted = shift.direction > 0 || clock - shift.from >= TUNING.minFall;
    if (hasLasted && clock - waitingSince >= hold) found.push(shift);
  });
  // Falls in completion come first, then other harmful shifts, then improvements.
  const urgency = ({ index, direction }: Shift): number =>
    direction + Number(model.responses[index]?.factor === 'completion') - Number(index === TAIL) / 2;
  return found.sort((a, b) => urgency(b) - urgency(a) || b.score - a.score);
}

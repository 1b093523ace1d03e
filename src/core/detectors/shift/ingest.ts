// Moves ended tasks into buckets, has them judged, and trains the baseline on the old ones.
import { compareText } from '../../engine/order.ts';
import { OTHER } from '../../records/dimensions.ts';
import { HOUR, MINUTE } from '../../records/time.ts';
import { excessUsd } from '../../rollup/explain.ts';
import { fitSlopes, meanIn, type Model, modelOf, seedBaseline, train } from '../model/baseline.ts';
import { addSample, type Bucket, compact, isSameSlot, openBucket, tasksIn } from '../model/bucket.ts';
import { isHistory } from '../model/calendar.ts';
import { TUNING } from '../model/constants.ts';
import { admit } from '../model/customers.ts';
import { COST, type Response } from '../model/responses.ts';
import type { Sample } from '../model/sample.ts';
import { at, clamp, TASKS } from '../model/stats.ts';
import { countTask } from '../model/traffic.ts';
import { compare } from './compare.ts';
import { coarseTasks } from './detect.ts';
import { judge, learnIfScheduled } from './incident.ts';
import type { Evaluation, Series } from './state.ts';

const SEED_TASKS = 3;
/** An onset is an estimate, so the tasks just before it are not learned either. */
const ONSET_ERROR = 10 * MINUTE;
/** A change marker lowers the threshold, so there must not be one at every turn. */
const MIN_MARKER_GAP = 2 * HOUR;
/** Further versions count as one, until an earlier one has had no task for this long. */
const [MAX_VERSIONS, VERSION_GONE_AFTER] = [6, HOUR];

function learn(evaluation: Evaluation, model: Model, bucket: Bucket): Model {
  const { series, settings } = evaluation;
  const { baseline } = model;
  const { incident } = series;
  if (incident && bucket.end >= incident.onset - ONSET_ERROR) {
    learnIfScheduled(evaluation, model, incident, [bucket]);
    const { before, after } = compare(model, [bucket], incident.shifts.get(incident.lead)?.group);
    if (bucket.start >= incident.onset) incident.pastExcessUsd += excessUsd(before.sums, after.sums);
    return model;
  }
  train(model, bucket);
  if (!incident) fitSlopes(baseline, series.buckets);
  for (const name of baseline.customers.keys())
    if (!series.customers.known.has(name)) {
      baseline.customers.delete(name);
      baseline.hourlyTasks.delete(name);
    }
  series.hasHistory ||=
    baseline.to - baseline.from >= settings.min_history && baseline.summary.tasks >= coarseTasks(evaluation);
  evaluation.hasTrained = true;
  return (evaluation.model = modelOf(baseline, model.responses));
}

/** During warm-up the usual delay would leave the baseline empty, so the buckets hold at most half as many tasks. */
function learnOld(evaluation: Evaluation, model: Model): void {
  const { buckets, clock, pending, incident } = evaluation.series;
  let later = tasksIn(buckets);
  for (let oldest = buckets[0]; oldest; oldest = buckets[0]) {
    const [age, learned] = [clock - oldest.end, model.baseline.summary.tasks];
    later -= oldest.summary.tasks;
    const isOld = TUNING.trainAfter.some((rule) => age > rule.age && later >= rule.later);
    const isNeededEarly =
      later > Math.max(learned / 2, TUNING.recoveryTasks) &&
      (age >= 15 * MINUTE || learned < evaluation.settings.min_tasks);
    if (!isOld && !(isNeededEarly && pending.size === 0 && !incident)) return;
    buckets.shift();
    model = learn(evaluation, model, oldest);
  }
}

/** The name under which a task's version counts. */
function noteVersion({ versions }: Series, version: string, { start, end }: Bucket): string {
  if (!versions.has(version) && versions.size >= MAX_VERSIONS) {
    const [[absent, { to }] = ['', { to: end }]] = [...versions].sort(([, a], [, b]) => a.to - b.to);
    if (end - to < VERSION_GONE_AFTER) return OTHER;
    versions.delete(absent);
  }
  const known = versions.get(version);
  // One that comes back while another has been running, as after a rollback, is a release again.
  const hasReturned =
    known &&
    end - known.to > VERSION_GONE_AFTER &&
    [...versions.values()].some(({ from }) => from > known.to - VERSION_GONE_AFTER && from > known.from);
  if (known && !hasReturned) known.to = Math.max(known.to, end);
  else versions.set(version, { from: versions.size === 0 ? 0 : start, to: end });
  return version;
}

function noteChangeMarker(series: Series, { baseline }: Model, { summary, start }: Bucket): void {
  // A baseline with few tasks has not yet seen all the usual models and sub-agents.
  if (baseline.summary.tasks < TUNING.markerTasks) return;
  if (start - (series.changeMarker?.at ?? 0) < MIN_MARKER_GAP) return;
  for (const [key, { dimension }] of summary.slices)
    if (dimension !== 'tool' && !baseline.summary.slices.has(key) && key !== series.changeMarker?.key)
      series.changeMarker = { key, at: start };
}

/** Takes the samples that share a bucket, beginning at `first`. Gives the next position. */
function fillBucket(evaluation: Evaluation, model: Model, samples: readonly Sample[], first: number): number {
  const { series, settings, localOf, now } = evaluation;
  const { summary, all, customers } = model.baseline;
  const capacity = {
    limit: settings.max_customers,
    tasksOf: (name: string) => customers.get(name)?.[TASKS] ?? 0,
  };
  const isOld = isHistory(samples[first]?.end ?? 0, series.clock);
  const isJudged = series.hasHistory && !isOld;
  const room =
    isJudged && summary.tasks >= settings.min_tasks ? Infinity : Math.max(SEED_TASKS, summary.tasks / 4);
  // A young series is judged only on large changes, which must get through the winsorising.
  const minClip = isJudged && summary.tasks < settings.min_tasks ? 2 * Math.log(TUNING.coarseFactor) : 0;
  let bucket: Bucket | undefined;
  let next = first;
  for (let sample = samples[next]; sample; sample = samples[++next]) {
    const time = isOld ? sample.end : Math.max(series.clock + 1, Math.min(sample.end, now));
    const local = localOf(time);
    bucket ??= openBucket(model, time, local, series.buckets.at(-1));
    if (time - bucket.start > MINUTE || !isSameSlot(local, bucket.local) || bucket.summary.tasks >= room)
      break;
    bucket.end = time;
    const weight = clamp(Math.exp(at(sample.values, COST) - meanIn(all, COST)) / 2 || 1, 1, 3);
    const [name, customer] = admit(series.customers, sample.customer, weight, time, capacity);
    countTask(series, sample, Math.min(sample.end, now), localOf);
    addSample(
      model,
      bucket,
      sample,
      {
        version: noteVersion(series, sample.version, bucket),
        name,
        customer,
        shared: series.customers.shared,
      },
      minClip,
    );
  }
  if (!bucket) return next;
  series.clock = Math.max(series.clock, bucket.end);
  if (!isJudged) learn(evaluation, model, bucket);
  else {
    noteChangeMarker(series, model, bucket);
    series.buckets.push(bucket);
    learnOld(evaluation, model);
    judge(evaluation, evaluation.model ?? model, true);
    const { incident, changeMarker, versions } = series;
    const starts = [...(incident?.shifts.values() ?? []), ...versions.values()].map(({ from }) => from);
    compact(series.buckets, [
      ...starts,
      ...(incident?.returned.values() ?? []),
      incident?.onset,
      changeMarker?.at,
    ]);
  }
  return next;
}

export function ingest(
  evaluation: Evaluation,
  arrived: readonly Sample[],
  responses: readonly Response[],
): void {
  const { series } = evaluation;
  const samples = [...series.seeds, ...arrived].sort((a, b) => a.end - b.end || compareText(a.key, b.key));
  series.seeds = evaluation.model || samples.length >= SEED_TASKS ? [] : samples;
  if (series.seeds === samples) return;
  evaluation.model ??= modelOf(seedBaseline(samples.slice(0, SEED_TASKS)), responses);
  for (let next = 0; next < samples.length;) next = fillBucket(evaluation, evaluation.model, samples, next);
}

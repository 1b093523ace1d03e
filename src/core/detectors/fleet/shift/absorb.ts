// Moves ended tasks into buckets, has them judged, and lets the baseline learn the old ones.
import { compareText } from '../../../engine/order.ts';
import { HOUR, MINUTE } from '../../../records/time.ts';
import { excessUsd } from '../../../rollup/explain.ts';

import { isHistory } from '../calendar.ts';
import { type Baseline, learn, learnHour, noisesOf, seedBaseline } from './baseline.ts';
import { addSample, type Bucket, compact, halfHourOf, openBucket } from './bucket.ts';
import { judge } from './episode.ts';
import { zeros } from './gauges.ts';
import { type Handover, heirOf } from './handover.ts';
import { compareSums } from './readings.ts';
import { enrol } from './roster.ts';
import type { Sample } from './sample.ts';
import { fitSlopes } from './slopes.ts';
import type { Watch } from './state.ts';

const SEED_TASKS = 3;
/** A bucket is learned after the first time, if enough tasks have followed it, and after the second in any case. */
const [MIN_WAIT, MAX_WAIT, ENOUGH_TASKS] = [3 * HOUR, 12 * HOUR, 200];

/** After this many an hour is enough, which keeps the state of a very busy agent small. */
const PLENTY_TASKS = 6000;
/** An onset is an estimate, so the tasks just before it are not learned either. */
const ONSET_DOUBT = 10 * MINUTE;

/** A debut lowers the bar, so there must not be one at every turn. */
const MIN_DEBUT_GAP = 2 * HOUR;

function teach(watch: Watch, baseline: Baseline, bucket: Bucket): void {
  const { recent, fleet } = watch;
  const { episode } = recent;
  if (episode && bucket.end >= episode.onset - ONSET_DOUBT) {
    if (episode.routine) learnHour(baseline, bucket);
    watch.hasLearned ||= episode.routine !== undefined;
    const { before, after } = compareSums(baseline, bucket.digest, episode.lead.customer);
    if (bucket.start >= episode.lead.from) episode.pastExcessUsd += excessUsd(before, after);
    return;
  }
  if (recent.handover) return;
  learn(baseline, bucket);
  if (!episode) fitSlopes(baseline, recent.buckets);
  const { customers } = baseline.digest;
  for (const customer of customers.keys())
    if (!recent.roster.trails.has(customer)) customers.delete(customer);
  const isLongEnough = recent.isRelearning || baseline.to - baseline.from >= fleet.min_history;
  recent.isReady ||= baseline.digest.tasks >= fleet.min_tasks && isLongEnough;
  watch.hasLearned = true;
}

/** A young baseline cannot wait hours for its lessons, so the window never holds more than half as many tasks. */
function release(watch: Watch, baseline: Baseline): void {
  const { buckets, clock } = watch.recent;
  let later = buckets.reduce((tasks, { digest }) => tasks + digest.tasks, 0);
  for (let oldest = buckets[0]; oldest; oldest = buckets[0]) {
    later -= oldest.digest.tasks;
    const age = clock - oldest.end;
    const isOld =
      age > MAX_WAIT || (age > MIN_WAIT && later >= ENOUGH_TASKS) || (age > HOUR && later >= PLENTY_TASKS);
    if (!isOld && (later <= baseline.digest.tasks / 2 || age < 15 * MINUTE)) return;
    buckets.shift();
    teach(watch, baseline, oldest);
  }
}

function noteDebut({ recent }: Watch, baseline: Baseline, { digest, start }: Bucket): void {
  if (recent.debut && start - recent.debut.at < MIN_DEBUT_GAP) return;
  for (const [key, { dimension }] of digest.slices)
    if (dimension !== 'tool' && key !== recent.debut?.key && !baseline.digest.slices.has(key))
      recent.debut = { key, at: start };
}

/** Takes the samples that share a bucket from `samples`, beginning at `first`. Gives the next position. */
function fillBucket(watch: Watch, baseline: Baseline, samples: readonly Sample[], first: number): number {
  const { recent, localOf, fleet } = watch;
  const noises = noisesOf(baseline);
  const isOld = isHistory(samples[first]?.end ?? 0, recent.clock);
  const timeOf = ({ end }: Sample): number =>
    isOld ? end : Math.max(recent.clock + 1, Math.min(end, watch.now));
  const isJudged = recent.isReady && !isOld;
  const room = isJudged ? Infinity : Math.max(SEED_TASKS, baseline.digest.tasks / 4);

  let bucket: Bucket | undefined;
  let next = first;
  for (let sample = samples[next]; sample; sample = samples[++next]) {
    const time = timeOf(sample);
    const local = localOf(time);
    bucket ??= openBucket(baseline, noises, time, local, recent.buckets.at(-1));
    if (
      time - bucket.start > MINUTE ||
      halfHourOf(local) !== halfHourOf(bucket.local) ||
      bucket.digest.tasks >= room
    )
      break;
    bucket.end = time;

    const place = enrol(recent.roster, sample.customer, time, fleet.max_customers);
    addSample(bucket, sample, place, baseline, noises);
  }
  if (!bucket) return next;
  recent.clock = Math.max(recent.clock, bucket.end);
  if (!isJudged) {
    teach(watch, baseline, bucket);
    return next;
  }
  noteDebut(watch, baseline, bucket);
  recent.buckets.push(bucket);
  release(watch, baseline);
  judge(watch, baseline, noises);
  compact(recent.buckets, [recent.episode?.onset, recent.episode?.lead.from, recent.debut?.at]);
  return next;
}

/** Replaces the baseline with one that has learned the tasks of the handover, which have been judged already. */
function handOver(watch: Watch, old: Baseline, handover: Handover): Baseline {
  const { recent } = watch;
  const { clock } = recent;
  const heir = heirOf(old, handover);
  Object.assign(recent, { handover: undefined, isReady: false, isRelearning: true, buckets: [], clock: 0 });
  for (const trail of recent.roster.trails.values()) trail.count.fill(0);
  for (let next = 0; next < handover.samples.length;) next = fillBucket(watch, heir, handover.samples, next);
  recent.clock = Math.max(clock, recent.clock);
  return heir;
}

export function absorb(watch: Watch, arrived: readonly Sample[]): void {
  const { recent, fleet } = watch;
  const samples = [...recent.seeds, ...arrived].sort((a, b) => a.end - b.end || compareText(a.key, b.key));
  if (!watch.baseline) {
    recent.seeds = samples;
    if (samples.length < SEED_TASKS) return;
    watch.baseline = seedBaseline(samples.slice(0, SEED_TASKS), { cells: undefined }, zeros());
    recent.seeds = [];
  }
  for (let first = 0, next = 0; first < samples.length; first = next) {
    next = fillBucket(watch, watch.baseline, samples, first);
    const { handover, episode, pending } = recent;
    if (!handover) continue;
    const isSound = !episode && pending.size === 0;
    handover.samples = isSound ? [...handover.samples, ...samples.slice(first, next)] : [];
    if (handover.samples.length >= fleet.min_tasks)
      watch.baseline = handOver(watch, watch.baseline, handover);
  }
}

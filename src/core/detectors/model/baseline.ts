// What is usual for one series: a level for each customer, the noise around it, and the effect of the time of day.
import { DAY, HOUR } from '../../records/time.ts';
import { per } from '../../rollup/sums.ts';
import type { Bucket } from './bucket.ts';
import { hourOfDay } from './calendar.ts';
import { TUNING } from './constants.ts';
import { type Noise, noiseOf } from './noise.ts';
import { CALLS, COVARIATES, INPUT, type Response } from './responses.ts';
import type { Sample } from './sample.ts';
import { emptySeasons, learnSeason, type Seasons, restateSeasons } from './seasons.ts';
import {
  addSummary,
  addValues,
  addVector,
  at,
  addAt,
  clamp,
  countIn,
  emptyStats,
  emptySummary,
  MOMENT,
  MOMENT_COUNT,
  momentOf,
  type Stats,
  statsOf,
  sumIn,
  type Summary,
  TASKS,
  zeros,
  zerosOf,
} from './stats.ts';

export interface Baseline {
  summary: Summary;
  customers: Map<string, Stats>;
  /** By customer: its tasks in each local hour of the day, decayed. */
  hourlyTasks: Map<string, number[]>;
  /** All customers together, which is the best guess for a new one. */
  all: Stats;
  /** The end of the first task and of the last. */
  from: number;
  to: number;
  decayedAt: number;
  seasons: Seasons | undefined;
  /** Log input is kept net of its `COVARIATES`, with these slopes. */
  slopes: number[];
  /** By response: the most between-window variance that is believed, or 0 for no limit. */
  betweenLimits: number[];
}

/** A baseline, with the variance components estimated from it. */
export interface Model {
  baseline: Baseline;
  responses: readonly Response[];
  noises: readonly Noise[];
}

export interface Level {
  mean: number;
  /** The variance of `mean`, and that of one task. */
  levelVariance: number;
  variance: number;
  /** The tasks that it rests on. */
  count: number;
}

/** With fewer tasks, a customer's level is little more than the agent's, and a residual from it says nothing. */
export const MIN_LEVEL_TASKS = 3;

const MIN_MOVE = 0.001;

const emptyHours = zerosOf(24);

export function modelOf(baseline: Baseline, responses: readonly Response[]): Model {
  return {
    baseline,
    responses,
    noises: responses.map((response, index) => noiseOf(baseline, index, response)),
  };
}

/** The medians of the first tasks give a centre that one absurd task cannot move. */
export function seedBaseline(samples: readonly Sample[]): Baseline {
  const all = emptyStats();
  samples[0]?.values.forEach((_, index) => {
    const known = samples.map(({ values }) => at(values, index)).filter((value) => !Number.isNaN(value));
    known.sort((a, b) => a - b);
    if (known.length > 0) addValues(all, index, 1, at(known, (known.length - 1) >> 1));
  });
  const from = samples[0]?.end ?? 0;
  const times = { from, to: from, decayedAt: from };
  return {
    summary: emptySummary(),
    customers: new Map(),
    hourlyTasks: new Map(),
    all,
    ...times,
    seasons: undefined,
    slopes: COVARIATES.map(() => 0),
    betweenLimits: zeros(),
  };
}

export const meanIn = (stats: Stats, index: number): number =>
  per(sumIn(stats, index), countIn(stats, index));

/** A customer's own mean, shrunk toward that of all while it rests on few tasks. */
export function levelOf(
  { baseline, responses, noises }: Model,
  own: Stats | undefined,
  index: number,
): Level {
  const { scale, customerSd } = responses[index] as Response;
  const { variance } = noises[index] as Noise;
  const count = own ? countIn(own, index) : 0;
  const overall = meanIn(baseline.all, index);
  const prior = 1 / (customerSd * customerSd);
  const levelVariance = 1 / (count / variance + prior);
  const mean = ((own ? sumIn(own, index) : 0) / variance + overall * prior) * levelVariance;
  // Rare events vary more where they are more common.
  const times = scale === 'log' || overall <= 0 ? 1 : clamp(mean / overall, 1, 10);
  return { mean, levelVariance: levelVariance * times, variance: variance * times, count };
}

/** Trains only the seasonal effects on a bucket. Gives those of its time of day, and the sums of what they leave. */
export function trainSeason(model: Model, { versions, local }: Bucket): [effects: number[], rest: number[]] {
  const { baseline, responses, noises } = model;
  const [counts, sums] = [zeros(), zeros()];
  for (const customers of versions.values()) {
    for (const [customer, stats] of customers) {
      const own = baseline.customers.get(customer);
      responses.forEach(({ isFault }, index) => {
        if (isFault || !own || countIn(own, index) < MIN_LEVEL_TASKS) return;
        addAt(counts, index, countIn(stats, index));
        addAt(sums, index, sumIn(stats, index) - countIn(stats, index) * levelOf(model, own, index).mean);
      });
    }
  }
  // The table is allocated only once a customer has a level.
  if (at(counts, CALLS) === 0) return [zeros(), zeros()];
  const residuals = sums.map((sum, index) => per(sum, at(counts, index)));
  const effects = learnSeason(
    (baseline.seasons ??= emptySeasons()),
    local,
    at(counts, CALLS),
    residuals,
    noises,
  );
  return [effects, sums.map((sum, index) => sum - at(counts, index) * at(effects, index))];
}

export function train(model: Model, bucket: Bucket): void {
  const { baseline } = model;
  const [effects, rest] = trainSeason(model, bucket);
  for (const customers of bucket.versions.values()) {
    for (const [customer, stats] of customers) {
      effects.forEach((effect, index) => addValues(stats, index, 0, -effect * countIn(stats, index)));
      addVector(statsOf(baseline.customers, customer), stats);
      addVector(baseline.all, stats);
      const hours = baseline.hourlyTasks.get(customer) ?? emptyHours();
      addAt(hours, hourOfDay(bucket.local), at(stats, TASKS));
      baseline.hourlyTasks.set(customer, hours);
    }
  }
  // Backfitting. A batch on the first night pulls the young levels up, which would hide most of its effect.
  rest.forEach((sum, index) => {
    const moved = per(sum, countIn(baseline.all, index));
    if (baseline.seasons && baseline.to - baseline.from < DAY && Math.abs(moved) > MIN_MOVE)
      restateSeasons(baseline.seasons, index, () => moved);
  });
  addSummary(baseline.summary, bucket.summary);
  baseline.from = Math.min(baseline.from, bucket.start);
  baseline.to = Math.max(baseline.to, bucket.end);
  const elapsed = baseline.to - baseline.decayedAt;
  if (elapsed < HOUR) return;
  baseline.decayedAt = baseline.to;
  if (baseline.to - baseline.from >= DAY) limitBetween(model, elapsed);
  decay(baseline, Math.max(0.5 ** (elapsed / TUNING.halfLife), TUNING.keptTasks / baseline.summary.tasks));
}

function limitBetween({ baseline, responses, noises }: Model, elapsed: number): void {
  const growth = 2 ** (Math.min(DAY, elapsed) / TUNING.betweenDoublesIn);
  responses.forEach(({ scale, size }, index) => {
    if (scale === 'log' && size !== 'whole')
      baseline.betweenLimits[index] =
        growth * Math.max(TUNING.freeBetween ** 2, noises[index]?.customerBetween ?? 0);
  });
}

function decay(baseline: Baseline, times: number): void {
  if (times >= 1) return;
  baseline.summary = addSummary(emptySummary(), baseline.summary, times);
  for (const stats of [baseline.all, ...baseline.customers.values(), ...baseline.hourlyTasks.values()])
    addVector(stats, stats, times - 1);
  for (const [bin, weight] of baseline.summary.costs) if (weight < 0.05) baseline.summary.costs.delete(bin);
}

/** Starts the baseline again after a change is accepted. It keeps the responses that `isKept` picks. */
export function restart(
  { baseline, responses }: Model,
  isKept: (index: number) => boolean,
  time: number,
): void {
  const { moments, tasks } = baseline.summary;
  // The sums are scaled down to one task, so that an explanation still has a usual cost.
  const times = 1 / Math.max(1, tasks);
  baseline.summary = { ...addSummary(emptySummary(), baseline.summary, times), moments };
  for (const stats of [baseline.all, ...baseline.customers.values()]) {
    const old = stats.slice();
    addVector(stats, old, times - 1);
    responses.forEach((_, index) => {
      const weight = Number(isKept(index)) - times;
      addValues(stats, index, weight * countIn(old, index), weight * sumIn(old, index));
    });
  }
  responses.forEach(
    (_, index) => isKept(index) || moments.fill(0, MOMENT_COUNT * index, MOMENT_COUNT * (index + 1)),
  );
  Object.assign(baseline, { from: time, to: time, decayedAt: time, betweenLimits: zeros() });
}

/** Moves each slope of input once it is surely and materially off, and restates all sums for the new one. */
export function fitSlopes(baseline: Baseline, buckets: readonly Bucket[]): void {
  COVARIATES.forEach((covariate, position) => {
    const sumsOf = (summary: Summary): [input: number, joint: number, own: number] => [
      momentOf(summary, INPUT, MOMENT.second),
      momentOf(summary, covariate, MOMENT.withInput),
      momentOf(summary, covariate, MOMENT.second),
    ];
    const [input, joint, own] = sumsOf(baseline.summary);
    const [slope, tasks] = [at(baseline.slopes, position), momentOf(baseline.summary, INPUT, MOMENT.count)];
    const step = clamp(slope + per(joint, own), -TUNING.maxSlope, TUNING.maxSlope) - slope;
    // A slope over a narrow range would be far off when the covariate leaves it, as when a cache is lost.
    if (tasks < 30 || own < tasks * TUNING.minCovariateSd ** 2) return;
    if (per(step ** 2 * own, input) < Math.max(TUNING.minExplained, 9 / tasks)) return;

    addAt(baseline.slopes, position, step);
    if (baseline.seasons) restateSeasons(baseline.seasons, INPUT, (effectOf) => step * effectOf(covariate));
    const byCustomer = [baseline.customers, ...buckets.flatMap(({ versions }) => [...versions.values()])];
    for (const stats of [baseline.all, ...byCustomer.flatMap((customers) => [...customers.values()])])
      addValues(stats, INPUT, 0, -step * meanIn(stats, covariate) * countIn(stats, INPUT));
    for (const { summary } of [baseline, ...buckets]) {
      const [input, joint, own] = sumsOf(summary);
      const ratio = Math.max(0.1, per(input - 2 * step * joint + step ** 2 * own, input));
      addAt(summary.moments, MOMENT_COUNT * covariate + MOMENT.withInput, -step * own);
      // The variance is exact. The shape of the noise is taken to stay as it was.
      for (const moment of [MOMENT.second, MOMENT.third, MOMENT.fourth])
        summary.moments[MOMENT_COUNT * INPUT + moment]! *= ratio ** ((moment + 1) / 2);
    }
  });
}

/** What the covariates add to log input, given the value of each. */
export const predictedInput = ({ slopes }: Baseline, valueOf: (covariate: number) => number): number =>
  COVARIATES.reduce((sum, covariate, position) => sum + at(slopes, position) * valueOf(covariate), 0);

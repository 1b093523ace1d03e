// What is usual for one agent: a level for each customer, the noise around it, and the effect of the hour.
import { DAY, HOUR } from '../../../records/time.ts';
import { per } from '../../../rollup/sums.ts';
import { addDigest, type Digest, emptyDigest } from './digest.ts';
import { addFigures, at, bump, type Figures, type Gauge, GAUGES, netFigure, zeros } from './gauges.ts';
import type { Sample } from './sample.ts';
import { learnSeason, type Seasons } from './seasons.ts';
import { addFigure, countIn, emptyTally, sumIn, type Tally } from './tally.ts';

export interface Baseline {
  digest: Digest;
  /** All customers together, which is the best guess for a new one. */
  all: Tally;
  /** The end of the first task and of the last. */
  from: number;
  to: number;
  fadedAt: number;
  seasons: Seasons;
  /** For the gauges that are net of calls, how much is taken off. */
  slopes: Figures;
  /** The most wander that is believed of each gauge, or 0 for no limit. */
  wanderLimits: Figures;
}

/** How one gauge varies when all is well. */
export interface Noise {
  variance: number;
  /** The size of the rare jumps up, and down, that would explain its skew and its tails. */
  jumpUp: number;
  jumpDown: number;
  /** How many tasks in a row say as much as one, where like follows like, as in a session. */
  clump: number;
  /** The variance that tasks share over hours, which no sample size averages away. */
  wander: number;
}

export interface Level {
  mean: number;
  /** The variance of `mean`. */
  doubt: number;
  /** The variance of one task. */
  variance: number;
  count: number;
}

const HALF_LIFE = 3 * DAY;
/** Fading never leaves fewer tasks than this, so a quiet agent or a gap of days keeps its baseline. */
const KEPT_TASKS = 600;
/** A residual is never clipped to less than this. */
export const MIN_CLIP = 0.7;
/** What short streaks add to the variance of a long mean, and to the far covariance, for each unit of the near one. */
const [STREAK_TASKS, STREAK_IN_FAR] = [10, 0.11];
/** One task can take a rate only this far above its level, and jumps are taken to be no smaller than the second. */
export const RATE_CLIP = 0.5;
const MIN_RATE_JUMP = 0.3;
/** A young baseline has not met the swings of a whole day. This much is assumed, and it halves with the first hours. */
const UNMET_WANDER = { wholly: 0.2, partly: 0.14, other: 0.08 };
const YOUTH = 2 * HOUR;
/** Wander is learned slowly, so this part of that variance stays, and halves with each day. */
const FIRST_DAYS = 0.35;
/** More is not believed, unless single tasks vary widely too: it would hide a doubling. */
const [MAX_WANDER, MAX_WANDER_SHARE] = [0.14, 0.25];
/** Past the first, the variance of wander doubles no faster than in the second. */
const [FREE_WANDER, WANDER_DOUBLES_IN] = [0.065, 2 * DAY];
/** The tail swells whenever all tasks swing a little dearer. */
const MIN_TAIL_WANDER = 0.012;
const MIN_WANDER = { log: 0.025, rate: 0.005, flag: 0.005 };

/** The medians of the first tasks give a centre that one absurd task cannot move. */
export function seedBaseline(samples: readonly Sample[], seasons: Seasons, slopes: Figures): Baseline {
  const all = emptyTally();
  GAUGES.forEach((_, index) => {
    const values = samples
      .map(({ figures }) => netFigure(figures, slopes, index))
      .filter((value) => !Number.isNaN(value));
    if (values.length === 0) return;
    values.sort((a, b) => a - b);
    addFigure(all, index, 1, values[(values.length - 1) >> 1] ?? 0);
  });
  const from = samples[0]?.end ?? 0;
  return {
    digest: emptyDigest(),
    all,
    from,
    to: from,
    fadedAt: from,
    seasons,
    slopes,
    wanderLimits: zeros(),
  };
}

export function noiseOf(
  { digest: { moments }, from, to, wanderLimits }: Baseline,
  index: number,
  gauge: Gauge,
): Noise {
  // One imagined task at the clip stands for what a short history has not shown yet.
  const unseen = gauge.reach ?? (gauge.scale === 'flag' ? 1 : MIN_CLIP);
  const count = at(moments.count, index) + 1;
  const second = (at(moments.second, index) + unseen ** 2) / count;
  const skewJump = at(moments.third, index) / count / second;
  const tailJump =
    0.8 * Math.sqrt(Math.max(0, (at(moments.fourth, index) + unseen ** 4) / count / second - 3 * second));
  const pairs = at(moments.pairs, index) + 20;
  const unmet =
    (gauge.sized ? UNMET_WANDER[gauge.sized] : UNMET_WANDER.other) ** 2 *
    (gauge.scale === 'log'
      ? Math.max(YOUTH / (YOUTH + to - from), FIRST_DAYS * 0.5 ** ((to - from) / DAY))
      : 0);
  const far = at(moments.far, index) / pairs;
  // An estimate that is too low would raise false alarms, so its own standard error is added.
  const farError = second / Math.sqrt(80 * pairs + 20_000);
  const streak = Math.max(0, at(moments.near, index) / pairs - Math.max(0, far));
  const wander =
    Math.min(
      Math.max(MAX_WANDER ** 2, MAX_WANDER_SHARE * second),
      Math.max(0, far - STREAK_IN_FAR * streak + farError),
    ) +
    (gauge.reach ? MIN_TAIL_WANDER : MIN_WANDER[gauge.scale]) ** 2 +
    unmet;
  return {
    variance: second * (1 + Math.min(2, 12 / count)),
    jumpUp: Math.max(skewJump, tailJump, gauge.scale === 'rate' ? MIN_RATE_JUMP : 0),
    jumpDown: Math.max(-skewJump, tailJump),
    clump: 1 + (STREAK_TASKS * streak) / second,
    wander: Math.min(wander, at(wanderLimits, index) || Infinity),
  };
}

export function noisesOf(baseline: Baseline): Noise[] {
  return GAUGES.map((gauge, index) => noiseOf(baseline, index, gauge));
}

export function overallLevel({ all }: Baseline, index: number): number {
  return per(sumIn(all, index), countIn(all, index));
}

/** A customer's own mean, drawn toward that of all while it rests on few tasks. */
export function levelIn(baseline: Baseline, tally: Tally | undefined, index: number, noise: Noise): Level {
  const gauge = GAUGES[index] as Gauge;
  const count = tally ? countIn(tally, index) : 0;
  const overall = overallLevel(baseline, index);
  const prior = 1 / gauge.spread ** 2;
  const doubt = 1 / (count / noise.variance + prior);
  const mean = ((tally ? sumIn(tally, index) : 0) / noise.variance + overall * prior) * doubt;
  // Rare events vary more where they are more common.
  const scale = gauge.scale === 'log' || overall <= 0 ? 1 : Math.min(10, Math.max(1, mean / overall));
  return { mean, doubt: doubt * scale, variance: noise.variance * scale, count };
}

/** The mean distance of some tasks from their customers' levels. */
function residualsOf(baseline: Baseline, digest: Digest, noises: readonly Noise[]): Figures {
  const [counts, sums] = [zeros(), zeros()];
  for (const [customer, tally] of digest.customers) {
    const usual = baseline.digest.customers.get(customer);
    noises.forEach((noise, index) => {
      const level = levelIn(baseline, usual, index, noise);
      if (level.count < 10) return;
      bump(counts, index, countIn(tally, index));
      bump(sums, index, sumIn(tally, index) - countIn(tally, index) * level.mean);
    });
  }
  counts.forEach((count, index) => (sums[index] = per(at(sums, index), count)));
  return sums;
}

/** Tasks from one half-hour of local time. */
export interface Lesson {
  digest: Digest;
  start: number;
  end: number;
  local: number;
}

/** Learns only what these tasks say of their hour, and gives that hour's effect. */
export function learnHour(baseline: Baseline, { digest, local }: Lesson): Figures {
  const noises = noisesOf(baseline);
  return learnSeason(baseline.seasons, local, digest.tasks, residualsOf(baseline, digest, noises), noises);
}

export function learn(baseline: Baseline, lesson: Lesson): void {
  const effects = learnHour(baseline, lesson);
  for (const tally of lesson.digest.customers.values()) {
    effects.forEach((effect, index) => addFigure(tally, index, 0, -effect * countIn(tally, index)));
    addFigures(baseline.all, tally);
  }
  addDigest(baseline.digest, lesson.digest);
  baseline.from = Math.min(baseline.from, lesson.start);
  baseline.to = Math.max(baseline.to, lesson.end);
  if (baseline.to - baseline.fadedAt < HOUR) return;
  limitWander(baseline);
  fade(baseline);
}

/** A slow drift passes for wander, and would widen its own band as fast as it grows. So wander may only grow slowly. */
function limitWander(baseline: Baseline): void {
  if (baseline.to - baseline.from < DAY) return;
  const growth = 2 ** (Math.min(DAY, baseline.to - baseline.fadedAt) / WANDER_DOUBLES_IN);
  GAUGES.forEach((gauge, index) => {
    if (gauge.scale !== 'log' || gauge.sized === 'wholly') return;
    baseline.wanderLimits[index] =
      growth * Math.max(FREE_WANDER ** 2, noiseOf(baseline, index, gauge).wander);
  });
}

function fade(baseline: Baseline): void {
  const { digest } = baseline;
  const times = Math.max(0.5 ** ((baseline.to - baseline.fadedAt) / HALF_LIFE), KEPT_TASKS / digest.tasks);
  baseline.fadedAt = baseline.to;
  if (times >= 1) return;
  baseline.digest = addDigest(emptyDigest(), digest, times);
  baseline.all = addFigures(emptyTally(), baseline.all, times);
  for (const [bucket, weight] of baseline.digest.costs)
    if (weight < 0.05) baseline.digest.costs.delete(bucket);
}

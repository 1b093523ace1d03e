// What is usual for one agent: a level for each customer, the noise around it, and the effect of the hour.
import { DAY, HOUR } from '../../../records/time.ts';
import { per } from '../../../rollup/sums.ts';
import { addDigest, addTally, type Digest, emptyDigest, emptyTally, type Tally } from './digest.ts';
import { at, bump, type Figures, type Gauge, GAUGES } from './gauges.ts';
import type { Sample } from './sample.ts';
import { learnSeason, type Seasons } from './seasons.ts';

export interface Baseline {
  digest: Digest;
  /** All customers together, which is the best guess for a new one. */
  all: Tally;
  /** The end of the first task and of the last. */
  from: number;
  to: number;
  fadedAt: number;
  seasons: Seasons;
}

/** How one gauge varies when all is well. */
export interface Noise {
  variance: number;
  /** The size of the rare jumps up, and down, that would explain its skew and its tails. */
  jumpUp: number;
  jumpDown: number;
  /** The variance that tasks share with their neighbours, which no sample size averages away. */
  nearWander: number;
  farWander: number;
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
const MIN_WANDER = { log: 0.025, rate: 0.005, flag: 0.005 };

/** The medians of the first few tasks give a centre that one absurd task cannot move. */
export function seedBaseline(samples: readonly Sample[], seasons: Seasons): Baseline {
  const all = emptyTally();
  GAUGES.forEach((_, index) => {
    const values = samples.map(({ figures }) => at(figures, index)).filter((value) => !Number.isNaN(value));
    if (values.length === 0) return;
    bump(all.count, index, 1);
    bump(
      all.sum,
      index,
      at(
        values.sort((a, b) => a - b),
        (values.length - 1) >> 1,
      ),
    );
  });
  const from = samples[0]?.end ?? 0;
  return { digest: emptyDigest(), all, from, to: from, fadedAt: from, seasons };
}

export function noiseOf({ digest: { moments } }: Baseline, index: number, gauge: Gauge): Noise {
  // One imagined task at the clip stands for what a short history has not shown yet.
  const unseen = gauge.reach ?? (gauge.scale === 'flag' ? 1 : MIN_CLIP);
  const count = at(moments.count, index) + 1;
  const second = (at(moments.second, index) + unseen ** 2) / count;
  const skewJump = at(moments.third, index) / count / second;
  const tailJump =
    0.8 * Math.sqrt(Math.max(0, (at(moments.fourth, index) + unseen ** 4) / count / second - 3 * second));
  const pairs = at(moments.pairs, index) + 20;
  const farWander = Math.max(0, at(moments.far, index) / pairs);
  return {
    variance: second * (1 + Math.min(2, 12 / count)),
    jumpUp: Math.max(skewJump, tailJump),
    jumpDown: Math.max(-skewJump, tailJump),
    nearWander: Math.max(0, at(moments.near, index) / pairs - farWander),
    farWander: farWander + MIN_WANDER[gauge.scale] ** 2,
  };
}

export function noisesOf(baseline: Baseline): Noise[] {
  return GAUGES.map((gauge, index) => noiseOf(baseline, index, gauge));
}

export function overallLevel({ all }: Baseline, index: number): number {
  return per(at(all.sum, index), at(all.count, index));
}

/** A customer's own mean, drawn toward that of all while it rests on few tasks. */
export function levelOf(
  baseline: Baseline,
  customer: string,
  index: number,
  gauge: Gauge,
  noise: Noise,
): Level {
  const tally = baseline.digest.customers.get(customer);
  const count = tally ? at(tally.count, index) : 0;
  const overall = overallLevel(baseline, index);
  const prior = 1 / gauge.spread ** 2;
  const doubt = 1 / (count / noise.variance + prior);
  const mean = ((tally ? at(tally.sum, index) : 0) / noise.variance + overall * prior) * doubt;
  // Rare events vary more where they are more common.
  const scale = gauge.scale === 'log' || overall <= 0 ? 1 : Math.min(10, Math.max(1, mean / overall));
  return { mean, doubt: doubt * scale, variance: noise.variance * scale, count };
}

/** The mean distance of some tasks from their customers' levels. */
function residualsOf(baseline: Baseline, digest: Digest, noises: readonly Noise[]): Figures {
  return GAUGES.map((gauge, index) => {
    const noise = noises[index];
    let count = 0;
    let sum = 0;
    for (const [customer, tally] of digest.customers) {
      const level = noise && levelOf(baseline, customer, index, gauge, noise);
      if (!level || level.count < 10) continue;
      count += at(tally.count, index);
      sum += at(tally.sum, index) - at(tally.count, index) * level.mean;
    }
    return per(sum, count);
  });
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
    effects.forEach((effect, index) => bump(tally.sum, index, -effect * at(tally.count, index)));
    addTally(baseline.all, tally);
  }
  addDigest(baseline.digest, lesson.digest);
  baseline.from = Math.min(baseline.from, lesson.start);
  baseline.to = Math.max(baseline.to, lesson.end);
  if (baseline.to - baseline.fadedAt >= HOUR) fade(baseline);
}

function fade(baseline: Baseline): void {
  const { digest } = baseline;
  const times = Math.max(0.5 ** ((baseline.to - baseline.fadedAt) / HALF_LIFE), KEPT_TASKS / digest.tasks);
  baseline.fadedAt = baseline.to;
  if (times >= 1) return;
  baseline.digest = addDigest(emptyDigest(), digest, times);
  baseline.all = addTally(emptyTally(), baseline.all, times);
  for (const [bucket, weight] of baseline.digest.costs)
    if (weight < 0.05) baseline.digest.costs.delete(bucket);
}

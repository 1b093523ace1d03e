// After a change is accepted, a new baseline needs tasks to learn from. Until it has them, the old one goes on
// judging the faults that had no part in the change, and it hands on what it knows of those.
import { type Baseline, seedBaseline } from './baseline.ts';
import { MOMENTS, tallyOf } from './digest.ts';
import { at, bump, GAUGES } from './gauges.ts';
import type { Sample } from './sample.ts';
import { addFigure, countIn, sumIn, type Tally } from './tally.ts';

export interface Handover {
  /** The gauges that are still judged. */
  kept: number[];
  /** The tasks since the change was accepted, or since the last fault. */
  samples: Sample[];
}

export function beginHandover(accepted: readonly number[], earlier: Handover | undefined): Handover {
  const metrics = new Set(accepted.map((index) => GAUGES[index]?.metric));
  const kept = GAUGES.flatMap(({ fault, metric }, index) =>
    fault && !metrics.has(metric) && isJudged(earlier, index) ? [index] : [],
  );
  return { kept, samples: [] };
}

export function isJudged(handover: Handover | undefined, index: number): boolean {
  return !handover || handover.kept.includes(index);
}

/** The new baseline, which has yet to learn the handover's tasks. */
export function heirOf(old: Baseline, { kept, samples }: Handover): Baseline {
  const heir = seedBaseline(samples, old.seasons, old.slopes);
  for (const index of kept) {
    const hand = (from: Tally, to: Tally): void =>
      addFigure(to, index, countIn(from, index), sumIn(from, index));
    hand(old.all, heir.all);
    for (const [customer, tally] of old.digest.customers) hand(tally, tallyOf(heir.digest, customer));
    for (const field of MOMENTS)
      bump(heir.digest.moments[field], index, at(old.digest.moments[field], index));
  }
  return heir;
}

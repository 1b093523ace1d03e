// Accounts for a change: its factors and causes, the dollars, and example tasks.
import type { Exemplar } from '../../../records/events.ts';
import { HOUR, MINUTE } from '../../../records/time.ts';
import { explain, type Explanation } from '../../../rollup/explain.ts';
import { type FactorName, splitChange } from '../../../rollup/factors.ts';
import { addSlices, mergeSlices, type Profile, type Slices } from '../../../rollup/profile.ts';
import { addSums, type CostSums, per } from '../../../rollup/sums.ts';
import type { Baseline } from './baseline.ts';
import { type Bucket, dearestOf, MAX_EXEMPLARS } from './bucket.ts';
import { addDigest, type Digest, emptyDigest, tallyOfAll } from './digest.ts';
import { type Direction, type Evidence, Lens } from './evidence.ts';
import { type Gauge, GAUGES } from './gauges.ts';
import { compareSums, type Side } from './readings.ts';
import { findSuspect, type Suspect } from './search.ts';
import { costsIn } from './tally.ts';

export interface Account extends Explanation {
  before: Side;
  after: Side;
  /** The one customer whose tasks the figures are about, if any. */
  customer: string | undefined;
  /** Where the change may sit in one customer but the others have yet to show it, their share of all tasks; else 0. */
  undecidedShare: number;
  hours: number;
  exemplars: Exemplar[];
  /** How a gauge moved in the same tasks. */
  evidenceOf(index: number, direction: Direction): Evidence;
}

/** The signal that tells an episode's story. */
export interface Lead {
  index: number;
  direction: Direction;
  from: number;
  customer: string | undefined;
}

/** What it takes for a factor to displace that of the gauge that fired. */
const MIN_RIVAL_SCORE = 3;

export function digestOf(buckets: readonly Bucket[]): Digest {
  return buckets.reduce((digest, bucket) => addDigest(digest, bucket.digest), emptyDigest());
}

/** A version is new only if it was not already running just before the change. */
function usualProfile(baseline: Baseline, earlier: readonly Bucket[]): Profile {
  const sums = costsIn(baseline.all);
  const slices = earlier.reduce((all, { digest }) => mergeSlices(all, digest.slices), new Map() as Slices);
  const tasks = earlier.reduce((sum, { digest }) => sum + digest.tasks, 0);
  if (tasks < 10) return { sums, slices: baseline.digest.slices };
  const usual = new Map([...baseline.digest.slices].filter(([, { dimension }]) => dimension !== 'version'));
  const versions = [...slices.values()].filter(({ dimension }) => dimension === 'version');
  return { sums, slices: addSlices(usual, versions, sums.tasks / tasks) };
}

/** In a few tasks any factor can move by chance, so each counts only as far as its gauges bear it out. */
function mainFactor(
  before: CostSums,
  after: CostSums,
  lead: Gauge,
  direction: Direction,
  evidenceOf: Account['evidenceOf'],
): FactorName | undefined {
  if (lead.scale === 'flag') return lead.factor;
  let best = { factor: lead.factor, weight: 0 };
  for (const { factor, usd } of splitChange(before, after)) {
    const scores = GAUGES.flatMap((gauge, index) =>
      gauge.factor === factor ? [evidenceOf(index, direction).score] : [],
    );
    // A tail is too few tasks to move any mean, so there the dollars decide.
    const least = lead.reach && factor !== 'completion' ? MIN_RIVAL_SCORE : 0;
    const score = scores.length > 0 ? Math.max(least, ...scores) : 2;
    const weight = (direction * usd * score ** 2) / (score ** 2 + 9);
    const mayLead = lead.factor === undefined || factor === lead.factor || score > MIN_RIVAL_SCORE;
    if (mayLead && weight > best.weight) best = { factor, weight };
  }
  return best.factor;
}

/** Without `mayNarrow`, no customer but the lead's own is named. */
export function accountFor(
  baseline: Baseline,
  buckets: readonly Bucket[],
  lead: Lead,
  mayNarrow = true,
): Account {
  const window = buckets.filter(({ start }) => start >= lead.from);
  const lens = new Lens(baseline, lead.index, lead.direction);
  const suspect: Suspect | undefined = findSuspect(lens, lens.sweep(window));
  const customer =
    suspect && (suspect.customer === lead.customer || (suspect.isAlone && mayNarrow))
      ? suspect.customer
      : undefined;
  const evidenceOf: Account['evidenceOf'] = (index, direction) => {
    const other = new Lens(baseline, index, direction);
    return other.weighOf(other.sweep(window), customer);
  };

  const digest = digestOf(window);
  const { before, after } = compareSums(baseline, digest, customer);
  const profile = { sums: costsIn(tallyOfAll(digest)), slices: digest.slices };
  const wild = window.flatMap((bucket) => bucket.wild ?? []);
  // A few absurd tasks have anomalies of their own. More than a few are the change itself.
  if (wild.reduce((tasks, { sums }) => tasks + sums.tasks, 0) >= Math.min(3, after.tasks)) {
    for (const { sums, slices } of wild) {
      addSums(after, sums);
      addSums(profile.sums, sums);
      addSlices(profile.slices, slices.values());
    }
  }
  const main = mainFactor(before, after, lens.gauge, lead.direction, evidenceOf);
  const explanation = explain(
    usualProfile(
      baseline,
      buckets.filter(({ start }) => start < lead.from),
    ),
    profile,
    { before, after, main },
  );
  if (suspect && customer !== undefined) {
    // A version that the other customers run unharmed explains less than the customer does.
    const place = suspect.isAlone ? Number(explanation.hasMechanism) : explanation.causes.length;
    explanation.causes.splice(place, 0, {
      dimension: 'customer',
      value: customer,
      share: Math.round(100 * suspect.share) / 100,
    });
  }

  const failures = main === 'completion' ? window.flatMap((bucket) => bucket.failure ?? []) : [];
  const own = baseline.digest.customers.get(suspect?.customer ?? '');
  const othersShare = 1 - per(own ? costsIn(own).tasks : 0, costsIn(baseline.all).tasks);
  return {
    ...explanation,
    before: { sums: before, digest: baseline.digest },
    after: { sums: after, digest },
    customer,
    undecidedShare: suspect !== undefined && customer === undefined ? othersShare : 0,
    hours: Math.max(MINUTE, (window.at(-1)?.end ?? 0) - (window[0]?.start ?? 0)) / HOUR,
    exemplars:
      failures.length > 0
        ? failures.slice(-MAX_EXEMPLARS)
        : dearestOf(window.flatMap((bucket) => bucket.dearest)),
    evidenceOf,
  };
}

// Attributes a shift to a customer or version, to factors and to causes.
import { HOUR, MINUTE } from '../../records/time.ts';
import { explain, type Explanation } from '../../rollup/explain.ts';
import { type FactorName, splitChange } from '../../rollup/factors.ts';
import { addProfile, emptyProfile, type Slices } from '../../rollup/profile.ts';
import { addSums } from '../../rollup/sums.ts';
import { describeFactor } from '../../rollup/wording.ts';
import type { Model } from '../model/baseline.ts';
import { type Bucket, since, tasksIn } from '../model/bucket.ts';
import { TUNING } from '../model/constants.ts';
import { isNamed } from '../model/customers.ts';
import { MODEL_ERRORS, PRICE, type Response, TOOL_ERRORS } from '../model/responses.ts';
import {
  contrastOf,
  type Direction,
  type Evidence,
  evidenceOf,
  type Group,
  Pool,
  scoreOf,
  sweep,
} from '../model/score.ts';
import { costsIn } from '../model/stats.ts';
import { compare, type Comparison } from './compare.ts';
import { canariesIn } from './scan.ts';
import type { Series, Shift } from './state.ts';

export interface Attribution extends Explanation, Comparison {
  window: Bucket[];
  hours: number;
  /** The one customer or version whose tasks the figures are about, if any. */
  group: Group | undefined;
  /** A customer that may account for it, where the others have yet to end enough tasks. */
  undecided: string | undefined;
  /** How another response moved in the same tasks. */
  evidenceOf(index: number, direction: Direction): Evidence;
}

interface Candidate {
  group: Group;
  /** Its part of the whole shift, and how far it lies above the rest, which is 0 while they have no task. */
  share: number;
  contrast: number;
  /** The rest are known not to have moved with it. */
  isAlone: boolean;
}

/** A score that shows a response to have moved, once another has fired. */
export const NOTABLE_SCORE = 3;
/** A release longer than this before a change is not named as its cause. */
const MAX_RELEASE_LAG = 30 * MINUTE;

const PER_CALL: readonly FactorName[] = ['input', 'output', 'cache', 'price'];

/** The customer or version that best accounts for a shift by itself. */
function findCandidate(model: Model, series: Series, window: Bucket[], shift: Shift): Candidate | undefined {
  if (shift.group?.isNew) return { group: shift.group, share: 1, contrast: Infinity, isAlone: true };
  const test = { index: shift.index, direction: shift.direction };
  const [top] = [...sweep(model, window, test).strata.values()]
    .filter(({ customer, count, tasks }) => isNamed(customer) && count >= TUNING.customerTasks && tasks >= 2)
    .map((stratum) => ({
      value: stratum.customer,
      score: scoreOf(model, test, new Pool().add(stratum)).score,
    }))
    .sort((a, b) => b.score - a.score);
  const groups = canariesIn(series, series.buckets);
  if (top) groups.push({ dimension: 'customer', value: top.value, isNew: false });
  const candidates = groups.flatMap((group): Candidate[] => {
    const own = evidenceOf(model, window, { ...test, group });
    // A version is held against those that have run beside it, however short the window is.
    const from = group.dimension === 'version' ? series.versions.get(group.value)?.from : undefined;
    const others = { ...test, group, isRest: true };
    const rest = evidenceOf(model, window, others);
    const beside =
      from === undefined
        ? rest
        : evidenceOf(model, since(series.buckets, Math.min(from, shift.from)), others);
    const contrast = contrastOf(model, shift.index, own, rest);
    // A fault that spreads slowly has a run in some customer first, and shows in the others over a longer time.
    const longer =
      from === undefined ? evidenceOf(model, since(series.buckets, shift.from - HOUR), others) : rest;
    const hasRestMoved =
      rest.score > (rest.shift > own.shift / 2 ? 2 : NOTABLE_SCORE) || longer.score > NOTABLE_SCORE;
    if (own.score < NOTABLE_SCORE || hasRestMoved || (from !== undefined && beside.tasks === 0)) return [];
    const share = 1 / (1 + Math.max(0, rest.shift * rest.tasks) / (own.shift * own.tasks));
    const hasTasks = group.dimension === 'version' || own.tasks >= 3;
    return [{ group, share, contrast, isAlone: hasTasks && rest.shift < own.shift / 3 && contrast > 2.5 }];
  });
  // Where one customer has all of a canary's tasks so far, the version is the likelier cause.
  const weightOf = ({ group, contrast }: Candidate): number =>
    contrast * (group.dimension === 'version' ? 1.1 : 1);
  return candidates.sort((a, b) => weightOf(b) - weightOf(a))[0];
}

/** A cause comes shortly before its effect. So only such versions are left for `explain` to name. */
function withTimelyVersions(model: Model, series: Series, shift: Shift, slices: Slices): Slices {
  const isTimely = (version: string): boolean => {
    const from = series.versions.get(version)?.from ?? -Infinity;
    const between = (start: number, end: number): Evidence =>
      evidenceOf(
        model,
        series.buckets.filter((bucket) => bucket.start >= start && bucket.start < end),
        shift,
      );
    if (from > shift.from)
      return from <= (shift.sent?.at ?? Infinity) && between(shift.from, from).score < NOTABLE_SCORE;
    const harmless = between(from, shift.from);
    const hasShownNothing =
      harmless.tasks >= TUNING.customerTasks && harmless.shift + 2 * harmless.error < shift.size / 2;
    // On a quiet agent, a few tasks are as near as an onset can be placed.
    const isRecent =
      from >= shift.from - MAX_RELEASE_LAG ||
      (from >= (series.buckets[0]?.start ?? 0) &&
        tasksIn(since(series.buckets, from)) - tasksIn(since(series.buckets, shift.from)) <= 3);
    return isRecent && !hasShownNothing;
  };
  return new Map(
    [...slices].filter(([, { dimension, value }]) => dimension !== 'version' || isTimely(value)),
  );
}

/** In a few tasks any factor can move by chance, so its dollars are weighted by the score of its responses. */
function mainFactor(
  model: Model,
  { before, after }: Comparison,
  shift: Shift,
  scoreOf: (index: number) => number,
): FactorName | undefined {
  const lead = model.responses[shift.index] as Response;
  let best = { factor: lead.factor, weight: 0 };
  for (const { factor, usd } of splitChange(before.sums, after.sums)) {
    const scores = model.responses.flatMap((response, index) =>
      response.factor === factor ? [scoreOf(index)] : [],
    );
    // A tail is too few tasks to move any mean, so there the dollars decide.
    const least = lead.scale === 'tail' && factor !== 'completion' ? NOTABLE_SCORE : 0;
    const score = scores.length > 0 ? Math.max(least, ...scores) : 2;
    const weight = (shift.direction * usd * score ** 2) / (score ** 2 + NOTABLE_SCORE ** 2);
    const mayLead = lead.factor === undefined || factor === lead.factor || score > NOTABLE_SCORE;
    if (mayLead && weight > best.weight) best = { factor, weight };
  }
  return best.factor;
}

function dropModels(explanation: Explanation, isModelLeading: boolean): void {
  const [first] = explanation.factors;
  explanation.causes = explanation.causes.filter(({ dimension }) => dimension !== 'model');
  if (isModelLeading && first)
    Object.assign(explanation, { hasMechanism: false, driver: describeFactor(first) });
}

/** With `isSecond`, the shift is a fault that has joined another, and its own factor leads. */
export function attribute(model: Model, series: Series, shift: Shift, isSecond = false): Attribution {
  const { baseline } = model;
  const window = since(series.buckets, shift.from);
  const candidate = findCandidate(model, series, window, shift);
  const group =
    candidate &&
    (candidate.isAlone || (candidate.contrast > 0 && candidate.group.value === shift.group?.value))
      ? candidate.group
      : undefined;
  const evidence: Attribution['evidenceOf'] = (index, direction) =>
    evidenceOf(model, window, { index, direction, group });
  const comparison = compare(model, window, group);
  const { before, after } = comparison;
  const all = group ? compare(model, window).after : after;
  const profile = {
    sums: { ...all.sums },
    slices: withTimelyVersions(model, series, shift, all.summary.slices),
  };
  const outliers = window.reduce(
    (sum, bucket) => (bucket.outliers ? addProfile(sum, bucket.outliers) : sum),
    emptyProfile(),
  );
  // A few absurd tasks have anomalies of their own. More than a few are the change itself.
  if (outliers.sums.tasks >= Math.min(3, after.sums.tasks)) {
    addSums(after.sums, outliers.sums);
    addProfile(profile, outliers);
  }
  const { scale, factor } = model.responses[shift.index] as Response;
  const main =
    scale === 'flag' || (isSecond && factor)
      ? factor
      : mainFactor(model, comparison, shift, (index) => evidence(index, shift.direction).score);
  const usual = new Map([...baseline.summary.slices].filter(([, { dimension }]) => dimension !== 'version'));
  const explanation = explain({ sums: costsIn(baseline.all), slices: usual }, profile, {
    before: before.sums,
    after: after.sums,
    main,
  });
  // Among many models the mix always moves a little. And the slices do not say which model one group paid more for.
  const hasModelMoved = [evidence(PRICE, shift.direction), evidence(MODEL_ERRORS, 1)].some(
    ({ score }) => score > NOTABLE_SCORE,
  );
  const isModelLeading = explanation.hasMechanism && explanation.causes[0]?.dimension === 'model';
  if (main === 'price' ? group && !explanation.hasNewModelMix : !hasModelMoved && !isModelLeading)
    dropModels(explanation, isModelLeading);
  // In a few tasks the mix of tools moves by chance, and it does not explain the size or price of a call.
  if (
    !explanation.hasMechanism &&
    main &&
    PER_CALL.includes(main) &&
    evidence(TOOL_ERRORS, 1).score <= NOTABLE_SCORE
  )
    explanation.causes = explanation.causes.filter(({ dimension }) => dimension !== 'tool');
  // A fault in a tool or a model shows first in some customer, which is a cause only once the rest are seen not to have it.
  const isFirstOnly = group?.dimension === 'customer' && explanation.hasMechanism && !candidate?.isAlone;
  if (candidate && group && !isFirstOnly) {
    const { dimension, value } = group;
    const causes = explanation.causes.filter((cause) => cause.dimension !== dimension);
    const place = candidate.isAlone ? Number(explanation.hasMechanism) : causes.length;
    explanation.causes = causes.toSpliced(place, 0, {
      dimension,
      value,
      share: Math.round(100 * candidate.share) / 100,
    });
    const phrase = ` in version ${value}`;
    if (dimension === 'version' && explanation.driver && !explanation.driver.endsWith(phrase))
      explanation.driver += phrase;
  }
  return {
    ...explanation,
    ...comparison,
    window,
    hours: Math.max(MINUTE, series.clock - (window[0]?.start ?? series.clock)) / HOUR,
    group,
    undecided: candidate && !group ? candidate.group.value : undefined,
    evidenceOf: evidence,
  };
}

// The one correction for the number of tests, from the false alarms that a user accepts.
import { DAY } from '../../records/time.ts';
import type { Model } from '../model/baseline.ts';
import type { Bucket } from '../model/bucket.ts';
import { TUNING } from '../model/constants.ts';
import type { Noise } from '../model/noise.ts';
import { COST, OUTPUT, OWN, type Response } from '../model/responses.ts';
import type { Series } from './state.ts';

/** Bonferroni's correction, with the normal tail in closed form. */
export function thresholdFor(falseAlarmsPerWeek: number): number {
  const { at, power } = TUNING.calibration;
  const surprise = Math.log(TUNING.testsPerWeek / (at * (falseAlarmsPerWeek / at) ** power));
  return Math.sqrt(2 * surprise - Math.log(4 * Math.PI * surprise));
}

/** What a response's share of the false alarms adds to the square of the threshold. A user's own metric has an even share. */
export function weightOf({ responses, noises }: Model, index: number): number {
  const { scale, size } = responses[index] as Response;
  const { weights } = TUNING;
  if (scale === 'tail' || scale === 'flag') return weights[scale];
  if (size === 'whole') return index === COST ? weights.cost : weights.length;
  const { variance, between, designEffect } = noises[index] as Noise;
  const isSteady = between < TUNING.steady.between ** 2 && designEffect * variance < TUNING.steady.sd ** 2;
  if (index === OWN) return 0;
  return !isSteady ? weights.noisy : index === OUTPUT ? weights.steadyOutput : weights.steady;
}

/** Gives the square of the threshold for the window that begins with a bucket. */
export function criticalValues(
  { baseline, responses }: Model,
  { changeMarker }: Series,
  index: number,
  threshold: number,
): (first: Bucket) => number {
  const { scale, size, factor } = responses[index] as Response;
  const isTokens = factor === 'input' || factor === 'output';
  const warmUp = scale === 'tail' ? TUNING.warmUpPenalty.tail : isTokens ? TUNING.warmUpPenalty.tokens : 0;
  const usual = threshold ** 2 * (1 + warmUp * 2 ** ((baseline.from - baseline.to) / DAY));
  const share = scale === 'log' && size !== 'whole' ? TUNING.changeMarkerShare : 1;
  return ({ start }) => (start === changeMarker?.at ? share * usual : usual);
}

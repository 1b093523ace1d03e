import { z } from 'zod';
import { tiersOf } from '../common.ts';
import { positive, spreadFields } from '../rule-fields.ts';
import type { Detector, Traits } from './detector.ts';
import { medianOf, sorted, spreadFloor, widening } from './statistics.ts';
import { bandAround, holdAgainst, rankTiers } from './tiers.ts';

/** The MAD of normal data, in standard deviations. */
const NORMAL_MAD = 0.6745;
/** Added before the logarithm, in units of the spread's floor, so that zero has one. */
const LOG_OFFSET = 4;
/** Keeps a band finite however wide its history is. */
const MAX_LOG = 200;

export const madSettings = z.strictObject({
  ...spreadFields,
  deviations: positive.default(5),
  tiers: tiersOf({ deviations: positive }),
  scaled: z.boolean().default(true).describe('A deviation is MAD / 0.6745, like a σ. Off, it is one MAD.'),
  log: z.boolean().optional().describe('Whether to work on logarithms. On unless the metric is a share.'),
});

/** Distance from the median, in median absolute deviations. Up to half of the history can be wild. */
export function createMad(rule: z.output<typeof madSettings>, traits: Traits): Detector {
  const tiers = rankTiers(rule, [rule, ...rule.tiers]);
  const onLogs = rule.log ?? !traits.bounded;
  return {
    tiers,
    robust: true,
    assess(observation, past) {
      const ascending = sorted(past.values);
      const median = medianOf(ascending);
      const floor = spreadFloor(median, observation.samples, rule, traits);
      const offset = LOG_OFFSET * floor;
      const distance = (value: number): number =>
        onLogs ? Math.log((value + offset) / (median + offset)) : value - median;
      const valueAt = (away: number): number =>
        onLogs ? (median + offset) * Math.exp(Math.min(away, MAX_LOG)) - offset : median + away;
      const mad = medianOf(ascending.map((value) => Math.abs(distance(value))).sort());
      const deviation = (rule.scaled ? mad / NORMAL_MAD : mad) * widening(observation, past, rule);
      const spread = Math.max(deviation, distance(median + floor));
      const bands = tiers.map(({ deviations }) =>
        bandAround(
          median,
          [valueAt(-deviations * spread), valueAt(deviations * spread)],
          rule.min_change,
          traits,
        ),
      );
      return {
        observed: observation.value,
        expected: median,
        score: distance(observation.value) / spread,
        baseline: { median, mad: valueAt(mad) - median },
        ...holdAgainst(observation.value, bands),
      };
    },
  };
}

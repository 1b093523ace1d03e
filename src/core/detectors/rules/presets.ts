// The learned types, and the built-in set as presets of them.
import { z } from 'zod';
import type { Scope } from '../../records/dimensions.ts';
import { action, mode, severity } from '../../records/events.ts';
import { MINUTE } from '../../records/time.ts';
import { duration, enabled, labels } from '../../schema/fields.ts';
import { where } from '../../schema/where.ts';
import type { MetricName } from '../measures/catalogue.ts';
import { direction } from '../types/common-fields.ts';
import { positive, ruleFields, valueFields } from '../types/rule-fields.ts';

/** The entry `default`. All learned detectors share it, but for `enabled`, `where` and `labels`. */
export const setSettings = z.strictObject({
  enabled,
  where: where.describe('The tasks that the built-in set watches.'),
  labels,
  false_alarms_per_week: z
    .number()
    .min(0.0001)
    .max(100)
    .default(0.1)
    .describe(
      'The false alarms that you accept for an agent in a week. It sets the threshold of every shift.',
    ),
  min_tasks: z
    .int()
    .min(10)
    .max(10_000)
    .default(40)
    .describe('How many ended tasks an agent needs before it is judged in full.'),
  min_history: duration.prefault('1h').describe('The time that those tasks must cover.'),
  accept_after: duration
    .refine((milliseconds) => milliseconds >= 10 * MINUTE, 'expected at least 10m')
    .prefault('24h')
    .describe('How long a change lasts before it becomes the baseline.'),
  warning_usd_per_hour: z
    .number()
    .min(0)
    .default(0.01)
    .describe('A rise in cost that loses less than this is only `info`.'),
  critical_usd_per_hour: z
    .number()
    .min(0)
    .default(10)
    .describe('Cost that doubles and loses this much is `critical`. A loss of ten times as much always is.'),
  max_customers: z
    .int()
    .min(1)
    .max(1000)
    .default(100)
    .describe('How many customers of one agent have a level of their own. The rest share one.'),
});

const common = z.strictObject({
  enabled,
  where,
  labels,
  severity: severity.optional().describe('Replaces the severity that size, speed and dollars would give.'),
  action: action.default('none'),
  mode: mode.default('shadow'),
  cooldown: duration.prefault('0s').describe('How long a repeat waits.'),
});

const minChange = positive.describe(
  'The smallest change that counts, as a part of the usual value or in points of a share.',
);
const shiftFields = {
  threshold: z
    .number()
    .min(2)
    .optional()
    .describe('The score at which it fires, in place of the one that `false_alarms_per_week` gives.'),
  direction: direction.optional(),
  min_change: minChange.optional(),
  for: duration.prefault('0s').describe('How long the score must stay past the threshold.'),
};

const factorOf = (usual: number, than: string): z.ZodDefault<z.ZodNumber> =>
  z.number().min(1).default(usual).describe(`How many times ${than} it must reach.`);
const surgeFactor = factorOf(9, 'the usual rate at that time of day');
const runawayFactor = (usual: number): z.ZodDefault<z.ZodNumber> =>
  factorOf(usual, 'the largest earlier task');

const own = common.extend({ severity: severity.default('warning') });
const { metric, by, missing, classes } = ruleFields;
const series = {
  by,
  missing,
  classes,
  max_series: z
    .int()
    .min(2)
    .max(10_000)
    .default(100)
    .describe('The most series for each agent and environment.'),
};

export const LEARNED_TYPES = {
  shift: own.extend({ metric, ...series, heavy: valueFields.heavy, ...shiftFields }),
  surge: own.extend({
    metric: z
      .enum(['spend', 'tokens', 'model_calls'])
      .default('spend')
      .describe('What is summed for each hour.'),
    ...series,
    factor: surgeFactor,
  }),
  runaway: own.extend({
    metric,
    heavy: valueFields.heavy,
    floor: positive.describe('No task below this is a runaway, whatever its history.'),
    factor: runawayFactor(4),
  }),
};

export type SetSettings = z.output<typeof setSettings>;
export type CommonSettings = z.output<typeof common>;
export type FactorSettings = CommonSettings & { factor: number };
export type SurgeSettings = FactorSettings & Pick<z.output<typeof LEARNED_TYPES.surge>, 'metric'>;
export type ShiftSettings = CommonSettings &
  z.output<z.ZodObject<typeof shiftFields>> & { metric: MetricName };

export type PresetSettings =
  | (ShiftSettings & { type: 'shift' })
  | (SurgeSettings & { type: 'surge' })
  | (FactorSettings & { type: 'runaway' })
  | (FactorSettings & { type: 'silence' });

function shift(name: MetricName, least: number, both?: 'both'): z.ZodType<PresetSettings> {
  const fields = {
    ...shiftFields,
    min_change: minChange.default(least),
    ...(both && { direction: direction.default(both) }),
  };
  return common.extend(fields).transform((settings) => ({ ...settings, type: 'shift', metric: name }));
}

const withFactor = (
  type: 'runaway' | 'silence',
  factor: z.ZodDefault<z.ZodNumber>,
): z.ZodType<PresetSettings> => common.extend({ factor }).transform((settings) => ({ ...settings, type }));

/** The shifts come first, in the order of `RESPONSES`. What the runaways measure is in `runaway/measures.ts`. */
export const PRESETS: Record<string, z.ZodType<PresetSettings>> = {
  'shift/cost': shift('cost_per_completed_task', 0.25, 'both'),
  'shift/calls': shift('calls_per_completed_task', 0.25, 'both'),
  'shift/input': shift('input_tokens_per_call', 0.2, 'both'),
  'shift/output': shift('output_tokens_per_call', 0.25, 'both'),
  'shift/cache': shift('cache_share', 0.15, 'both'),
  'shift/price': shift('price_per_mtok', 0.15, 'both'),
  'shift/fan_out': shift('descendants', 0.3),
  'percentile/task_cost': shift('task_cost_p95', 0.07),
  'rate/completion': shift('completion_rate', 0.1),
  'rate/outage': shift('completion_rate', 0.1),
  'rate/tool_errors': shift('tool_error_rate', 0.05),
  'rate/model_errors': shift('model_error_rate', 0.05),
  'rate/unpriced': shift('unpriced_share', 0.2),
  'surge/spend': common
    .extend({ factor: surgeFactor })
    .transform((settings) => ({ ...settings, type: 'surge', metric: 'spend' })),
  'rate/silence': withFactor('silence', factorOf(2, 'the longest earlier pause')),
  'runaway/loop': withFactor('runaway', runawayFactor(3)),
  'runaway/fan_out': withFactor('runaway', runawayFactor(3)),
  'runaway/velocity': withFactor('runaway', runawayFactor(4)),
  'runaway/cost': withFactor('runaway', runawayFactor(4)),
  'runaway/duration': withFactor('runaway', runawayFactor(4)),
  'outlier/price': withFactor('runaway', factorOf(50, 'the highest earlier price of a token')),
};

/** A learned detector that is on. */
export interface LearnedDetector<Settings extends CommonSettings = CommonSettings> {
  id: string;
  settings: Settings;
  isPreset: boolean;
  watches(scope: Scope): boolean;
}

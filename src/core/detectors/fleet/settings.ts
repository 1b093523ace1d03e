import { z } from 'zod';
import { checkDimensions, duration, enabled, labels, type Problem } from '../../fields.ts';
import { action, mode, severity } from '../../records/events.ts';
import { MINUTE } from '../../records/time.ts';
import { where, type Where } from '../../where.ts';

/** The entry `default`, which holds what the whole built-in set shares. */
export const fleetSettings = z.strictObject({
  enabled,
  where: where.describe('The tasks that the built-in set watches.'),
  labels,
  min_tasks: z
    .int()
    .min(10)
    .max(10_000)
    .default(40)
    .describe('The history that an agent needs before it is judged.'),
  min_history: duration.prefault('1h').describe('The time that this history must cover.'),
  accept_after: duration
    .refine((milliseconds) => milliseconds >= 10 * MINUTE, 'expected at least 10m')
    .prefault('24h')
    .describe('How long a change lasts before it becomes the baseline.'),
  warning_usd_per_hour: z
    .number()
    .min(0)
    .default(0.01)
    .describe('A rise in cost that loses less is only logged.'),
  critical_usd_per_hour: z
    .number()
    .min(0)
    .default(10)
    .describe('Cost that doubles and loses this much pages. Ten times as much always does.'),
  max_customers: z
    .int()
    .min(1)
    .max(1000)
    .default(100)
    .describe('Customers of one agent that have a level of their own.'),
});

const member = z.strictObject({
  enabled,
  where,
  labels,
  severity: severity.optional().describe('Replaces the severity that size, speed and dollars would give.'),
  action: action.default('none'),
  mode: mode.default('shadow'),
  cooldown: duration.prefault('0s'),
});

function shiftMember(minChange: number, threshold = 5): z.ZodType<ShiftSettings> {
  return member.extend({
    threshold: z
      .number()
      .min(2)
      .default(threshold)
      .describe('The score at which it fires, in standard errors.'),
    min_change: z
      .number()
      .positive()
      .default(minChange)
      .describe('The smallest change that counts: a part of the usual value, or points of a share.'),
    for: duration.prefault('0s').describe('How long the score must stay past the threshold.'),
  });
}

function limitMember(factor: number, description: string): z.ZodType<LimitSettings> {
  return member.extend({ factor: z.number().min(1).default(factor).describe(description) });
}

const PAST_LARGEST = 'How many times the largest earlier task it must reach.';

export const FLEET_MEMBERS = {
  'mad/cost': shiftMember(0.25),
  'mad/calls': shiftMember(0.25),
  'mad/input': shiftMember(0.2),
  'mad/output': shiftMember(0.25),
  'mad/cache': shiftMember(0.15),
  'mad/price': shiftMember(0.15),
  'mad/fan_out': shiftMember(0.3),
  'percentile/task_cost': shiftMember(0.07, 6),
  'rate/completion': shiftMember(0.1),
  'rate/outage': shiftMember(0.1),
  'rate/tool_errors': shiftMember(0.05),
  'rate/model_errors': shiftMember(0.05),
  'rate/unpriced': shiftMember(0.2),
  'rate/silence': limitMember(2, 'How many times the longest earlier pause it must last.'),
  'runaway/loop': limitMember(3, PAST_LARGEST),
  'runaway/fan_out': limitMember(3, PAST_LARGEST),
  'runaway/velocity': limitMember(4, PAST_LARGEST),
  'runaway/cost': limitMember(4, PAST_LARGEST),
  'runaway/duration': limitMember(4, PAST_LARGEST),
  'outlier/price': limitMember(50, 'How many times the highest earlier price of a token it must reach.'),
};

export type FleetSettings = z.output<typeof fleetSettings>;
export type MemberSettings = z.output<typeof member>;
export type ShiftSettings = MemberSettings & { threshold: number; min_change: number; for: number };
export type LimitSettings = MemberSettings & { factor: number };
export type MemberId = keyof typeof FLEET_MEMBERS;
export type FleetMembers = { [Id in MemberId]: z.output<(typeof FLEET_MEMBERS)[Id]> };

export function checkFleet(
  detectors: { default: FleetSettings; builtIn: FleetMembers },
  dimensions: readonly string[],
): Problem[] {
  const check = (id: string, conditions: Where, known: readonly string[]): Problem[] =>
    checkDimensions(Object.keys(conditions), known, ['detectors', id, 'where']);
  const ofTasks = dimensions.filter((name) => !['model', 'provider', 'tool', 'subagent'].includes(name));
  return [
    ...check('default', detectors.default.where, ofTasks),
    ...Object.entries(detectors.builtIn).flatMap(([id, settings]) =>
      check(id, settings.where, ['agent', 'service', 'environment']),
    ),
  ];
}

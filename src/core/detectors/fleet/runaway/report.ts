import type { Firing } from '../../../records/signals.ts';
import { formatUsd } from '../../../records/money.ts';
import { floorTo, SECOND } from '../../../records/time.ts';
import { costPerCompleted, splitChange } from '../../../rollup/factors.ts';
import type { CostSums } from '../../../rollup/sums.ts';
import { type Member, nameOf } from '../member.ts';
import type { FleetSettings, LimitSettings } from '../settings.ts';
import { COST, type Glimpse, type Measure, PRICE } from './measures.ts';

/** A measure that a task has taken past its limit. */
export interface Breach {
  member: Member<LimitSettings>;
  measure: Measure;
  index: number;
  limit: number;
  typical: number;
  /** The earlier tasks. */
  usual: CostSums;
}

/** A long task that ran little but one tool names it, whichever limit it passed first. */
const [LOOP_CALLS, LOOP_SHARE] = [30, 0.9];

function summaryOf(
  { values, parts, scope, exemplar, isRunning }: Glimpse,
  { measure, index, typical, limit }: Breach,
): string {
  const part = parts.find(({ dimension }) => dimension === measure.part)?.value ?? `one ${measure.part}`;
  const owner = `${nameOf(scope)}${scope.customer === undefined ? '' : ` for ${scope.customer}`}`;
  const deed = `Task ${exemplar.task_id} on ${owner} ${isRunning ? 'is still running and has' : 'has'} ${measure.phrase(values[index] ?? 0, part)}`;
  const cost = formatUsd(exemplar.cost_usd);
  const usual = typical ? `${measure.format(typical)} is typical` : `the limit is ${measure.format(limit)}`;
  if (index === PRICE) return `${deed}, where ${usual}. It is booked at ${cost}: check the price.`;
  return index === COST
    ? `${deed}, where ${usual}.`
    : `${deed}, where ${usual}. It has cost ${cost}${isRunning ? ' so far' : ''}.`;
}

export function runawaySignal(task: Glimpse, breach: Breach, fleet: FleetSettings, now: number): Firing {
  const { member, measure, index, limit, typical, usual } = breach;
  const observed = task.values[index] ?? 0;
  const excessUsd = task.exemplar.cost_usd - costPerCompleted(usual);
  const hasLooped = task.sums.calls >= LOOP_CALLS;
  // A loop's prompts grow too, but only because it goes on.
  const main = index === PRICE ? 'price' : hasLooped ? 'calls' : undefined;
  const isDear = task.isRunning && excessUsd > fleet.critical_usd_per_hour;
  return member.fire({
    series: task.key,
    about: 'task',
    scope: task.scope,
    onset: floorTo(task.start, SECOND),
    oneOff: !task.isRunning,
    symptom: true,
    severity: isDear ? 'critical' : 'warning',
    reading: {
      detector: member.id,
      metric: measure.metric,
      direction: 'spike',
      observed,
      expected: typical,
      score: Math.round((10 * observed) / limit) / 10,
      samples: Math.round(usual.tasks),
      window_s: Math.max(0, Math.round((now - task.start) / SECOND)),
    },
    summary: summaryOf(task, breach),
    rank: 10,
    factors: splitChange(usual, task.sums).sort(
      (a, b) => Number(b.factor === main) - Number(a.factor === main),
    ),
    causes: task.parts
      .filter(({ dimension, share }) =>
        measure.part ? dimension === measure.part : dimension === 'tool' && share >= LOOP_SHARE && hasLooped,
      )
      .map((part) => ({ ...part, share: Math.round(100 * Math.min(1, part.share)) / 100 })),
    excessUsd,
    exemplars: [task.exemplar],
  });
}

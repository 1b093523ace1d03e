// How much a shift matters.
import { levelOf, type Severity } from '../../records/events.ts';
import { toUsd } from '../../records/money.ts';
import { costPerCompleted, factorValue } from '../../rollup/factors.ts';
import { per, totalCostOf } from '../../rollup/sums.ts';
import type { Model } from '../model/baseline.ts';
import { CACHE, COST, OUTAGE, OUTPUT_PREMIUM, PRICE, type Response, TAIL } from '../model/responses.ts';
import type { SetSettings } from '../rules/presets.ts';
import { metricOf } from './compare.ts';
import { type Attribution, NOTABLE_SCORE } from './explain.ts';
import type { Shift } from './state.ts';

/** A factor that adds less than this part to the cost of a task is only logged. */
export const MATERIAL = 0.1;

/** The price has fallen by a quarter, and neither another model nor the cache accounts for it. */
export function looksMispriced({ index, direction }: Shift, attribution: Attribution): boolean {
  // One customer's mix of models does not show in that of all.
  if (index !== PRICE || direction > 0 || attribution.group || attribution.hasNewModelMix) return false;
  const hasFallen =
    factorValue('price', attribution.after.sums) <= 0.75 * factorValue('price', attribution.before.sums);
  return (
    hasFallen && ([1, -1] as const).every((way) => attribution.evidenceOf(CACHE, way).score <= NOTABLE_SCORE)
  );
}

export function isCheaper({ before: { sums: usual }, after: { sums } }: Attribution): boolean {
  return per(totalCostOf(sums), sums.tasks) < 0.8 * per(totalCostOf(usual), usual.tasks);
}

/** The part that a rise in one response adds to the usual cost of a task. */
function effectOf(model: Model, { index, size }: Shift, attribution: Attribution): number {
  const { before, after } = attribution;
  const { freshCost, cacheReadCost, outputCost, otherCost, inputTokens, outputTokens } = before.sums;
  const cost = totalCostOf(before.sums);
  if (index === TAIL) return per(totalCostOf(after.sums), cost) - 1;
  // A sender's own figure for a call may not be split between input and output.
  const output =
    outputCost > 0 ? outputCost / cost : per(outputTokens, outputTokens + inputTokens / OUTPUT_PREMIUM);
  const input = cost > 0 ? (freshCost + cacheReadCost) / cost : 1 - output;
  const seen =
    index === CACHE ? 0 : per(metricOf(model, index, after) ?? 0, metricOf(model, index, before) ?? 0);
  // The shift is of winsorised values, so it understates a large change.
  const growth = Math.max(Math.exp(size), seen) - 1;
  const shares = {
    output,
    input,
    cache: input,
    price: 1 - per(otherCost, cost),
    calls: 1,
    tools: 1,
    completion: 1,
  };
  return growth * shares[model.responses[index]?.factor ?? 'calls'];
}

export const higherOf = (a: Severity, b: Severity): Severity => (levelOf(a) > levelOf(b) ? a : b);

/** For a rise that loses `usdPerHour`. */
export function severityOfLoss(usdPerHour: number, hasDoubled: boolean, settings: SetSettings): Severity {
  return usdPerHour > settings.critical_usd_per_hour * (hasDoubled ? 1 : 10) ? 'critical' : 'warning';
}

export function severityOf(
  model: Model,
  shift: Shift,
  attribution: Attribution,
  settings: SetSettings,
): Severity {
  const { before, after, hours } = attribution;
  const { factor, isFault, scale } = model.responses[shift.index] as Response;
  if (shift.direction < 0) return looksMispriced(shift, attribution) ? 'warning' : 'info';
  if (factor === 'completion') {
    const hasHalved = factorValue(factor, after.sums) <= factorValue(factor, before.sums) / 2;
    const isOutage =
      shift.index === OUTAGE || (isCheaper(attribution) && attribution.evidenceOf(COST, -1).score > 2);
    if (hasHalved || isOutage) return 'critical';
  }
  if (!isFault) {
    const [effect, cost] = [effectOf(model, shift, attribution), attribution.evidenceOf(COST, 1)];
    const isOffset = scale === 'log' && cost.shift + 3 * cost.error < MATERIAL / 2;
    const usualPerHour = toUsd(totalCostOf(before.sums)) / hours;
    // Where nothing has a price, size alone decides.
    const isNegligible = usualPerHour > 0 && effect * usualPerHour < settings.warning_usd_per_hour;
    if (effect < MATERIAL || isOffset || isNegligible) return 'info';
  }
  const hasDoubled = costPerCompleted(after.sums) >= 2 * costPerCompleted(before.sums);
  // A burst of a few seconds is not an hourly rate.
  return severityOfLoss(attribution.excessUsd / Math.max(hours, 1 / 12), hasDoubled, settings);
}

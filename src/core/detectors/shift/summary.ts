// The sentence that an event leads with.
import type { Scope } from '../../records/dimensions.ts';
import { formatUsd, toUsd } from '../../records/money.ts';
import { costPerCompleted, factorValue } from '../../rollup/factors.ts';
import { per, totalCostOf } from '../../rollup/sums.ts';
import { describeFactor, formatShare } from '../../rollup/wording.ts';
import { capitalised, drivenBy, formatValue, nameOf } from '../explain/wording.ts';
import { METRICS } from '../measures/catalogue.ts';
import type { Model } from '../model/baseline.ts';
import { COST, OWN, type Response, TAIL } from '../model/responses.ts';
import { metricOf } from './compare.ts';
import type { Attribution } from './explain.ts';
import { isCheaper, looksMispriced, MATERIAL } from './severity.ts';
import type { Shift } from './state.ts';

function describe(model: Model, shift: Shift, attribution: Attribution, name: string): string {
  const { before, after, driver, hasMechanism, factors } = attribution;
  const { metric, factor } = model.responses[shift.index] as Response;
  const change = (index: number, from: number, to: number): string => {
    const subject = METRICS[(model.responses[index] as Response).metric];
    const [usual, now] = [formatValue({ metric: subject }, from), formatValue({ metric: subject }, to)];
    return `${capitalised(subject.title)} on ${name} ${to < from ? 'fell' : 'rose'} from ${usual} to ${now}`;
  };
  const [from, to] = [metricOf(model, shift.index, before) ?? 0, metricOf(model, shift.index, after) ?? 0];
  const own = change(shift.index, from, to);
  const mechanism = hasMechanism ? drivenBy(driver) : '';

  if (factor === 'completion') {
    const spent = toUsd(totalCostOf(after.sums));
    const usual = toUsd(per(totalCostOf(before.sums), before.sums.tasks));
    const outage = ` Tasks cost ${formatUsd(per(spent, after.sums.tasks))} instead of ${formatUsd(usual)}: this looks like a silent outage.`;
    const none = `No task on ${name} completed: ${after.sums.tasks} ended and spent ${formatUsd(spent)}, where ${formatShare(factorValue(factor, before.sums))} usually complete`;
    return `${after.sums.completed > 0 ? own : none}${mechanism}.${isCheaper(attribution) ? outage : ''}`;
  }
  if (metric === 'unpriced_share')
    return `${own}${mechanism}. Their cost is missing from the totals until the model has a price.`;
  if (looksMispriced(shift, attribution)) return `${own}, with no change of model or cache: check the price.`;
  const [usualCost, cost] = [costPerCompleted(before.sums), costPerCompleted(after.sums)];
  if (shift.index === TAIL && cost < 1.5 * usualCost && per(to, from) > per(cost, usualCost))
    return `${own}${drivenBy(driver)}.`;
  const hasCostFollowed =
    usualCost > 0 && cost > 0 && shift.direction * Math.log(cost / usualCost) > MATERIAL;
  // In a few tasks, cost can follow by chance while the factor that would drive it has moved the other way.
  const hasDriver = hasMechanism || shift.direction * (factors[0]?.usd ?? 0) > 0;
  return hasCostFollowed && hasDriver && shift.index !== OWN
    ? `${change(COST, usualCost, cost)}${drivenBy(driver)}.`
    : `${own}${mechanism}.`;
}

/** `earlier` is the response that led before this fault joined it. */
export function summaryOf(
  model: Model,
  shift: Shift,
  attribution: Attribution,
  scope: Scope,
  earlier?: Response,
): string {
  const { group, factors } = attribution;
  const name = nameOf(group?.dimension === 'customer' ? { ...scope, customer: group.value } : scope);
  const isOfFirst = model.responses[shift.index]?.factor === earlier?.factor;
  const first = factors
    .slice(1)
    .find(({ factor, usd }) => !isOfFirst && factor === earlier?.factor && usd > 0);
  return [
    describe(model, shift, attribution, name),
    group?.isNew && 'This customer is new, so it is held against the others.',
    first && `It comes on top of ${describeFactor(first)}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

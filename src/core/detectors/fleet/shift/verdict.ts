// How much a change matters, and how to say it.
import type { Severity } from '../../../records/events.ts';
import { formatUsd, toUsd } from '../../../records/money.ts';
import { costPerCompleted, factorValue } from '../../../rollup/factors.ts';
import { per, totalCostOf } from '../../../rollup/sums.ts';
import { formatCount, formatShare } from '../../../rollup/wording.ts';
import type { FleetSettings } from '../settings.ts';
import type { Account } from './account.ts';
import type { Direction } from './evidence.ts';
import { CACHE, COST, type Gauge } from './gauges.ts';
import { read } from './readings.ts';

/** A factor that adds less than this part to the cost of a task is only logged. */
const MATERIAL = 0.1;
/** A price must fall to this part of the usual to be doubted. */
const DOUBTFUL_PRICE = 0.75;

export interface Move {
  gauge: Gauge;
  direction: Direction;
  shift: number;
}

/** Neither another model nor the cache accounts for a lower price. */
function looksMispriced({ gauge, direction }: Move, account: Account): boolean {
  // One customer's mix of models does not show in that of all.
  if (gauge.id !== 'mad/price' || direction > 0 || account.customer !== undefined) return false;
  if (factorValue('price', account.after.sums) > DOUBTFUL_PRICE * factorValue('price', account.before.sums))
    return false;
  const cacheMoved = Math.max(account.evidenceOf(CACHE, 1).score, account.evidenceOf(CACHE, -1).score) > 3;
  return !cacheMoved && !account.hasNewModelMix;
}

function isCheaper(account: Account): boolean {
  const { before, after } = account;
  return (
    per(totalCostOf(after.sums), after.sums.tasks) < 0.8 * per(totalCostOf(before.sums), before.sums.tasks)
  );
}

/** The part that a rise in one gauge adds to the usual cost of a task. */
function effectOf({ gauge, shift }: Move, { before, after }: Account): number {
  const cost = totalCostOf(before.sums);
  if (gauge.id === 'percentile/task_cost') return per(totalCostOf(after.sums), cost) - 1;
  const { freshCost, cacheReadCost, outputCost, otherCost } = before.sums;
  // A sender's own figure for a call may not be split between input and output.
  const outputShare =
    outputCost > 0
      ? outputCost / cost
      : per(4 * before.sums.outputTokens, 4 * before.sums.outputTokens + before.sums.inputTokens);
  const inputShare = cost > 0 ? (freshCost + cacheReadCost) / cost : 1 - outputShare;
  const seen = gauge.inverse ? 0 : per(read(gauge, after) ?? 0, read(gauge, before) ?? 0);
  // The shift is of clipped figures, so it understates a large change. Net of calls, it may overstate one.
  const growth = (gauge.netOfCalls ? seen : Math.max(Math.exp(shift), seen)) - 1;
  if (gauge.factor === 'output') return growth * outputShare;
  if (gauge.factor === 'input' || gauge.factor === 'cache') return growth * inputShare;
  return gauge.factor === 'price' ? growth * (1 - per(otherCost, cost)) : growth;
}

export function severityOf(move: Move, account: Account, fleet: FleetSettings): Severity {
  const { before, after } = account;
  if (move.direction < 0) return looksMispriced(move, account) ? 'warning' : 'info';
  if (move.gauge.factor === 'completion') {
    const halved = factorValue('completion', after.sums) <= factorValue('completion', before.sums) / 2;
    if (
      halved ||
      (isCheaper(account) && account.evidenceOf(COST, -1).score > 2) ||
      move.gauge.id === 'rate/outage'
    )
      return 'critical';
  }
  const usualPerHour = toUsd(totalCostOf(before.sums)) / account.hours;
  if (!move.gauge.fault) {
    const effect = effectOf(move, account);
    const cost = account.evidenceOf(COST, 1);
    const isOffset =
      cost.tasks > 0 && cost.shift + 3 * cost.error < MATERIAL / 2 && move.gauge.scale === 'log';
    // Where nothing has a price, size alone decides.
    if (
      effect < MATERIAL ||
      isOffset ||
      (usualPerHour > 0 && effect * usualPerHour < fleet.warning_usd_per_hour)
    )
      return 'info';
  }
  // A burst of a few seconds is not an hourly rate.
  const lossPerHour = account.excessUsd / Math.max(account.hours, 1 / 12);
  const doubled = costPerCompleted(after.sums) >= 2 * costPerCompleted(before.sums);
  return lossPerHour > fleet.critical_usd_per_hour * (doubled ? 1 : 10) ? 'critical' : 'warning';
}

const SUBJECTS: Partial<Record<string, [subject: string, format: (value: number) => string]>> = {
  cost_per_completed_task: ['Cost per completed task', formatUsd],
  calls_per_completed_task: ['Model calls per completed task', formatCount],
  input_tokens_per_call: ['Input tokens per call', formatCount],
  output_tokens_per_call: ['Output tokens per call', formatCount],
  cache_share: ['The cache share', formatShare],
  price_per_mtok: ['The price of a million tokens', formatUsd],
  descendants: ['Sub-agent runs per task', formatCount],
  task_cost_p95: ['The p95 of task cost', formatUsd],
  completion_rate: ['The completion rate', formatShare],
  tool_error_rate: ['The share of tool runs that fail', formatShare],
  model_error_rate: ['The share of model calls that fail', formatShare],
  unpriced_share: ['The share of tasks with an unpriced call', formatShare],
};

function sentence(metric: string, name: string, from: number, to: number): string {
  const [subject, format] = SUBJECTS[metric] ?? [metric, formatCount];
  return `${subject} on ${name} ${to < from ? 'fell' : 'rose'} from ${format(from)} to ${format(to)}`;
}

/** `agent` is the agent's name as people read it. */
export function summaryOf(move: Move, account: Account, agent: string): string {
  const { gauge, direction } = move;
  const { before, after, driver, causes } = account;
  const name = account.customer === undefined ? agent : `${agent} for ${account.customer}`;
  const own = sentence(gauge.metric, name, read(gauge, before) ?? 0, read(gauge, after) ?? 0);
  const cause =
    causes.some(({ dimension }) => dimension !== 'customer') && driver ? `, driven by ${driver}` : '';
  const [usualCost, cost] = [costPerCompleted(before.sums), costPerCompleted(after.sums)];

  if (gauge.factor === 'completion') {
    const spent = toUsd(totalCostOf(after.sums));
    const [from, to] = [
      toUsd(per(totalCostOf(before.sums), before.sums.tasks)),
      per(spent, after.sums.tasks),
    ];
    const outage = isCheaper(account)
      ? ` Tasks cost ${formatUsd(to)} instead of ${formatUsd(from)}: this looks like a silent outage.`
      : '';
    const usualRate = formatShare(factorValue('completion', before.sums));
    const none = `No task on ${name} completed: ${after.sums.tasks} ended and spent ${formatUsd(spent)}, where ${usualRate} usually complete`;
    return `${after.sums.completed > 0 ? own : none}${account.hasMechanism ? cause : ''}.${outage}`;
  }
  if (gauge.id === 'rate/unpriced')
    return `${own}${cause}. Their cost is missing from the totals until the model has a price.`;
  if (looksMispriced(move, account)) return `${own}, with no change of model or cache: check the price.`;
  const costFollows = usualCost > 0 && cost > 0 && direction * Math.log(cost / usualCost) > MATERIAL;
  const isTailClearer = per(read(gauge, after) ?? 0, read(gauge, before) ?? 0) > per(cost, usualCost);
  if (gauge.id === 'percentile/task_cost' && cost < 1.5 * usualCost && isTailClearer)
    return `${own}${driver && `, driven by ${driver}`}.`;
  if (costFollows)
    return `${sentence('cost_per_completed_task', name, usualCost, cost)}, driven by ${driver}.`;
  return `${own}${account.hasMechanism ? cause : ''}.`;
}

// Checks an account against its budget's levels (shares of the limit) and its pace (burn rate and projection).
import { LRUCache } from 'lru-cache';
import { DateTime } from 'luxon';
import type { BudgetState } from '../records/budget-state.ts';
import { type BudgetFigures, levelOf, type Reading } from '../records/events.ts';
import { formatUsd, type Nanos, toNanos, toUsd } from '../records/money.ts';
import { formatCost, omissionsOf, uncostedCalls } from '../records/omissions.ts';
import type { Firing } from '../records/signals.ts';
import { DAY, floorTo, formatTime, HOUR, MINUTE, SECOND } from '../records/time.ts';
import { formatDuration } from '../rollup/wording.ts';
import { type Account, limitOf, type SignalKind } from './account.ts';
import { type Budget, hasReached, type Level } from './budget.ts';
import type { BurnWindow } from '../detectors/types/burn-windows.ts';
import { describeUnstopped, nameBudget } from './key-scope.ts';
import {
  activityOver,
  burnRate,
  type Outlook,
  outlookOf,
  outlookSpan,
  runsOutAt,
  type Spending,
  usageOver,
} from './pace.ts';

/** The usual waits before a notice is repeated. */
const COOLDOWNS = { none: 5 * MINUTE, stop_spawning: MINUTE, kill: 0 };
/** A pace that has fired clears only below this share of its threshold, so that it does not flap. */
const HYSTERESIS = 0.8;
/** A budget is meant to be used up, so an end within this last part of the period is not early. */
const LAST_PART = 0.1;
/** A burst fires only once it has lasted this many minutes, or has used this share of the limit. */
const MIN_SUSTAINED = { minutes: 10, share: 0.1 };
/** With less than `page_usd` in its window, a pace fires only once this share of the limit is spent. */
const MIN_SPENT_SHARE = 0.25;
const RANK_SCALE = toNanos(1000);

export type Breach = Pick<
  Firing,
  'severity' | 'action' | 'mode' | 'cooldown' | 'summary' | 'reason' | 'rank' | 'budget' | 'omissions'
> & {
  reading: Omit<Reading, 'detector' | 'direction'>;
};

export interface Clocks {
  now: number;
  wall: number;
}

export interface Judgement {
  state: BudgetState;
  breaches: Record<SignalKind, Breach | undefined>;
}

const NO_BREACHES: Judgement['breaches'] = { level: undefined, pace: undefined };

type Pace = Pick<Breach, 'severity' | 'action' | 'reading'> & {
  phrase: string;
  /** The spend that it was worked out from. */
  cost: Nanos;
  endsAt: number | undefined;
};

/** The reported rate and the projected end are both measured over the long window, from its first spend on. */
function judgeWindow(
  spending: Spending<Account>,
  { watch }: Budget,
  limit: Nanos,
  { long, short, rate, severity }: BurnWindow,
  { now, wall }: Clocks,
): Pace | undefined {
  const { account } = spending;
  const leeway = account.firing.pace ? HYSTERESIS : 1;
  if (burnRate(spending, limit, short, now) <= rate * leeway) return undefined;
  const longRate = burnRate(spending, limit, long, now);
  const { cost, tasks } = usageOver(spending, long, now);
  if (longRate <= rate * leeway || tasks < watch.min_tasks) return undefined;
  const activity = activityOver(spending, long, now);
  const span = Math.max(short, activity.age);
  const observed = (longRate * long) / span;
  const endsAt = runsOutAt(account, limit, { cost, span }, wall);
  const atStake = toNanos(watch.page_usd);
  const isSustained =
    cost >= limit * MIN_SUSTAINED.share * leeway ||
    activity.count >= Math.min(MIN_SUSTAINED.minutes, long / MINUTE / 2) * leeway;
  const isWorthAlerting =
    isSustained &&
    endsAt !== undefined &&
    (cost >= atStake * leeway || account.used.cost >= limit * MIN_SPENT_SHARE);
  // A pace with an action fires at the configured rate, without those further conditions.
  if (!isWorthAlerting && watch.action === 'none') return undefined;
  const asked = watch.severity ?? severity;
  return {
    severity: asked === 'critical' && !(isWorthAlerting && cost >= atStake) ? 'warning' : asked,
    action: watch.action,
    reading: {
      metric: 'burn_rate',
      observed,
      expected: 1,
      score: observed / rate,
      samples: tasks,
      window_s: Math.round(span / SECOND),
    },
    phrase: `is burning at ${observed.toFixed(1)}× its pace over ${formatDuration(span)}`,
    cost,
    endsAt,
  };
}

function judgeBurn(
  spending: Spending<Account>,
  budget: Budget,
  limit: Nanos,
  clocks: Clocks,
): Pace | undefined {
  let worst: Pace | undefined;
  for (const window of budget.windows) {
    const pace = judgeWindow(spending, budget, limit, window, clocks);
    if (pace && (!worst || levelOf(pace.severity) > levelOf(worst.severity))) worst = pace;
  }
  return worst;
}

/**
 * Recent spend, once there is enough to extrapolate from: after 24 hours, or sooner when half of the limit is spent.
 */
function reliableOutlook(
  spending: Spending<Account>,
  { watch }: Budget,
  limit: Nanos,
  now: number,
): Outlook | undefined {
  const { account } = spending;
  const outlook = outlookOf(spending, now);
  const whole = outlookSpan(account.period);
  const needed = account.used.cost * 2 >= limit ? Math.min(HOUR, whole / 12) : Math.min(DAY, whole);
  return outlook.span >= needed && outlook.tasks >= watch.min_tasks ? outlook : undefined;
}

function judgeProjection(
  spending: Spending<Account>,
  budget: Budget,
  limit: Nanos,
  { now, wall }: Clocks,
): Pace | undefined {
  const { account } = spending;
  const { start, end } = account.period;
  const outlook = budget.watch.projection && reliableOutlook(spending, budget, limit, now);
  // One busy day says little of a month. Until a whole cycle has been seen, half of the budget must be gone.
  if (!outlook || (outlook.span < outlookSpan(account.period) && account.used.cost * 2 < limit))
    return undefined;
  const endsAt = runsOutAt(account, limit, outlook, wall);
  if (endsAt === undefined || endsAt >= end - (account.firing.pace ? 0 : LAST_PART * (end - start)))
    return undefined;
  const observed = toUsd(account.used.cost + (outlook.cost * (end - wall)) / outlook.span);
  const [expected, samples] = [toUsd(limit), outlook.tasks];
  return {
    severity: budget.watch.severity ?? 'warning',
    action: 'none',
    reading: {
      metric: 'projected_spend',
      observed,
      expected,
      score: observed / expected,
      samples,
      window_s: Math.round(outlook.span / SECOND),
    },
    phrase: 'will run out early',
    cost: outlook.cost,
    endsAt,
  };
}

/** By minute and zone. Naming a zone takes a third of a millisecond, and a key past its limit is described often. */
const localTimes = new LRUCache<string, string>({
  max: 1000,
  memoMethod(key) {
    const [time, zone] = key.split(' ');
    return DateTime.fromMillis(Number(time), { zone, locale: 'en-US' }).toFormat(
      "d LLL yyyy 'at' HH:mm ZZZZ",
    );
  },
});

const when = (time: number, { zone }: Budget): string => localTimes.memo(`${floorTo(time, MINUTE)} ${zone}`);
const usd = (nanos: Nanos): string => formatUsd(toUsd(nanos));

const describeReset = (budget: Budget, { period }: BudgetState): string[] =>
  period ? [`It resets on ${when(period.end, budget)}.`] : [];

const describeLevel = ({ inclusive, percent }: Level): string =>
  `has ${inclusive ? 'reached' : 'passed'} ${percent}%`;

function describe(budget: Budget, state: BudgetState, phrase: string): string {
  const { limit, spent, runsOutAt, omissions } = state;
  if (limit === 0) return `${nameBudget(budget.name, state.scope)} has a limit of $0, which bars it.`;
  const left = `${uncostedCalls(omissions) > 0 ? 'at most ' : ''}${usd(limit - spent)}`;
  return [
    `${nameBudget(budget.name, state.scope)} ${phrase}:`,
    `${spent > 0 ? formatCost(toUsd(spent), omissions) : usd(spent)} of ${usd(limit)} is spent and ${spent < limit ? left : 'nothing'} is left.`,
    ...(runsOutAt === undefined ? [] : [`At this pace it runs out on ${when(runsOutAt, budget)}.`]),
    ...describeReset(budget, state),
  ].join(' ');
}

/** The reason of a level's verdict. It leaves out the spend, which goes on rising. */
function reasonOf(budget: Budget, state: BudgetState, level: Level): string {
  const { limit, spent, scope } = state;
  if (limit === 0) return describe(budget, state, '');
  const phrase = spent >= limit ? 'is used up: it has reached' : `${describeLevel(level)} of`;
  return [
    `${nameBudget(budget.name, scope)} ${phrase} its limit of ${usd(limit)}.`,
    ...describeReset(budget, state),
  ].join(' ');
}

function figuresOf({ limit, spent, runsOutAt, period }: BudgetState): BudgetFigures {
  return {
    limit_usd: toUsd(limit),
    spent_usd: toUsd(spent),
    left_usd: toUsd(Math.max(0, limit - spent)),
    ...(runsOutAt !== undefined && { runs_out_at: formatTime(runsOutAt) }),
    ...(period && { resets_at: formatTime(period.end) }),
  };
}

/** What a resolution says when new settings have ended the trouble. */
export function describeRecovery(
  budget: Budget,
  state: BudgetState,
): { summary: string; budget: BudgetFigures } {
  const calm = { ...state, runsOutAt: undefined };
  return { summary: describe(budget, calm, 'is within its new settings'), budget: figuresOf(calm) };
}

const hasAction = ({ levels, watch }: Budget): boolean =>
  watch.action !== 'none' || levels.some(({ action }) => action !== 'none');

export function stateOf(
  spending: Spending<Account>,
  budget: Budget | undefined,
  { now, wall }: Clocks,
): BudgetState {
  const { account } = spending;
  const { scope, used, period } = account;
  const limit = budget ? limitOf(account, budget) : 0;
  const outlook = budget && reliableOutlook(spending, budget, limit, now);
  const resets = period.end !== Infinity;
  const warnings = budget && hasAction(budget) ? describeUnstopped(account.stops, budget.settings) : [];
  return {
    kind: 'budget',
    budget: account.budget,
    scope,
    time: wall,
    gone: !budget,
    mode: budget?.settings.mode ?? 'shadow',
    action: 'none',
    limit,
    spent: used.cost,
    reserved: account.reserved,
    omissions: omissionsOf(used),
    period: resets ? period : undefined,
    burnRate:
      budget && resets && limit > 0
        ? burnRate(spending, limit, budget.windows[0]?.long ?? HOUR, now)
        : undefined,
    runsOutAt: outlook && runsOutAt(account, limit, outlook, wall),
    ...(warnings.length > 0 && { warnings }),
  };
}

/** A refusal at lower spend means that the call was too large, not that the budget is used up. */
export const isNearlyUsedUp = (spent: Nanos, limit: Nanos): boolean => spent >= 0.9 * limit && spent < limit;

/** A limit of 0 is deliberate. It gets the strongest action of any level, at a severity that pages nobody. */
function zeroLimitLevel({ levels }: Budget): Level {
  const action = levels.some((level) => level.action === 'kill') ? 'kill' : 'stop_spawning';
  return { percent: 0, inclusive: true, severity: 'info', action };
}

export function judge(spending: Spending<Account>, budget: Budget, clocks: Clocks): Judgement {
  const { account } = spending;
  const { settings, watch } = budget;
  const state = stateOf(spending, budget, clocks);
  const { limit, spent, omissions } = state;
  const levelAt = (amount: Nanos): Level | undefined =>
    budget.levels.find((candidate) => hasReached(amount, limit, candidate));
  const reached = limit === 0 ? zeroLimitLevel(budget) : levelAt(spent);
  const isRefusing =
    account.refusedUnder === limit &&
    isNearlyUsedUp(spent, limit) &&
    settings.mode === 'enforce' &&
    levelAt(limit) !== reached;
  // A budget that refuses calls has the severity of a used-up one. Its action stays, since smaller calls may still fit.
  const full = isRefusing ? levelAt(limit) : undefined;
  const level = full ? { ...full, action: reached?.action ?? 'none' } : reached;
  // While a backlog from an earlier period is worked off, its pace says nothing of this one.
  const hasPace = watch.enabled && state.period && spent < limit && clocks.now >= state.period.start;
  const pace = hasPace
    ? (judgeBurn(spending, budget, limit, clocks) ?? judgeProjection(spending, budget, limit, clocks))
    : undefined;
  state.action = level?.action ?? 'none';
  // The list of budgets must show the same pace as the event.
  if (pace) state.runsOutAt = pace.endsAt;
  if (pace?.reading.metric === 'burn_rate') state.burnRate = pace.reading.observed ?? undefined;
  if (!level && !pace) return { state, breaches: NO_BREACHES };
  const figures = figuresOf(state);
  return {
    state,
    breaches: {
      level: level && {
        severity: level.severity,
        action: level.action,
        mode: settings.mode,
        cooldown: COOLDOWNS[level.action],
        summary: describe(
          budget,
          state,
          spent >= limit ? 'is used up' : full ? 'is refusing calls' : describeLevel(level),
        ),
        reason: reached && reasonOf(budget, state, reached),
        rank: 2,
        omissions,
        budget: figures,
        reading: {
          metric: 'spend',
          observed: toUsd(spent),
          expected: toUsd(limit),
          score: limit > 0 ? spent / limit : 1,
          samples: account.used.tasks,
          window_s: Math.round((clocks.wall - (state.period?.start ?? account.firstSpendAt)) / SECOND),
        },
      },
      pace: pace && {
        severity: pace.severity,
        action: pace.action,
        mode: watch.mode ?? settings.mode,
        cooldown: watch.cooldown,
        summary: describe(budget, state, pace.phrase),
        // Among keys that share an anomaly, the one with the most spend gives the summary.
        rank: 1 + pace.cost / (pace.cost + RANK_SCALE),
        omissions,
        budget: figures,
        reading: pace.reading,
      },
    },
  };
}

// Calls with no price or no usage count as nothing, so they slip past an enforced budget. This says so.
import type { Context, Operator } from '../engine/operator.ts';
import { compareText } from '../engine/order.ts';
import { pick, type Scope, scopeKey } from '../records/dimensions.ts';
import type { LedgerEntry } from '../records/facts.ts';
import type { Firing, Signal } from '../records/signals.ts';
import { HOUR, SECOND } from '../records/time.ts';
import type { Budget } from './budget.ts';
import { keyScope } from './key-scope.ts';
import { budgetRule } from './rule-modes.ts';

const NAME = 'budgets.blind_spots';
const QUIET_FOR = HOUR;
const MAX_MODELS = 20;

interface Tally {
  budget: string;
  scope: Scope;
  unpriced: number;
  unmetered: number;
  byModel: Map<string, number>;
}

interface BlindSpot extends Tally {
  onset: number;
  lastAt: number;
  isTold: boolean;
}

function addTally<Into extends Tally>(into: Into, { unpriced, unmetered, byModel }: Tally): Into {
  into.unpriced += unpriced;
  into.unmetered += unmetered;
  for (const [model, calls] of byModel) {
    if (into.byModel.has(model) || into.byModel.size < MAX_MODELS)
      into.byModel.set(model, (into.byModel.get(model) ?? 0) + calls);
  }
  return into;
}

function firingOf(spot: BlindSpot, { settings }: Budget, series: string, now: number): Firing {
  const { unpriced, unmetered, scope, onset } = spot;
  const [rule, calls] = [budgetRule(spot.budget), unpriced + unmetered];
  const models = [...spot.byModel]
    .filter(([, count]) => count > 0)
    .sort((a, b) => b[1] - a[1] || compareText(a[0], b[0]));
  const kinds = [unpriced > 0 && `${unpriced} unpriced`, unmetered > 0 && `${unmetered} unmetered`].filter(
    Boolean,
  );
  const to =
    models.length > 0
      ? ` to ${models
          .slice(0, 3)
          .map(([model]) => model)
          .join(', ')}`
      : '';
  const remedy =
    unpriced > 0
      ? 'Add the price under processors.genai.prices.models.'
      : 'Have the sender report token usage.';
  return {
    kind: 'firing',
    rule,
    series,
    about: 'budget',
    scope,
    onset,
    oneOff: false,
    severity: 'warning',
    action: 'none',
    mode: settings.mode,
    labels: settings.labels,
    cooldown: 0,
    reading: {
      detector: rule,
      metric: unpriced > 0 ? 'unpriced_calls' : 'unmetered_calls',
      direction: 'spike',
      observed: calls,
      expected: 0,
      score: calls,
      samples: calls,
      window_s: Math.round((now - onset) / SECOND),
    },
    summary: `${kinds.join(' and ')} ${calls === 1 ? 'call' : 'calls'}${to} slipped past the enforced budget ${spot.budget}. ${remedy}`,
    rank: 0,
    factors: [],
    causes: models
      .slice(0, 3)
      .map(([value, count]) => ({ dimension: 'model', value, share: Math.min(1, count / calls) })),
    excessUsd: undefined,
    exemplars: [],
  };
}

/** `patience` is how long a twin span may take to bring the price or the usage. */
export function createBlindSpots(
  budgets: ReadonlyMap<string, Budget>,
  patience: number,
): Operator<LedgerEntry, Tally, Signal> {
  const enforced = [...budgets.values()].filter(({ settings }) => settings.mode === 'enforce');

  function review(spot: BlindSpot, context: Context<Signal>): void {
    const { key, now } = context;
    const spots = context.store.table<BlindSpot>(NAME);
    const budget = enforced.find(({ name }) => name === spot.budget);
    if (!budget || spot.unpriced + spot.unmetered <= 0 || now >= spot.lastAt + QUIET_FOR) {
      const source = {
        rule: budgetRule(spot.budget),
        series: key,
        about: 'budget',
        scope: spot.scope,
      } as const;
      if (spot.isTold) context.emit({ kind: 'cleared', ...source, reason: 'recovered' });
      spots.delete(key);
      return context.wakeAt(undefined);
    }
    spot.isTold = now >= spot.onset + patience;
    if (spot.isTold) context.emit(firingOf(spot, budget, key, now));
    spots.put(key, spot);
    context.wakeAt(spot.isTold ? spot.lastAt + QUIET_FOR : spot.onset + patience);
  }

  return {
    name: NAME,
    reads: enforced.length > 0 ? ['ledger'] : [],
    route({ dimensions, totals: { unpricedCalls: unpriced, unmeteredCalls: unmetered } }, send) {
      if (unpriced === 0 && unmetered === 0) return;
      for (const { name, settings, matches } of enforced) {
        if (!keyScope(dimensions, settings.by) || !matches(dimensions)) continue;
        const scope = { budget: name, ...pick(dimensions, ['environment']) };
        const byModel = new Map(
          dimensions.model === undefined ? [] : [[dimensions.model, unpriced + unmetered]],
        );
        send(scopeKey(scope), { budget: name, scope, unpriced, unmetered, byModel });
      }
    },
    merge: addTally,
    receive(tally, context) {
      const { now } = context;
      const known = context.store.table<BlindSpot>(NAME).get(context.key);
      const spot = known ? addTally(known, tally) : { ...tally, onset: now, lastAt: now, isTold: false };
      if (tally.unpriced + tally.unmetered > 0) spot.lastAt = now;
      review(spot, context);
    },
    wake(context) {
      const spot = context.store.table<BlindSpot>(NAME).get(context.key);
      if (spot) review(spot, context);
    },
  };
}

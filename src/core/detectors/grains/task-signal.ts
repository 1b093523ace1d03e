// What a rule has said about one task, so that a task that runs on is reported once for each tier.
import type { Context } from '../../engine/operator.ts';
import type { Table } from '../../engine/store.ts';
import type { Scope } from '../../records/dimensions.ts';
import type { SettledCall, SettledTask, TaskProgress } from '../../records/facts.ts';
import type { Cleared, Signal } from '../../records/signals.ts';
import { MINUTE } from '../../records/time.ts';
import type { CoreSettings } from '../../settings.ts';
import { explainItem } from '../explain/items.ts';
import type { Rule } from '../rule.ts';
import { type Series, under } from '../series/series.ts';
import { type Finding, taskFiring, taskScope } from '../signals.ts';
import type { Assessment } from '../types/detector.ts';

export type Judged = SettledCall | SettledTask | TaskProgress;

interface Told {
  scope: Scope;
  onset: number;
  tier: number;
  sentAt: number;
}

export interface TaskSignals {
  /** Tells of a breach, or takes an earlier one back. */
  tell(item: Judged, finding: Finding | undefined, context: Context<Signal>, basis?: Basis): void;
  has(item: Judged, context: Context<Signal>): boolean;
  /** Says whether the timer was one of these. */
  wake(context: Context<Signal>): boolean;
}

export interface Basis {
  series: Series | undefined;
  mayStop: boolean;
}

/** The figures of a task that runs on are sent again this often. */
const REFRESH = MINUTE;
const SETTLING = MINUTE;

export function findingOf(
  item: Judged,
  assessment: Assessment | undefined,
  samples: number,
): Finding | undefined {
  if (!assessment?.breach) return undefined;
  const { breach, observed, expected, score } = assessment;
  return { ...breach, observed, expected, score, samples, window: item.end - item.start };
}

/** The same for a task while it runs and once it has ended. */
export function runKey(item: Judged): string {
  return item.kind === 'task'
    ? (item.progressKey ?? item.key)
    : item.kind === 'call'
      ? item.taskKey
      : item.key;
}

export function createTaskSignals(rule: Rule, { processors }: CoreSettings): TaskSignals {
  const longestQuiet = processors.tasks.idle_timeout + processors.rollup.lateness + MINUTE;
  const table = ({ store }: Context<Signal>): Table<Told> => store.table(`${rule.id} tasks`);
  const keyOf = (item: Judged, context: Context<Signal>): string =>
    under(context.key, `task ${runKey(item)}`);

  function drop(key: string, context: Context<Signal>): void {
    table(context).delete(key);
    context.store.setTimer(rule.id, key, undefined);
  }

  function clear(key: string, { scope }: Told, reason: Cleared['reason'], context: Context<Signal>): void {
    drop(key, context);
    context.emit({ kind: 'cleared', rule: rule.id, series: key, about: 'task', scope, reason });
  }

  return {
    has: (item, context) => table(context).get(keyOf(item, context)) !== undefined,
    tell(item, finding, context, { series, mayStop } = { series: undefined, mayStop: true }) {
      const key = keyOf(item, context);
      const told = table(context).get(key);
      const isRunning = item.kind === 'progress';
      // The ended task may come just after its last progress, or go to another series.
      if (isRunning && item.over) return told && context.store.setTimer(rule.id, key, context.now + SETTLING);
      if (!finding) return told && clear(key, told, 'recovered', context);
      if (isRunning && told?.tier === finding.tier && context.now - told.sentAt < REFRESH) return;
      const onset = told?.onset ?? item.end;
      const account = explainItem(rule, item, isRunning, finding, series);
      context.emit(
        taskFiring(rule, item, { series: key, onset, oneOff: !isRunning, mayStop }, finding, account),
      );
      if (!isRunning) return told && drop(key, context);
      table(context).put(key, { scope: taskScope(item), onset, tier: finding.tier, sentAt: context.now });
      context.store.setTimer(rule.id, key, context.now + longestQuiet + REFRESH);
    },
    wake(context) {
      const told = table(context).get(context.key);
      if (told) clear(context.key, told, 'expired', context);
      return told !== undefined;
    },
  };
}

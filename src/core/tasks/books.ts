import type { Context } from '../engine/operator.ts';
import type { Prices } from '../pricing/index.ts';
import type { Fact, Outcome, TaskFigures } from '../records/facts.ts';
import type { UnpricedCall } from '../records/step.ts';
import type { Lines } from './ledger.ts';
import type { Outcomes } from './outcomes.ts';
import type { TasksSettings } from './settings.ts';

/** What the operators of this stage share. */
export interface Rules extends TasksSettings {
  lateness: number;
  prices: Prices;
  outcomes: Outcomes;
  tellsCalls: boolean;
}

/** Enough of a task to take it back. */
export type Stub = Pick<TaskFigures, 'taskId' | 'dimensions' | 'start' | 'end'>;

export interface TaskBook {
  /** The last revision that was told; 0 before the first. */
  revision: number;
  /** That revision; absent before it, and once it is taken back. */
  told: (Stub & { digest: string; outcome: Outcome }) | undefined;
  /** When the next revision is due. */
  dueAt: number | undefined;
  progressKey: string | undefined;
}

/** What has been said about a trace, so that only the difference is said next. */
export interface Books {
  lines: Lines;
  tasks: Map<string, TaskBook>;
  running: Map<string, Stub & { spans: number }>;
  /** The spans of the calls that were told. */
  calls: Set<string> | undefined;
  unpriced: Map<string, UnpricedCall> | undefined;
  hasCycle: boolean;
}

export function emptyBooks(): Books {
  return {
    lines: new Map(),
    tasks: new Map(),
    running: new Map(),
    calls: undefined,
    unpriced: undefined,
    hasCycle: false,
  };
}

export function stubOf({ taskId, dimensions, start, end }: Stub): Stub {
  return { taskId, dimensions, start, end };
}

/** Publishes what changed between the unpriced calls that were told and those that there are now. */
export function publishUnpriced(
  told: ReadonlyMap<string, UnpricedCall> | undefined,
  now: ReadonlyMap<string, UnpricedCall> | undefined,
  context: Context<Fact>,
): void {
  for (const [key, call] of told ?? []) if (!now?.has(key)) context.publish({ ...call, gone: true });
  for (const [key, call] of now ?? [])
    if (JSON.stringify(call) !== JSON.stringify(told?.get(key))) context.publish(call);
}

/** Both the rules and the view hear of ledger entries, progress and settled tasks. */
export function tell(context: Context<Fact>, fact: Exclude<Fact, { kind: 'call' }>): void {
  context.emit(fact);
  context.publish(fact);
}

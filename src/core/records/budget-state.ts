import type { Scope } from './dimensions.ts';
import type { Action, Mode } from './events.ts';
import type { Nanos } from './money.ts';

/** One key of one budget. It replaces the earlier state of the same budget and scope. */
export interface BudgetState {
  kind: 'budget';
  budget: string;
  scope: Scope;
  time: number;
  /** The key was forgotten. */
  gone: boolean;
  mode: Mode;
  /** What its level asks for now, whether or not it is enforced. */
  action: Action;
  limit: Nanos;
  spent: Nanos;
  /** Absent for a budget that never resets, as is `burnRate`. */
  period: { start: number; end: number } | undefined;
  burnRate: number | undefined;
  runsOutAt: number | undefined;
}

/** A task that a rule in shadow mode would have stopped. A later record for the same rule and task replaces it. */
export interface ShadowStop {
  kind: 'shadow_stop';
  rule: string;
  taskKey: string;
  taskId: string | undefined;
  traceId: string | undefined;
  scope: Scope;
  time: number;
  action: Action;
  /** What the task spent after the moment it would have been stopped. */
  saved: Nanos;
}

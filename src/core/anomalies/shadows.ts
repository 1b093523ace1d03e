import type { Table } from '../engine/store.ts';
import type { ShadowStop } from '../records/budget-state.ts';
import { pick, type Scope, scopeKey } from '../records/dimensions.ts';
import type { Action } from '../records/events.ts';
import type { Nanos } from '../records/money.ts';
import { HOUR } from '../records/time.ts';
import { SHADOW_SHAPES, SHADOWS } from '../stored/anomalies.ts';
import type { Evaluation } from './evaluation.ts';
import type { EndedTask } from './task-updates.ts';
import { namesOf } from './verdict-table.ts';

/** A task is judged when it settles, which can be long after the stretch in which it began. */
const KEPT_FOR = 2 * HOUR;
const MAX_PER_SCOPE = 100;

/** A stretch of time in which a verdict would have been in force under `enforce`. */
interface ShadowVerdict {
  holder: string;
  rule: string;
  subject: string;
  action: Action;
  spent: Nanos | undefined;
  lacksEnvironment?: true | undefined;
  from: number;
  to: number;
}

/** What stopping the task would have saved; nothing if it would not have been stopped. */
function savedBy({ action, spent, from, to }: ShadowVerdict, task: EndedTask): Nanos | undefined {
  // Stops are timed by the stream. A task ahead of it would seem to begin after the stop that its own spend caused.
  const { cost, ahead = 0 } = task;
  const [start, end] = [task.start - ahead, task.end - ahead];
  if (start >= to) return undefined;
  if (action === 'kill' && spent !== undefined && start <= from) return Math.max(0, cost - spent);
  if (end <= from) return undefined;
  if (start >= from) return cost;
  return action === 'kill' ? Math.round((cost * (end - from)) / (end - start)) : undefined;
}

/** Works out which ended tasks the rules in shadow mode would have stopped, and what that would have saved. */
export class ShadowVerdicts {
  readonly #evaluation: Evaluation;
  readonly #byScope: Table<ShadowVerdict[]>;
  /** One value: each set of key names that a shadow has had. The rules in the configuration bound it. */
  readonly #shapes: Table<string[][]>;

  constructor(evaluation: Evaluation) {
    this.#evaluation = evaluation;
    this.#byScope = evaluation.store.table(SHADOWS);
    this.#shapes = evaluation.store.table(SHADOW_SHAPES);
  }

  /** Stream time can lag behind the spans, and a stop cannot come before the `onset` of its cause. */
  begin(
    scope: Scope,
    { holder, rule, subject, action, spent, lacksEnvironment }: Omit<ShadowVerdict, 'from' | 'to'>,
    onset = 0,
  ): void {
    const key = scopeKey(scope);
    const standing = this.#byScope
      .get(key)
      ?.find((shadow) => shadow.holder === holder && shadow.to === Infinity);
    if (standing?.action === action) return;
    this.end(scope, holder);
    const from = Math.max(onset, this.#evaluation.now);
    const shadow = { holder, rule, subject, action, spent, lacksEnvironment, from, to: Infinity };
    this.#save(key, [...(this.#byScope.get(key) ?? []), shadow].slice(-MAX_PER_SCOPE));
    const [names, shapes] = [namesOf(scope), this.#shapes.get('') ?? []];
    if (!shapes.some((shape) => shape.join() === names.join())) this.#shapes.put('', [...shapes, names]);
  }

  end(scope: Scope, holder: string): void {
    const key = scopeKey(scope);
    const shadows = this.#byScope.get(key) ?? [];
    for (const shadow of shadows)
      if (shadow.holder === holder) shadow.to = Math.min(shadow.to, this.#evaluation.now);
    this.#save(key, shadows);
  }

  prune(key: string): void {
    this.#save(key, this.#byScope.get(key)?.filter(({ to }) => to + KEPT_FOR > this.#evaluation.now) ?? []);
  }

  /** One stop for each rule that would have stopped the task, with the subject of that rule's anomaly. */
  judge(task: EndedTask): { subject: string; stop: ShadowStop }[] {
    const shapes = this.#shapes.get('');
    if (!shapes) return [];
    const { key: taskKey, taskId, traceId } = task;
    const asked = { ...task.scope, task_id: taskId, trace_id: traceId };
    const byRule = new Map<string, { subject: string; stop: ShadowStop }>();
    for (const names of shapes) {
      const scope = pick(asked, names);
      if (Object.keys(scope).length < names.length) continue;
      for (const shadow of this.#byScope.get(scopeKey(scope)) ?? []) {
        const { rule, subject, action, lacksEnvironment } = shadow;
        if (lacksEnvironment && task.scope.environment !== undefined) continue;
        const saved = savedBy(shadow, task);
        if (saved === undefined || saved <= (byRule.get(rule)?.stop.saved ?? -1)) continue;
        const time = Math.max(shadow.from, Math.floor(task.start));
        const stop = {
          rule,
          taskKey,
          taskId,
          traceId,
          scope: task.scope,
          time,
          action,
          saved,
          omissions: task.omissions,
        };
        byRule.set(rule, { subject, stop: { kind: 'shadow_stop', ...stop } });
      }
    }
    return [...byRule.values()];
  }

  #save(key: string, shadows: ShadowVerdict[]): void {
    if (shadows.length > 0) this.#byScope.put(key, shadows);
    else this.#byScope.delete(key);
    this.#evaluation.setTimer('shadow', key, Math.min(...shadows.map(({ to }) => to + KEPT_FOR)));
  }
}

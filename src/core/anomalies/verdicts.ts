import type { Table } from '../engine/store.ts';
import { type Scope, scopeKey } from '../records/dimensions.ts';
import { formatTime, MINUTE } from '../records/time.ts';
import { VERDICT_OWNERS, VERDICTS } from '../stored/anomalies.ts';
import { hashId, ownerOf, taskIdentity } from '../records/subjects.ts';
import { type Evaluation, outputTime } from './evaluation.ts';
import { strongest, type Verdict } from './verdict-table.ts';

/** After a verdict is lifted, traffic takes a while to come back, and the detectors' windows to fill. */
const RECOVERY_TIME = 30 * MINUTE;

interface ScopeVerdict {
  scope: Scope;
  /** What each stop or pause asks for, by its key. */
  demands: Map<string, Verdict>;
  published: Verdict;
  /** Counts the changes, so that two in one moment have different ids. */
  revision: number;
}

function combine(demands: readonly Verdict[]): Verdict {
  const verdict = strongest(demands);
  if (!demands.some((demand) => demand.with_environment)) return verdict;
  return {
    ...verdict,
    with_environment: strongest(demands.map((demand) => demand.with_environment ?? demand)),
  };
}

/** The verdict on each scope: the strongest that any stop or pause asks for. */
export class Verdicts {
  readonly #evaluation: Evaluation;
  readonly #byScope: Table<ScopeVerdict>;
  /** How many verdicts are, or lately were, on an agent or a part of it. */
  readonly #byOwner: Table<number>;
  readonly #changed = new Set<string>();

  constructor(evaluation: Evaluation) {
    this.#evaluation = evaluation;
    this.#byScope = evaluation.store.table(VERDICTS);
    this.#byOwner = evaluation.store.table(VERDICT_OWNERS);
  }

  /** Sets what `holder`, a stop or a pause, asks for on a scope. `undefined` withdraws it. */
  demand(holder: string, scope: Scope, demand: Verdict | undefined): void {
    const key = scopeKey(scope);
    let verdict = this.#byScope.get(key);
    if (!verdict) {
      verdict = { scope, demands: new Map(), published: strongest([]), revision: 0 };
      this.#countOwner(scope, 1);
    }
    if (demand) verdict.demands.set(holder, demand);
    else verdict.demands.delete(holder);
    this.#byScope.put(key, verdict);
    this.#changed.add(key);
  }

  /** Whether a present or recent verdict could have caused a drop in this scope's traffic. */
  mayHaveReducedTraffic(scope: Scope): boolean {
    let parts: Scope[] = [{}];
    for (const [name, value] of Object.entries(scope))
      parts = parts.flatMap((part) => [part, { ...part, [name]: value }]);
    return parts.some((part) => this.#byOwner.get(scopeKey(part)) !== undefined);
  }

  /** Publishes what has changed, once for the moment, so that no client sees a verdict lifted and set again. */
  flush(): void {
    const now = outputTime(this.#evaluation);
    for (const key of [...this.#changed].sort()) {
      const verdict = this.#byScope.get(key);
      if (!verdict) continue;
      const next = combine([...verdict.demands.values()]);
      this.#evaluation.setTimer('verdict', key, next.action === 'none' ? now + RECOVERY_TIME : Infinity);
      if (JSON.stringify(next) === JSON.stringify(verdict.published)) continue;
      const revision = verdict.revision + 1;
      this.#byScope.put(key, { ...verdict, published: next, revision });
      this.#evaluation.publish({
        kind: 'verdict',
        event: {
          specversion: '1.0',
          type: 'burnline.verdict.changed',
          source: 'burnline',
          id: hashId(key, now, revision),
          subject: hashId(key),
          time: formatTime(now),
          data: { scope: verdict.scope, ...next },
        },
      });
    }
    this.#changed.clear();
  }

  forget(key: string): void {
    const verdict = this.#byScope.get(key);
    if (!verdict) return;
    this.#byScope.delete(key);
    this.#countOwner(verdict.scope, -1);
  }

  forgetWhere(isAbout: (scope: Scope) => boolean): void {
    for (const key of this.#evaluation.store.keys(VERDICTS))
      if (isAbout(JSON.parse(key) as Scope)) this.forget(key);
  }

  #countOwner(scope: Scope, change: number): void {
    if (taskIdentity(scope)) return;
    const key = scopeKey(ownerOf(scope));
    const count = (this.#byOwner.get(key) ?? 0) + change;
    if (count > 0) this.#byOwner.put(key, count);
    else this.#byOwner.delete(key);
  }
}

/** Whose work it was, on what, and how it is paid for. Lines list them with those that the configuration declares. */
export const WORKPLACE_DIMENSIONS = ['user', 'team', 'repository', 'billing'] as const;

export const BUILT_IN_DIMENSIONS = [
  'agent',
  'subagent',
  'customer',
  'model',
  'provider',
  'tool',
  'service',
  'tier',
  'version',
  'environment',
  'session',
  'run',
  ...WORKPLACE_DIMENSIONS,
] as const;

/** The value of `billing` for usage that a flat fee covers. It is priced as any other, and is on no bill. */
export const SUBSCRIPTION = 'subscription';

/** These have a value for nearly every task. They serve budgets and task summaries, and stay out of rollups. */
export const UNBOUNDED_DIMENSIONS: readonly string[] = ['session', 'run'];

/** The key, in a span's marks, of the `run` that its task gets if no span or resource names one. */
export const FALLBACK_RUN = '(run)';

/** A model call has it unless it is in the standard tier. A dimension that the user declares by this name wins. */
export const SERVICE_TIER = 'service_tier';

/** These vary inside a task, so a whole task has no value for them. */
export const CALL_DIMENSIONS: readonly string[] = ['model', 'provider', 'tool', 'subagent'];

/** What a value becomes in baselines and metrics past a cardinality limit. */
export const OTHER = '(other)';

/** What a value becomes when it is forgotten. */
export const FORGOTTEN = '(forgotten)';

/** Values by dimension name. An unknown value is absent, never empty. */
export type Dimensions = Readonly<Partial<Record<string, string>>>;

/** Dimensions, with `task_id` and `trace_id` for one task and `budget` for a budget. */
export type Scope = Readonly<Record<string, string>>;

/** The known values among `names`. */
export function pick(dimensions: Dimensions, names: readonly string[]): Scope {
  const scope: Record<string, string> = {};
  for (const name of names) {
    const value = dimensions[name];
    if (value !== undefined) scope[name] = value;
  }
  return scope;
}

/** A key that is equal exactly when the values of `names` are. */
export function keyOf(dimensions: Dimensions, names: readonly string[]): string {
  return JSON.stringify(names.map((name) => dimensions[name] ?? null));
}

/** A key that is equal exactly when all names and values are, in whatever order they were set. */
export function scopeKey(dimensions: Dimensions): string {
  return JSON.stringify(pick(dimensions, Object.keys(dimensions).sort()));
}

export function areSame(a: Dimensions, b: Dimensions): boolean {
  if (a === b) return true;
  for (const name in a) if (a[name] !== b[name]) return false;
  for (const name in b) if (a[name] === undefined) return false;
  return true;
}

/** Whether every value of `scope` is also in `dimensions`. */
export function covers(scope: Scope, dimensions: Dimensions): boolean {
  return Object.entries(scope).every(([name, value]) => dimensions[name] === value);
}

/** Dimensions that do not say which tasks a row of spend belongs to. */
export const TASKLESS_DIMENSIONS: readonly string[] = [...CALL_DIMENSIONS, ...UNBOUNDED_DIMENSIONS];

import { areSame, type Dimensions, FORGOTTEN, pick, type Scope } from '../records/dimensions.ts';

/**
 * The key of a budget or breaker. There is none if a value is unknown, so such spend is neither counted nor stopped.
 */
export function keyScope(dimensions: Dimensions, by: readonly string[]): Scope | undefined {
  return by.every((name) => dimensions[name] !== undefined && dimensions[name] !== FORGOTTEN)
    ? pick(dimensions, [...by, 'environment'])
    : undefined;
}

/** Whether `keyScope` gives this very scope for it. */
export function isKeyOf(scope: Scope, by: readonly string[]): boolean {
  for (const name of by) if (scope[name] === undefined) return false;
  for (const name in scope) if (name !== 'environment' && !by.includes(name)) return false;
  return true;
}

/** A key as a sentence names it: "customer acme", "agent a, customer b in staging". Empty for all spend. */
export function describeKey({ environment, ...values }: Scope): string {
  const named = Object.entries(values).map(([name, value]) => `${name} ${value}`);
  return [named.join(', '), environment && `in ${environment}`].filter(Boolean).join(' ');
}

const BUDGET = 'Budget ';

/** How each sentence about a budget's key begins. */
export function nameBudget(budget: string, scope: Scope): string {
  const key = describeKey(scope);
  return `${BUDGET}${budget}${key && ` for ${key}`}`;
}

/** Whether the reason of a verdict is a budget's. */
export const isBudgetReason = (reason: string): boolean => reason.startsWith(BUDGET);

/** Past this many combinations of filtered values, further ones are counted but not stopped. */
const MAX_STOPS = 100;

/**
 * A limit with a `where` must stop only what it counts. Verdicts hold plain values and no patterns, so each
 * combination of filtered values that has been seen gets a verdict of its own. Says whether this one is new.
 */
export function addStop(stops: Scope[], stop: Scope): boolean {
  if (stops.length >= MAX_STOPS) return false;
  for (const known of stops) if (areSame(known, stop)) return false;
  stops.push(stop);
  return true;
}

/** Stands in a stop for a filtered value that the spend lacks. No real value is empty. */
const LACKING = '';

interface Limit {
  by: readonly string[];
  where: object;
}

/** Whom to stop for spend with these dimensions. Exclusions also match spend that lacks the value, which is noted. */
export function stopFor(dimensions: Dimensions, { by, where }: Limit): Scope | undefined {
  const filtered = Object.keys(where);
  const noted = { ...dimensions };
  for (const name of filtered) if (!by.includes(name)) noted[name] ??= LACKING;
  return keyScope(noted, [...by, ...filtered]);
}

/** A verdict cannot say that a value is lacking. Without that name, it would also stop what the limit excludes. */
export const isEnforceable = (stop: Scope): boolean => !Object.values(stop).includes(LACKING);

/** The stops that still match a limit's `where`, which a reload can change. */
export function currentStops(
  stops: readonly Scope[],
  limit: Limit,
  matches: (dimensions: Dimensions) => boolean,
): Scope[] {
  const current: Scope[] = [];
  for (const noted of stops) {
    const dimensions = Object.fromEntries(Object.entries(noted).filter(([, value]) => value !== LACKING));
    const isKnown = Object.keys(limit.where).every((name) => noted[name] !== undefined);
    const stop = isKnown && matches(dimensions) && stopFor(dimensions, limit);
    if (stop) addStop(current, stop);
  }
  return current;
}

/** Says which spend a key counts and its verdicts do not stop, and how to mend that. */
export function describeUnstopped(stops: readonly Scope[], { where }: Limit): string[] {
  const filtered = Object.keys(where);
  const warnings = filtered
    .filter((name) => stops.some((stop) => stop[name] === LACKING))
    .map(
      (name) =>
        `Spend with no ${name} is counted, but no verdict stops it. Give all spans their ${name}, and add '*' to where.${name} so that only spend with one counts.`,
    );
  if (stops.length >= MAX_STOPS)
    warnings.push(
      `Verdicts stop only the first ${MAX_STOPS} combinations of ${filtered.join(' and ')} in a key, and further ones are counted but not stopped. Filter on a dimension with fewer values, or add these to "by".`,
    );
  return warnings;
}

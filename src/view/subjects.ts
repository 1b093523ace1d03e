import type { Scope } from '../core/records/dimensions.ts';
import type { AnomalyEvent } from '../core/records/events.ts';

/** What a filter finds an anomaly by: its scope, and its strongest cause in each other dimension. */
export function subjectsOf({ data: { causes, scope } }: AnomalyEvent): Scope {
  return {
    ...Object.fromEntries(causes.toReversed().map(({ dimension, value }) => [dimension, value])),
    ...scope,
  };
}

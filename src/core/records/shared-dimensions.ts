// Nearly every span repeats the dimensions of an earlier one. As one object, they are compared and packed at once.
import type { Dimensions } from './dimensions.ts';

/** The cache starts again when it holds this many. */
const MAX_SHARED = 20_000;

export const NO_DIMENSIONS: Dimensions = {};

/** By name, value and what was extended: in this order, the first two maps are small and stay in the CPU's cache. */
const extensions = new Map<string, Map<string, Map<Dimensions, Dimensions>>>();
let count = 0;

/** `dimensions` with one value more, or changed. The same arguments mostly give the same object. */
export function withValue(dimensions: Dimensions, name: string, value: string): Dimensions {
  const known = extensions.get(name)?.get(value)?.get(dimensions);
  if (known) return known;
  if (++count > MAX_SHARED) {
    extensions.clear();
    count = 1;
  }
  const extended = { ...dimensions, [name]: value };
  const values = extensions.get(name) ?? new Map<string, Map<Dimensions, Dimensions>>();
  extensions.set(name, values.set(value, (values.get(value) ?? new Map()).set(dimensions, extended)));
  return extended;
}

/** `dimensions` with all the values of `over`. */
export function withValues(dimensions: Dimensions, over: Dimensions | undefined): Dimensions {
  if (over === dimensions) return dimensions;
  for (const name in over) {
    const value = over[name];
    if (value !== undefined && value !== dimensions[name]) dimensions = withValue(dimensions, name, value);
  }
  return dimensions;
}

// Nearly every span repeats the dimensions of an earlier one. As one object, they are compared and packed at once.
import type { Dimensions } from './dimensions.ts';

/** The cache starts again when it holds this many. */
const MAX_SHARED = 20_000;

export const NO_DIMENSIONS: Dimensions = {};

const extensions = new Map<Dimensions, Map<string, Map<string, Dimensions>>>();
let count = 0;

/** `dimensions` with one value more, or changed. The same arguments mostly give the same object. */
export function withValue(dimensions: Dimensions, name: string, value: string): Dimensions {
  const known = extensions.get(dimensions)?.get(name)?.get(value);
  if (known) return known;
  if (++count > MAX_SHARED) {
    extensions.clear();
    count = 1;
  }
  const extended = { ...dimensions, [name]: value };
  const names = extensions.get(dimensions) ?? new Map<string, Map<string, Dimensions>>();
  extensions.set(dimensions, names.set(name, (names.get(name) ?? new Map()).set(value, extended)));
  return extended;
}

/** `dimensions` with all the values of `over`. */
export function withValues(dimensions: Dimensions, over: Dimensions | undefined): Dimensions {
  for (const name in over) {
    const value = over[name];
    if (value !== undefined && value !== dimensions[name]) dimensions = withValue(dimensions, name, value);
  }
  return dimensions;
}

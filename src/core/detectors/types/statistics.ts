import type { Observation, Past, Traits } from './detector.ts';

export function sorted(values: ArrayLike<number>): Float64Array {
  return Float64Array.from(values).sort();
}

/** With an even count, the mean of the middle two. */
export function medianOf(ascending: Float64Array): number {
  const middle = (ascending.length - 1) / 2;
  return ((ascending[Math.floor(middle)] ?? 0) + (ascending[Math.ceil(middle)] ?? 0)) / 2;
}

/** By nearest rank, except that the 50th is the median. */
export function percentileOf(ascending: Float64Array, percent: number): number {
  if (percent === 50) return medianOf(ascending);
  return ascending[Math.max(0, Math.ceil((percent * ascending.length) / 100 - 1e-9) - 1)] ?? 0;
}

export function describe(ascending: Float64Array): { median: number; p95: number } {
  return { median: medianOf(ascending), p95: percentileOf(ascending, 95) };
}

interface SpreadSettings {
  min_spread: number;
  noise?: number | undefined;
  widen: boolean;
}

/** So that no score is ever a division by zero. */
const LEAST_SPREAD = 1e-12;

export function spreadFloor(centre: number, samples: number, rule: SpreadSettings, traits: Traits): number {
  return Math.max(rule.min_spread * centre, traits.noise(samples), LEAST_SPREAD);
}

/** The error of a mean grows as its samples get fewer. */
export function widening(
  { samples }: Observation,
  { usualSamples }: Past,
  { widen }: SpreadSettings,
): number {
  return widen ? Math.sqrt(Math.max(1, usualSamples / Math.max(1, samples))) : 1;
}

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export function floorTo(time: number, unit: number): number {
  return Math.floor(time / unit) * unit;
}

/** RFC 3339 in UTC, with milliseconds only when there are any. */
export function formatTime(time: number): string {
  return new Date(time).toISOString().replace('.000Z', 'Z');
}

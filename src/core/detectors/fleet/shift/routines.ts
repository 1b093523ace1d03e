// A change that came and went by itself is remembered. If it returns at the same time of day or week it is a
// routine, such as a nightly batch: it raises nothing, and teaches the baseline what that hour is like.
import { DAY, HOUR, MINUTE } from '../../../records/time.ts';

export interface Routine {
  /** When it last began, in local time. */
  local: number;
  length: number;
  /** The largest shift of each gauge that moved, signed. */
  shifts: Map<number, number>;
  /** How often it has been seen. */
  times: number;
}

const MAX_ROUTINES = 12;
const MAX_LENGTH = 8 * HOUR;
const PUNCTUALITY = 40 * MINUTE;

function isDue(routine: Routine, local: number): boolean {
  const days = Math.round((local - routine.local) / DAY);
  const late = local - routine.local - days * DAY;
  // Three days bridge a weekend.
  const isDay = (days >= 1 && days <= 3) || days === 7 || days === 14;
  return isDay && late >= -PUNCTUALITY && late <= PUNCTUALITY + (routine.times > 1 ? routine.length : 0);
}

/** Whether a signed shift of a gauge is no more than the routine has shown. */
export function isWithin(routine: Routine, index: number, shift: number): boolean {
  const ratio = shift / (routine.shifts.get(index) ?? 0);
  return ratio > 0 && ratio < 1.75;
}

export function findRoutine(
  routines: readonly Routine[],
  local: number,
  index: number,
  shift: number,
): Routine | undefined {
  return routines.find((routine) => isDue(routine, local) && isWithin(routine, index, shift));
}

export function hasOverrun(routine: Routine, length: number): boolean {
  return length > 1.5 * routine.length + HOUR;
}

/** `earlier` is the routine that this one repeats, if any. */
export function remember(
  routines: readonly Routine[],
  seen: Routine,
  earlier: Routine | undefined,
): Routine[] {
  if (seen.length > MAX_LENGTH) return [...routines];
  const others = routines.filter(({ local }) => local !== earlier?.local && seen.local - local < 15 * DAY);
  return [...others, { ...seen, times: (earlier?.times ?? 0) + 1 }].slice(-MAX_ROUTINES);
}

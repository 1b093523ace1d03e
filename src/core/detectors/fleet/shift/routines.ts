// A change that came and went by itself is remembered. If it returns at the same time of day or week it is a
// routine, such as a nightly batch: it raises nothing, and teaches the baseline what that hour is like.
import { DAY, HOUR, MINUTE } from '../../../records/time.ts';
import type { Evidence } from './evidence.ts';
import { GAUGES } from './gauges.ts';

/** What an episode has been like. */
export interface Likeness {
  /** The largest shift in cost, signed. */
  cost: number;
  /** The gauges that moved by themselves, and not merely as longer tasks make them: one bit each. */
  gauges: number;
}

export interface Routine extends Likeness {
  /** When it last began, in local time. */
  local: number;
  length: number;
  /** It has come twice, or looked like a batch. Otherwise it may have been an incident, and must be matched closely. */
  isSure: boolean;
}

const SIZED = GAUGES.reduce(
  (bits, { sized, netOfCalls }, index) => (sized && !netOfCalls ? bits | (1 << index) : bits),
  0,
);
const MAX_ROUTINES = 12;
const MAX_LENGTH = 8 * HOUR;
const PUNCTUALITY = 45 * MINUTE;

function isDue(routine: Routine, local: number): boolean {
  const days = Math.round((local - routine.local) / DAY);
  const late = local - routine.local - days * DAY;
  if (!routine.isSure) return (days === 1 || days === 7) && Math.abs(late) <= PUNCTUALITY;
  // Three days bridge a weekend. An onset is an estimate, so it is enough that the two runs overlap.
  const isDay = (days >= 1 && days <= 4) || days === 7 || days === 14;
  return isDay && late >= -PUNCTUALITY && late <= Math.max(PUNCTUALITY, routine.length);
}

/** The routine that is due between an episode's onset and now, both in local time. */
export function findRoutine(routines: readonly Routine[], onset: number, now: number): Routine | undefined {
  return routines.findLast((routine) => isDue(routine, onset) || isDue(routine, now));
}

/** Whether an episode has shown no more than the routine has. `cost` is its evidence of a rise. */
export function isWithin(routine: Routine, gauges: number, cost: Evidence, length: number): boolean {
  const sign = Math.sign(routine.cost);
  const shift = sign * cost.shift;
  return (
    (routine.isSure ? (gauges & ~(routine.gauges | SIZED)) === 0 : gauges === routine.gauges) &&
    shift > -cost.error &&
    shift - 3 * cost.error < 1.5 * sign * routine.cost &&
    length <= 1.5 * routine.length + 2 * HOUR
  );
}

/** `earlier` is the routine that this one repeats, if any. */
export function remember(
  routines: readonly Routine[],
  seen: Routine,
  earlier: Routine | undefined,
): Routine[] {
  if (seen.length > MAX_LENGTH) return [...routines];
  const others = routines.filter(({ local }) => local !== earlier?.local && seen.local - local < 15 * DAY);
  // Once its hour is partly learned a routine shows less of itself, so it keeps the most that it has shown.
  const routine = earlier
    ? {
        ...earlier,
        isSure: true,
        local: earlier.local + DAY * Math.round((seen.local - earlier.local) / DAY),
      }
    : seen;
  return [...others, routine].slice(-MAX_ROUTINES);
}

// Finds the window, and the customer, in which a gauge has moved most, and tells when it is back.
import { OTHER } from '../../../records/dimensions.ts';
import { DAY, MINUTE } from '../../../records/time.ts';
import type { ShiftSettings } from '../settings.ts';
import type { Bucket } from './bucket.ts';
import type { Evidence, Lens, Part } from './evidence.ts';
import type { Gauge } from './gauges.ts';

export interface Hit extends Evidence {
  /** The start of the window's first bucket. */
  from: number;
  /** Set when one customer has moved and the others have not. */
  customer: string | undefined;
}

const MIN_TASKS = 2;
/** The tasks that show a return. A tail is a few tasks in many, so its absence takes more to see. */
const [RETURN_TASKS, TAIL_RETURN_TASKS] = [8, 40];
/** The threshold is for a window of this length. A week has fewer long ones, so their bar is lower, and the reverse. */
const PLAIN_WINDOW = 5 * MINUTE;
/** The most that length changes the square of the threshold, as a part of it. The gauges of task length get no ease. */
const MAX_EASE = 0.2;
/** The same for the one window that begins with a new version, model or sub-agent. */
const DEBUT_EASE = 0.36;
/** A run of flags is as likely as its score says, where other scores overstate their chance. */
const FLAG_HANDICAP = 3;
/** A tail is a few tasks in many. */
const MIN_TAIL_TASKS = 12;
/** The history that a customer needs before it is judged alone. */
const MIN_OWN_TASKS = 10;

export function minShift(gauge: Gauge, { min_change }: ShiftSettings): number {
  return gauge.scale === 'log' ? Math.log1p(min_change) : min_change;
}

/**
 * What a new baseline adds to the square of the threshold, as a part of it, and half as much with each day. A tail
 * takes days to learn, and so do the tokens of conversations that are all young at first.
 */
function youthOf({ reach, factor }: Gauge): number {
  if (reach) return 0.6;
  return factor === 'input' || factor === 'output' ? 0.4 : 0;
}

function isNameable(part: Part): boolean {
  return (
    part.count >= MIN_OWN_TASKS && part.tasks > MIN_TASKS && part.customer !== '' && part.customer !== OTHER
  );
}

/** What one customer of many must add to the square of the threshold. */
export function handicapOf(customers: number): number {
  return 2 * Math.log(Math.max(1, customers));
}

/** What decides how many chances an agent has to pass a threshold by luck. */
export interface Chances {
  customers: number;
  /** The usual time between tasks. */
  pause: number;
  /** The start of the bucket with which a new version, model or sub-agent came. */
  debut: number | undefined;
  /** The time that the baseline covers. */
  age: number;
}

/** The window with the highest score past the threshold. One customer of many must clear a higher bar. */
export function findHit(
  lens: Lens,
  buckets: readonly Bucket[],
  settings: ShiftSettings,
  { customers, pause, debut, age }: Chances,
): Hit | undefined {
  const { scale, reach, sized } = lens.gauge;
  const least = minShift(lens.gauge, settings);
  const fewest = reach ? MIN_TAIL_TASKS : MIN_TASKS;
  const full = settings.threshold ** 2;
  const easeOf = (tasks: number, from: number): number => {
    if (from === debut && scale === 'log' && sized !== 'wholly') return DEBUT_EASE * full;
    const ease = Math.max(
      -MAX_EASE * full,
      Math.min(sized === 'wholly' ? 0 : MAX_EASE * full, 2 * Math.log((tasks * pause) / PLAIN_WINDOW)),
    );
    return scale === 'flag' ? ease - FLAG_HANDICAP : ease;
  };
  let best: Hit | undefined;
  let bar = full * (1 + youthOf(lens.gauge) * 0.5 ** (age / DAY));
  // A customer is judged alone only on a new task of its own.
  const latest = buckets.at(-1)?.digest.customers;
  const consider = (evidence: Evidence, from: number, customer: string | undefined, tasks: number): void => {
    if (evidence.tasks < fewest || evidence.shift < least) return;
    const handicap = customer === undefined ? 0 : handicapOf(customers);
    const strength = evidence.score ** 2 + easeOf(tasks, from) - handicap;
    if (strength <= bar) return;
    bar = strength;
    best = { ...evidence, from, customer };
  };
  lens.sweep(buckets, (first, parts) => {
    const all = lens.weigh(parts);
    consider(all, first.start, undefined, all.tasks);
    for (const part of parts)
      if (part.residual >= least * part.tasks && isNameable(part) && latest?.has(part.customer))
        consider(lens.weigh([part]), first.start, part.customer, all.tasks);
  });
  return best;
}

export interface Suspect {
  customer: string;
  /** Its part of the whole shift. */
  share: number;
  /** Whether the others are known not to have moved with it. If not, they have yet to end enough tasks. */
  isAlone: boolean;
}

/** The customer that may account for a shift by itself. */
export function findSuspect(lens: Lens, parts: readonly Part[]): Suspect | undefined {
  const [top] = parts
    .filter(isNameable)
    .map((part) => ({ part, own: lens.weigh([part]) }))
    .sort((a, b) => b.own.score - a.own.score);
  if (!top || top.own.score < 3) return undefined;
  const { part, own } = top;
  const rest = lens.weigh(parts.filter((other) => other !== part));
  if (rest.score > 3 || (rest.shift > own.shift / 2 && rest.score > 2)) return undefined;
  const isAlone =
    rest.shift < own.shift / 3 && own.shift - rest.shift > 2.5 * Math.hypot(own.error, rest.error);
  const share = part.residual / (part.residual + Math.max(0, rest.shift * rest.tasks));
  return { customer: part.customer, share, isAlone };
}

export type Course =
  /** `easing` has some evidence that the shift has gone, and `unseen` has no task to go by. */
  | { state: 'standing' | 'easing' | 'unseen' }
  /** It takes nearly as much evidence to be back as it took to fire, so that an anomaly does not flap. */
  | { state: 'back'; from: number };

/** A customer that stays away this long can show no return. */
const MAX_ABSENCE = 180 * MINUTE;

/** Follows a shift through the buckets since it began. A return must have begun by `settled`. */
export function courseOf(
  lens: Lens,
  buckets: readonly Bucket[],
  { shift, customer }: Pick<Hit, 'shift' | 'customer'>,
  least: number,
  settled: number,
): Course & { whole: Evidence } {
  let course: Course = { state: 'standing' };
  const enough = lens.gauge.reach ? TAIL_RETURN_TASKS : RETURN_TASKS;
  // A change that only some tasks have makes them vary more, and a few plain ones in a row are then no return.
  const extra = Math.max(0, lens.scatterOf(buckets) - lens.noise.variance);
  const parts = lens.sweep(buckets, (first, sofar) => {
    const latest = lens.weighOf(sofar, customer);
    if (course.state === 'back' || latest.tasks === 0) return;
    if (latest.shift > Math.min(shift / 2, Math.max(least / 2, latest.error))) return;
    const fall = (shift - latest.shift) / Math.sqrt(latest.error ** 2 + extra / latest.tasks);
    const isSure = latest.tasks >= enough && (fall > 4 || (first === buckets[0] && latest.tasks >= 30));
    if (isSure && first.start <= settled) course = { state: 'back', from: first.start };
    else if (fall > 2) course = { state: 'easing' };
  });
  const whole = lens.weighOf(parts, customer);
  // A shift that has thinned out to nothing never shows a sharp return.
  if (whole.tasks >= 2 * enough && whole.score < 2)
    return { state: 'back', from: buckets[0]?.start ?? settled, whole };
  const lastSeen = buckets.findLast(({ digest }) => customer === undefined || digest.customers.has(customer));
  const isGone = whole.tasks === 0 || (lastSeen?.end ?? 0) < settled - MAX_ABSENCE;
  return { ...(isGone ? { state: 'unseen' } : course), whole };
}

// Finds the window, and the customer, in which a gauge has moved most, and tells when it is back.
import { OTHER } from '../../../records/dimensions.ts';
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

const MIN_TASKS = 3;
/** The history that a customer needs before it is judged alone. */
const MIN_OWN_TASKS = 10;

export function minShift(gauge: Gauge, { min_change }: ShiftSettings): number {
  return gauge.scale === 'log' ? Math.log1p(min_change) : min_change;
}

function isNameable(part: Part): boolean {
  return (
    part.count >= MIN_OWN_TASKS && part.tasks >= MIN_TASKS && part.customer !== '' && part.customer !== OTHER
  );
}

/** The window with the highest score past the threshold. One customer of many must clear a higher bar. */
export function findHit(
  lens: Lens,
  buckets: readonly Bucket[],
  settings: ShiftSettings,
  customers: number,
): Hit | undefined {
  const least = minShift(lens.gauge, settings);
  const handicap = 2 * Math.log(Math.max(1, customers));
  let best: Hit | undefined;
  let bar = settings.threshold ** 2;
  const consider = (evidence: Evidence, from: number, customer: string | undefined): void => {
    const strength = evidence.score ** 2 - (customer === undefined ? 0 : handicap);
    if (evidence.tasks < MIN_TASKS || evidence.shift < least || strength <= bar) return;
    bar = strength;
    best = { ...evidence, from, customer };
  };
  lens.sweep(buckets, (first, parts) => {
    consider(lens.weigh(parts), first.start, undefined);
    for (const part of parts)
      if (part.residual >= least * part.tasks && isNameable(part))
        consider(lens.weigh([part]), first.start, part.customer);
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

/** Follows a shift through the buckets since it began. A return must have begun by `settled`. */
export function courseOf(
  lens: Lens,
  buckets: readonly Bucket[],
  { shift, customer }: Pick<Hit, 'shift' | 'customer'>,
  least: number,
  settled: number,
): Course & { whole: Evidence } {
  let course: Course = { state: 'standing' };
  const parts = lens.sweep(buckets, (first, sofar) => {
    const latest = lens.weighOf(sofar, customer);
    if (course.state === 'back' || latest.tasks === 0) return;
    if (latest.shift > Math.min(shift / 2, Math.max(least / 2, latest.error))) return;
    const fall = (shift - latest.shift) / latest.error;
    const isSure =
      (fall > 4 && latest.tasks >= 2 * MIN_TASKS) || (first === buckets[0] && latest.tasks >= 30);
    if (isSure && first.start <= settled) course = { state: 'back', from: first.start };
    else if (fall > 2) course = { state: 'easing' };
  });
  const whole = lens.weighOf(parts, customer);
  return { ...(whole.tasks === 0 ? { state: 'unseen' } : course), whole };
}

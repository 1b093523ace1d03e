// How many tasks a series ends now, and how many it ended in each hour of the last eight days.
import type { Severity } from '../../records/events.ts';
import type { Cleared } from '../../records/signals.ts';
import { HOUR } from '../../records/time.ts';
import { per } from '../../rollup/sums.ts';
import type { LocalClock } from '../model/calendar.ts';
import type { Sample } from '../model/sample.ts';
import { at } from '../model/stats.ts';
import { TUNING } from './constants.ts';

/** A signal that has been sent and not cleared. */
export interface Alert {
  rule: string;
  firedAt: number;
}

export interface Surge extends Alert {
  onset: number;
  sentAt: number;
  /** The tasks an hour that it is held against. */
  usual: number;
  isSeen: boolean;
  /** The highest so far. */
  severity: Severity;
  customer: string | undefined;
  /** It fires while the tasks an hour are above this: the geometric mean of its first rate and the expected one. */
  level: number;
  /** The latest time at which the rate was above that. */
  highAt: number;
}

/** In tasks an hour, for the present time of day. */
interface UsualTraffic {
  mean: number;
  /** Of all hours with tasks, whatever their time of day. */
  average: number;
  /** What a flood is a multiple of. Traffic follows its schedule only roughly, so this is nearer the average hour. */
  reference: number;
  peak: number;
  /** An earlier day has had this hour. */
  isSeen: boolean;
}

export interface Traffic {
  /** An exponentially weighted count of the tasks up to `seenAt`. */
  recentTasks: number;
  seenAt: number;
  /** The running mean of the tasks that one stands for under sampling. */
  weight: number;
  /** The first hour with a task and the latest, in local hours since 1970. */
  firstHour: number;
  hour: number;
  /** A ring of hours, each with the `COLUMNS` below. */
  hours: Float32Array;
  /** The median tasks in an hour that had any. */
  typical: number;
  /** The highest rate at any hour. It decays only in hours with tasks, so it outlasts the ring. */
  highestRate: number;
  usual: UsualTraffic;
  surge: Surge | undefined;
  /** When the last one ended. Its tasks are not tested again. */
  surgeEndedAt: number;
  /** The tasks an hour of a surge that was accepted, which hold until the ring has a day of them. */
  accepted: { rate: number; hour: number } | undefined;
  /** The stream time of the latest task, and the input's running time then. */
  arrivedAt: number;
  inputTime: number;
  /** The running mean of the time between tasks. */
  meanPause: number;
  /** The most expected tasks that a harmless pause has lacked. Traffic that comes in waves has such pauses. */
  deepestLull: number;
  /** The present silence has been reported, and its signal while that stands. */
  isSilenceReported: boolean;
  silence: Alert | undefined;
}

export type Reason = Cleared['reason'];

/** Of an hour: its tasks, their highest rate over the short window in tasks an hour, and its longest pause. */
export const COLUMNS = { tasks: 0, peak: 1, pause: 2 };
const [WIDTH, RING] = [3, 8 * 24];
/** The tasks over which the sampling weight is averaged. */
const WEIGHT_TASKS = 20;

export function emptyTraffic(): Traffic {
  return {
    recentTasks: 0,
    seenAt: 0,
    weight: 1,
    firstHour: Infinity,
    hour: 0,
    hours: new Float32Array(WIDTH * RING),
    typical: 1,
    highestRate: 0,
    usual: { mean: 1, average: 1, reference: 1, peak: 0, isSeen: false },
    surge: undefined,
    surgeEndedAt: 0,
    accepted: undefined,
    arrivedAt: 0,
    inputTime: 0,
    meanPause: 0,
    deepestLull: 0,
    isSilenceReported: false,
    silence: undefined,
  };
}

export const cellOf = (hour: number, column: number): number => WIDTH * (hour % RING) + column;
const medianOf = (values: readonly number[]): number =>
  values.toSorted((a, b) => a - b)[values.length >> 1] ?? 0;

/** A column at the same hour on each earlier day that the ring holds, the latest first, with that day's hour. */
export function earlierDays(
  { hours, firstHour, hour: latest }: Traffic,
  hour: number,
  column: number,
): [value: number, hour: number][] {
  const days: [number, number][] = [];
  for (let then = hour - 24; then >= firstHour && then > latest - RING; then -= 24)
    if (then < latest) days.push([hours[cellOf(then, column)] as number, then]);
  return days;
}

export function keepHighest({ hours, hour }: Traffic, column: number, value: number): void {
  hours[cellOf(hour, column)] = Math.max(hours[cellOf(hour, column)] as number, value);
}

/** Tasks an hour at `time`. */
export function rateOf({ recentTasks, seenAt }: Traffic, time: number): number {
  return (recentTasks * Math.exp(Math.min(0, seenAt - time) / TUNING.rateWindow) * HOUR) / TUNING.rateWindow;
}

/** The tasks an hour of a flood. A quiet hour is harder to foresee than a busy one, so the average hour has a part. */
export const limitOf = (factor: number, expected: number, average: number): number =>
  factor * (expected + TUNING.surge.ofAverage * (average - expected));

/** Tasks an hour in the one to two hours before `local`, given the tasks that have ended since. */
export function rateBefore({ hours, hour: latest }: Traffic, local: number, tasksSince: number): number {
  const first = Math.floor(local / HOUR) - 1;
  let tasks = -tasksSince;
  for (let hour = Math.max(first, latest - RING + 1); hour <= latest; hour++)
    tasks += hours[cellOf(hour, COLUMNS.tasks)] as number;
  return tasks / (local / HOUR - first);
}

/** The tasks in each hour of the ring that had any, in rising order. */
function activeHours({ hours }: Traffic): number[] {
  return Array.from({ length: RING }, (_, index) => hours[cellOf(index, COLUMNS.tasks)] as number)
    .filter((tasks) => tasks > 0)
    .sort((a, b) => a - b);
}

/** From the present hour, and an hour either way, on earlier days. */
function usualOf(traffic: Traffic, active: readonly number[]): UsualTraffic {
  const { hour, hours, firstHour, highestRate, accepted, usual } = traffic;
  const acceptedRate = accepted && hour - accepted.hour < 24 ? accepted.rate : 0;
  // Work that comes in sessions may come at any hour, and as fast as it ever has.
  const isSporadic = active.length < Math.min(RING, hour - firstHour - 3) / 3;
  // The mean is winsorised, so that an earlier flood does not raise it.
  const cap = active[Math.floor(0.95 * active.length)] ?? 0;
  const average = Math.max(
    1,
    per(
      active.reduce((sum, one) => sum + Math.min(cap, one), 0),
      active.length,
    ),
  );
  if (hour - 24 < firstHour) {
    // With no day to go by, the busiest hour so far stands in. The last one may hold a flood's own start.
    const earlier = Array.from(
      { length: Math.max(0, hour - 1 - firstHour) },
      (_, index) => firstHour + index,
    );
    const highest = (column: number): number =>
      Math.max(0, ...earlier.map((then) => hours[cellOf(then, column)] as number));
    const mean = Math.max(highest(COLUMNS.tasks), usual.mean, acceptedRate);
    const peak = Math.max(isSporadic ? highestRate : 0, highest(COLUMNS.peak));
    return { mean, average, reference: TUNING.firstDayFactor * mean, peak, isSeen: false };
  }
  const [tasks, peaks] = [COLUMNS.tasks, COLUMNS.peak].map((column) => {
    const near = [-1, 0, 1].map((step) => earlierDays(traffic, hour + step, column).map(([value]) => value));
    // What came yesterday, a week ago or twice may be a schedule, or may have been a flood.
    const once = near.flatMap((days) => [days[0] ?? 0, days[6] ?? 0, days.toSorted((a, b) => b - a)[1] ?? 0]);
    return { medians: near.map(medianOf), once: Math.max(...once) };
  });
  const { medians, once } = tasks!;
  const seasonal = Math.max(at(medians, 1), medians.reduce((sum, median) => sum + median) / 3);
  const floors = TUNING.surge.floors;
  return {
    mean: Math.max(seasonal, 0.75 * Math.min(average, traffic.typical), acceptedRate),
    average,
    reference: Math.max(
      Math.sqrt(seasonal * average),
      floors.seasonal * seasonal,
      floors.average * average,
      floors.once * once,
      acceptedRate,
    ),
    peak: Math.max(...peaks!.medians, peaks!.once / 2, isSporadic || at(medians, 1) === 0 ? highestRate : 0),
    isSeen: true,
  };
}

export function countTask(
  { traffic, hasHistory }: { traffic: Traffic; hasHistory: boolean },
  { weight }: Sample,
  time: number,
  localOf: LocalClock,
): void {
  const { hours } = traffic;
  const hour = Math.floor(localOf(time) / HOUR);
  if (hour > traffic.hour) {
    // An hour with a flood sets no record, which would hide the next flood.
    const hadSurge = traffic.surge !== undefined || localOf(traffic.surgeEndedAt) >= traffic.hour * HOUR;
    const peak = hadSurge ? 0 : (hours[cellOf(traffic.hour, COLUMNS.peak)] as number);
    traffic.highestRate = Math.max(0.999 * traffic.highestRate, peak);
    for (let next = Math.max(traffic.hour + 1, hour - RING + 1); next <= hour; next++)
      hours.fill(0, cellOf(next, 0), cellOf(next, WIDTH));
    const active = activeHours(traffic);
    // After a silence as long as the ring, the return to the earlier rate must not look like a flood.
    if (active.length === 0 && traffic.firstHour < hour) active.push(traffic.typical);
    traffic.typical = medianOf(active) || traffic.typical;
    // This halves in a week.
    traffic.deepestLull *= 0.996;
    traffic.hour = hour;
    traffic.usual = usualOf(traffic, active);
  }
  if (hour <= traffic.hour - RING) return;
  traffic.firstHour = Math.min(traffic.firstHour, hour);
  hours[cellOf(hour, COLUMNS.tasks)] = (hours[cellOf(hour, COLUMNS.tasks)] as number) + weight;
  // A task counts at the time of its end, so that a backlog which arrives at once is no surge.
  const latest = Math.max(traffic.seenAt, time);
  const decayFrom = (then: number): number => Math.exp((then - latest) / TUNING.rateWindow);
  traffic.recentTasks = traffic.recentTasks * decayFrom(traffic.seenAt) + weight * decayFrom(time);
  traffic.seenAt = latest;
  traffic.weight += (weight - traffic.weight) / WEIGHT_TASKS;
  const rate = rateOf(traffic, time);
  keepHighest(traffic, COLUMNS.peak, rate);
  // The first hour is seldom whole, so at first the rate so far stands in.
  if (traffic.hour <= traffic.firstHour + 1 && !hasHistory) {
    traffic.usual.mean = traffic.typical = Math.max(
      1,
      rate / 2,
      hours[cellOf(hour, COLUMNS.tasks)] as number,
    );
    traffic.usual.reference = TUNING.firstDayFactor * traffic.usual.mean;
  }
}

// How many tasks a series ends now, and how many it ended in each hour of the last eight days.
import type { Severity } from '../../records/events.ts';
import type { Cleared } from '../../records/signals.ts';
import { HOUR } from '../../records/time.ts';
import { per } from '../../rollup/sums.ts';
import type { LocalClock } from '../model/calendar.ts';
import type { Sample } from '../model/sample.ts';
import { clamp } from '../model/stats.ts';
import { medianOf, sorted } from '../types/statistics.ts';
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
    highestRate: 0,
    usual: { mean: 1, average: 1, peak: 0, isSeen: false },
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

/**
 * The tasks an hour that a flood is a multiple of, after an hour with `before`. Traffic keeps to its schedule only
 * roughly, so the forecast is shrunk toward the average hour.
 */
export function referenceOf({ mean, average, isSeen }: UsualTraffic, before = 0): number {
  const { maxRecent, minForecast, firstDay } = TUNING.surge;
  const forecast = clamp(before, isSeen ? mean : firstDay * mean, maxRecent * Math.max(mean, average));
  return isSeen ? Math.max(Math.sqrt(forecast * average), minForecast * forecast) : forecast;
}

/** The tasks in the hour before `local`, given those that have ended since. */
export function rateBefore({ hours, hour: latest }: Traffic, local: number, tasksSince: number): number {
  const first = Math.floor(local / HOUR) - 1;
  let tasks = -tasksSince;
  for (let hour = Math.max(first, latest - RING + 1); hour <= latest; hour++)
    tasks += (hours[cellOf(hour, COLUMNS.tasks)] as number) * (hour === first ? first + 2 - local / HOUR : 1);
  return Math.max(0, tasks);
}

/** From the present hour, and an hour either way, on earlier days. */
function usualOf(traffic: Traffic): UsualTraffic {
  const { hour, hours, firstHour, highestRate, accepted, usual } = traffic;
  const column = (which: number, from: number, to: number): number[] =>
    Array.from({ length: Math.max(0, to - from) }, (_, step) => hours[cellOf(from + step, which)] as number);
  const acceptedRate = accepted && hour - accepted.hour < 24 ? accepted.rate : 0;
  const active = column(COLUMNS.tasks, 0, RING).filter((tasks) => tasks > 0);
  // Work that comes in sessions may come at any hour, and as fast as it ever has.
  const isSporadic = active.length < Math.min(RING, hour - firstHour - 3) / 3;
  // The mean is winsorised, so that an earlier flood does not raise it. It outlasts a silence as long as the ring.
  const cap = active.sort((a, b) => a - b)[Math.floor(0.95 * active.length)] ?? 0;
  const total = active.reduce((sum, tasks) => sum + Math.min(cap, tasks), 0);
  const average = per(total, active.length) || usual.average;
  if (hour - 24 < firstHour) {
    // With no day to go by, the busiest hour so far stands in. The last one may hold a flood's own start.
    const mean = Math.max(usual.mean, acceptedRate, ...column(COLUMNS.tasks, firstHour, hour - 1));
    const peak = Math.max(isSporadic ? highestRate : 0, ...column(COLUMNS.peak, firstHour, hour - 1));
    return { mean, average, peak, isSeen: false };
  }
  const around = (which: number): number[][] =>
    [-1, 0, 1].map((step) => earlierDays(traffic, hour + step, which).map(([value]) => value));
  const [earlier = 0, median = 0, later = 0] = around(COLUMNS.tasks).map((days) => medianOf(sorted(days)));
  // What came yesterday, a week ago or twice may be a schedule, or may have been a flood, so it counts half.
  const peaks = around(COLUMNS.peak).flatMap((days) => [
    medianOf(sorted(days)),
    Math.max(days[0] ?? 0, days[6] ?? 0, days.toSorted((a, b) => b - a)[1] ?? 0) / 2,
  ]);
  return {
    mean: Math.max(median, (earlier + median + later) / 3, TUNING.surge.minMean * average, acceptedRate),
    average,
    peak: Math.max(...peaks, isSporadic || median === 0 ? highestRate : 0),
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
    // This halves in a week.
    traffic.deepestLull *= 0.996;
    traffic.hour = hour;
    traffic.usual = usualOf(traffic);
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
  // A few tasks come together by chance, which makes no peak.
  if (traffic.recentTasks > TUNING.surge.chanceTasks) keepHighest(traffic, COLUMNS.peak, rate);
  // The first hour is seldom whole, so at first the rate so far stands in.
  if (traffic.hour <= traffic.firstHour + 1 && !hasHistory)
    traffic.usual.mean = Math.max(1, rate / 2, hours[cellOf(hour, COLUMNS.tasks)] as number);
}

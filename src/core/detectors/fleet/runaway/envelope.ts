// How large the ended tasks of one kind get.
import { DAY } from '../../../records/time.ts';
import { addSums, type CostSums, emptySums } from '../../../rollup/sums.ts';
import { type Measure, MEASURES } from './measures.ts';

export interface Envelope {
  sums: CostSums;
  /** For each measure: the tasks in which it was above zero, and the sums of its log and of that log's square. */
  count: number[];
  sum: number[];
  squares: number[];
  /** The largest of each measure on each of the latest days with tasks, the newest first. */
  peaks: number[][];
  from: number;
  to: number;
}

const KEPT_DAYS = 15;
const KEPT_EACH_DAY = 0.85;
/** With this many tasks, the largest seen says more than a fitted curve does. */
const MANY_TASKS = 2000;
const FAR_TAIL = 4.75;

const zeros = (): number[] => MEASURES.map(() => 0);

export function emptyEnvelope(from: number): Envelope {
  return { sums: emptySums(), count: zeros(), sum: zeros(), squares: zeros(), peaks: [], from, to: 0 };
}

export function widen(
  envelope: Envelope,
  values: readonly number[],
  sums: CostSums | undefined,
  time: number,
): void {
  if (Math.floor(time / DAY) > Math.floor(envelope.to / DAY) || envelope.peaks.length === 0) {
    const times = envelope.sums.tasks > 2 * MANY_TASKS ? KEPT_EACH_DAY : 1;
    envelope.sums = addSums(emptySums(), envelope.sums, times);
    for (const field of ['count', 'sum', 'squares'] as const)
      envelope[field] = envelope[field].map((value) => value * times);
    envelope.peaks = [zeros(), ...envelope.peaks].slice(0, KEPT_DAYS);
  }
  const {
    count,
    sum,
    squares,
    peaks: [today = []],
  } = envelope;
  envelope.to = time;
  if (sums) addSums(envelope.sums, sums);
  values.forEach((value, index) => {
    if (!(value > 0 && value < Infinity)) return;
    const log = Math.log(value);
    count[index] = (count[index] ?? 0) + 1;
    sum[index] = (sum[index] ?? 0) + log;
    squares[index] = (squares[index] ?? 0) + log * log;
    today[index] = Math.max(today[index] ?? 0, value);
  });
}

/** The geometric mean of the tasks that have the measure at all. */
export function typicalOf({ count, sum }: Envelope, index: number): number {
  return count[index] ? Math.exp((sum[index] ?? 0) / count[index]) : 0;
}

/** After the first days it is the second highest day's, so that one bad day does not hide the next. */
export function peakOf({ peaks }: Envelope, index: number): number {
  let [highest, second] = [0, 0];
  for (const day of peaks) {
    const peak = day[index] ?? 0;
    second = Math.max(second, Math.min(highest, peak));
    highest = Math.max(highest, peak);
  }
  return peaks.length > 3 ? second : highest;
}

export function limitOf(envelope: Envelope, measure: Measure, index: number, factor: number): number {
  const count = envelope.count[index] ?? 0;
  const typical = typicalOf(envelope, index);
  const deviation =
    count > 1 ? Math.sqrt(Math.max(0, (envelope.squares[index] ?? 0) / count - Math.log(typical) ** 2)) : 0;
  // A short history has not met its hardest task yet, so a lognormal's far tail stands in for it.
  const unseen =
    envelope.sums.tasks < MANY_TASKS && measure.timesTypical > 0
      ? typical * Math.exp(FAR_TAIL * Math.min(1.5, deviation))
      : 0;
  // Where few tasks have the measure, as with one tool again and again, a large value is not a matter of size.
  const usual = measure.timesTypical * typical * Math.min(1, count / envelope.sums.tasks) ** 2;
  return Math.max(
    measure.floor,
    factor * peakOf(envelope, index),
    usual,
    count > envelope.sums.tasks / 2 ? unseen : 0,
  );
}

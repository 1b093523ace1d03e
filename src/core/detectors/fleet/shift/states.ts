// The state of each of an agent's series, for people to read when all is well too.
import type { SeriesState } from '../../../records/outputs.ts';
import { MINUTE } from '../../../records/time.ts';
import { per } from '../../../rollup/sums.ts';
import type { ShiftSettings } from '../settings.ts';
import { digestOf } from './account.ts';
import type { Baseline } from './baseline.ts';
import type { Bucket } from './bucket.ts';
import { Lens } from './evidence.ts';
import { at, CACHE_DISCOUNT, CALLS, type Gauge, GAUGES, OUTAGE, zeros } from './gauges.ts';
import { isJudged } from './handover.ts';
import { compareSums, read } from './readings.ts';
import { minShift } from './search.ts';
import type { Watch } from './state.ts';

/** An agent with too little history shows these alone, so that a passing name costs few rows. */
const HEADLINES: readonly string[] = ['mad/cost', 'mad/calls', 'percentile/task_cost', 'rate/completion'];
/** The figures shown are those of the latest tasks: at least this many, and all from this long. */
const [SHOWN_TASKS, SHOWN_TIME] = [20, 5 * MINUTE];

type Figures = Pick<SeriesState, 'observed' | 'expected' | 'low' | 'high' | 'score' | 'baseline'>;

const NO_FIGURES: Figures = {
  observed: undefined,
  expected: undefined,
  low: undefined,
  high: undefined,
  score: undefined,
  baseline: {},
};

function latestOf(buckets: readonly Bucket[], clock: number): Bucket[] {
  let tasks = 0;
  const older = buckets.findLastIndex(({ digest, end }) => {
    const isEnough = tasks >= SHOWN_TASKS && end < clock - SHOWN_TIME;
    tasks += digest.tasks;
    return isEnough;
  });
  return buckets.slice(older + 1);
}

/** What the metric would read if its gauge moved by `shift`. */
function moved(gauge: Gauge, expected: number, shift: number, costDeviation: number): number {
  const share = (value: number): number => Math.min(1, Math.max(0, value));
  if (gauge.id === 'mad/cache')
    return share((1 - (1 - CACHE_DISCOUNT * expected) * Math.exp(shift)) / CACHE_DISCOUNT);
  if (gauge.id === 'mad/fan_out') return Math.max(0, (1 + expected) * Math.exp(shift) - 1);
  // A tenth of the tasks make the tail, so their own shift is several times the mean one.
  if (gauge.id === 'percentile/task_cost') return expected * Math.exp(Math.min(3, 3 * shift) * costDeviation);
  return gauge.scale === 'log'
    ? expected * Math.exp(shift)
    : share(expected + (gauge.inverse ? -shift : shift));
}

function createReader(watch: Watch, baseline: Baseline): (index: number, settings: ShiftSettings) => Figures {
  const window = latestOf(watch.recent.buckets, watch.recent.clock);
  const digest = digestOf(window);
  const { before, after } = compareSums(baseline, digest);
  const costDeviation = Math.sqrt(new Lens(baseline, 0, 1).noise.variance);
  const calls = new Lens(baseline, CALLS, 1);
  const callsShift = calls.weigh(calls.sweep(window)).shift;
  return (index, settings) => {
    const lens = new Lens(baseline, index, 1);
    const { gauge, noise } = lens;
    const { tasks, error, score } = lens.weigh(lens.sweep(window));
    const expected = read(gauge, { sums: before, digest: baseline.digest });
    const figures = {
      sigma: Math.sqrt(noise.variance),
      wander: Math.sqrt(noise.wander),
      customers: baseline.digest.customers.size,
    };
    if (tasks === 0 || expected === undefined) return { ...NO_FIGURES, expected, baseline: figures };
    const reach = Math.min(5, Math.max(settings.threshold * error, minShift(gauge, settings)));
    const { low, high } = window.at(-1)?.allowance ?? { low: zeros(), high: zeros() };
    const byLength = at(baseline.slopes, index) * callsShift;
    const edges = [at(low, index) - reach, at(high, index) + reach].map((shift) =>
      moved(gauge, expected, shift + byLength, costDeviation),
    );
    return {
      observed: read(gauge, { sums: after, digest }),
      expected,
      low: Math.min(...edges),
      high: Math.max(...edges),
      score: gauge.inverse ? -score : score,
      baseline: figures,
    };
  };
}

export function stateOf({ recent }: Watch, index: number): SeriesState['state'] {
  if (!recent.isReady || !isJudged(recent.handover, index)) return 'insufficient_data';
  if (recent.episode?.standing.get(index)?.severity) return 'firing';
  return recent.pending.has(index) ? 'pending' : 'normal';
}

/** The tasks still needed, at the pace so far. */
function missingTasks({ recent, baseline, fleet }: Watch, samples: number): number {
  if (recent.handover) return Math.max(1, fleet.min_tasks - recent.handover.samples.length);
  const span = baseline ? baseline.to - baseline.from : 0;
  const forTime = per(samples, Math.max(span, MINUTE)) * (fleet.min_history - span);
  return Math.ceil(Math.max(1, fleet.min_tasks - samples, span > 0 ? forTime : 0));
}

/** `shown` has the gauges that have been published before. A series that has only ever read zero is left out. */
export function publishStates(watch: Watch, shown: Set<number>, isGone = false): void {
  const { recent, baseline, scope, now } = watch;
  const samples = Math.round((baseline?.digest.tasks ?? 0) + recent.seeds.length);
  const missing = missingTasks(watch, samples);
  const figuresOf = baseline && recent.isReady && !isGone ? createReader(watch, baseline) : undefined;
  GAUGES.forEach((gauge, index) => {
    const settings = watch.members[index]?.settings;
    const state = isGone || !settings ? 'gone' : stateOf(watch, index);
    const isLearning = state === 'insufficient_data';
    const figures = (settings && !isLearning ? figuresOf?.(index, settings) : undefined) ?? NO_FIGURES;
    const isWorthShowing =
      HEADLINES.includes(gauge.id) ||
      state === 'firing' ||
      (index !== OUTAGE && Boolean(figures.observed || figures.expected));
    if (!shown.has(index) && (state === 'gone' || !isWorthShowing)) return;
    if (state === 'gone') shown.delete(index);
    else shown.add(index);
    watch.publish({
      kind: 'series',
      detector: gauge.id,
      metric: gauge.metric,
      scope,
      time: now,
      state,
      ...figures,
      samples,
      missing: isLearning ? missing : 0,
    });
  });
}

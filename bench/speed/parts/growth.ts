// CPU for each span in the steady state, at the usual size and at ten times it.
import { inTurns, median, printHead, printRow, rounded, withSpread } from '../figures.ts';
import { USUAL } from '../load.ts';
import { startSteady, steadyTrial } from '../steady.ts';

/** Each has its name, its usual value, and what makes it ten times larger. */
const SIZES = {
  customers: ['Agents × customers', USUAL.agents * USUAL.customers, { customers: 10 * USUAL.customers }],
  inFlight: ['Tasks in flight', USUAL.inFlight, { inFlight: 10 * USUAL.inFlight }],
  budgets: ['Budgets, each by customer', 1, { budgets: 10 }],
  taskSpans: ['Spans in a trace', USUAL.taskSpans, { taskSpans: 10 * USUAL.taskSpans }],
};

export async function growth({ runs, seconds, rate, sizes = Object.keys(SIZES) }) {
  const trial = ({ budgets, ...changes }) =>
    steadyTrial(
      () => startSteady(budgets),
      { rate, ...changes },
      ({ send }) => send(seconds),
    );
  // Side by side, since the machine's speed drifts by more than the change that is measured.
  const pair = (size) => async () => {
    const [usual, large] = await Promise.all([trial({}), trial(SIZES[size][2])]);
    const [before, after] = [usual, large].map(({ perCpuSecond }) => 1e6 / perCpuSecond);
    const result = { before, after, change: 100 * (after / before - 1), peakMemory: large.peakMemory };
    console.error(size, result);
    return result;
  };
  const results = await inTurns(Object.fromEntries(sizes.map((size) => [size, pair(size)])), runs);
  printHead('Size', 'Usual', 'µs a span', 'At ten times', 'Change, %', 'Peak MiB at ten times');
  for (const size of sizes) {
    const [name, usual] = SIZES[size];
    const [before, after, peak] = ['before', 'after', 'peakMemory'].map((field) =>
      median(results[size], field),
    );
    printRow(
      name,
      ...[usual, before, after].map(rounded),
      withSpread(results[size], 'change'),
      rounded(peak),
    );
  }
}

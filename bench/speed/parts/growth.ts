// CPU for each span at the usual size, and at ten times it.
import { DAY } from '../../../src/core/records/time.ts';
import { startBurnline } from '../burnline.ts';
import { inTurns, median, printHead, printRow, rounded } from '../figures.ts';
import { makeLoad, USUAL } from '../load.ts';
import { overHttp, trial, untilDone } from '../trial.ts';

const sum = (a, b) => Object.fromEntries(Object.keys(a).map((name) => [name, a[name] + b[name]]));

const withShape = (shape, settings) => () => trial(() => startBurnline(settings), makeLoad(shape));

function withBudgets(spans, count) {
  const budget = { by: ['customer'], period: 'month', limit_usd: 1e6 };
  const budgets = Object.fromEntries(Array.from({ length: count }, (_, index) => [`b${index}`, budget]));
  return withShape({ spans }, { budgets });
}

/** The history is loaded first, and is not counted. */
function withHistory(spans, days) {
  const start = USUAL.start - (days + 1) * DAY;
  return () => {
    const history = makeLoad({ spans: (days * DAY) / 2000, rate: 0.5, inFlight: 4, start, seed: 2 });
    const load = makeLoad({ spans });
    const before = async (service) => {
      await overHttp(service, history);
      await untilDone(service, history);
      service.expected = { ...sum(history.totals, load.totals), spans: history.spans + load.spans };
    };
    return trial(startBurnline, load, { before });
  };
}

export async function growth({ runs, spans }) {
  const results = await inTurns(
    {
      usual: withShape({ spans }),
      spans: withShape({ spans: 10 * spans }),
      customers: withShape({ spans, customers: 10 * USUAL.customers }),
      inFlight: withShape({ spans, inFlight: 10 * USUAL.inFlight }),
      taskSpans: withShape({ spans, taskSpans: 10 * USUAL.taskSpans }),
      oneDay: withHistory(spans, 1),
      tenDays: withHistory(spans, 10),
      oneBudget: withBudgets(spans, 1),
      tenBudgets: withBudgets(spans, 10),
    },
    runs,
  );
  printHead('Size', 'Usual', 'µs a span', 'At ten times', 'Change', 'Peak MiB at ten times');
  for (const [name, size, usual, larger] of [
    ['Spans', spans, 'usual', 'spans'],
    ['Agents × customers', USUAL.agents * USUAL.customers, 'usual', 'customers'],
    ['Tasks in flight', USUAL.inFlight, 'usual', 'inFlight'],
    ['Spans in a trace', USUAL.taskSpans, 'usual', 'taskSpans'],
    ['Days of history', 1, 'oneDay', 'tenDays'],
    ['Budgets, each by customer', 1, 'oneBudget', 'tenBudgets'],
  ]) {
    const [before, after] = [usual, larger].map((job) => 1e6 / median(results[job], 'perCpuSecond'));
    const change = (after / before - 1).toLocaleString('en-US', { style: 'percent', signDisplay: 'always' });
    printRow(
      name,
      ...[size, before, after].map(rounded),
      change,
      rounded(median(results[larger], 'peakMemory')),
    );
  }
}

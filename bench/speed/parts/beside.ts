// burnline, a Collector and the floor, in turns, on the same bytes.
import { inTurns, median, printHead, printRow, rounded, withSpread } from '../figures.ts';
import { makeLoad } from '../load.ts';
import { CONTENDERS, trial } from '../trial.ts';

const FORMS = {
  lean: {},
  prompts: { prompts: true },
  'lean, gzip': { gzip: true },
  'prompts, gzip': { prompts: true, gzip: true },
};

export async function beside({ runs, spans }) {
  printHead('Form', 'Contender', 'Spans per CPU-second', 'Ratio', 'Peak MiB', 'Ack p50, ms', 'Ack p99, ms');
  for (const [form, shape] of Object.entries(FORMS)) {
    const load = makeLoad({ ...shape, spans });
    const jobs = Object.entries(CONTENDERS).map(([name, start]) => [name, () => trial(start, load)]);
    const results = await inTurns(Object.fromEntries(jobs), runs);
    const yardstick = median(results['Collector, grouped'], 'perCpuSecond');
    for (const [name, result] of Object.entries(results)) {
      const ratio = (median(result, 'perCpuSecond') / yardstick).toFixed(2);
      const others = ['peakMemory', 'p50', 'p99'].map((field) => rounded(median(result, field)));
      printRow(form, name, withSpread(result, 'perCpuSecond'), ratio, ...others);
    }
  }
}

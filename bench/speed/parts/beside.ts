// burnline and a Collector in the steady state, side by side, on the same spans.
import { inTurns, median, printHead, printRow, rounded, withSpread } from '../figures.ts';
import { startSteady, steadyTrial } from '../steady.ts';
import { CONTENDERS } from '../trial.ts';

const YARDSTICK = 'Collector, grouped';
const FORMS = {
  lean: {},
  'lean, gzip': { gzip: true },
  prompts: { prompts: true },
  'prompts, gzip': { prompts: true, gzip: true },
};

async function eachForm({ send }, seconds) {
  const results = {};
  for (const [form, shape] of Object.entries(FORMS)) results[form] = await send(seconds, shape);
  return results;
}

export async function beside({ runs, seconds, rate, all }) {
  const trial = (start) => steadyTrial(start, { rate }, (stream) => eachForm(stream, seconds));
  // Side by side, since the machine's speed drifts by more than the contenders differ.
  const pair = (start) => () => Promise.all([trial(start), trial(CONTENDERS[YARDSTICK])]);
  const contenders = Object.entries({ ...(all && CONTENDERS), burnline: startSteady });
  const jobs = contenders.filter(([name]) => name !== YARDSTICK).map(([name, start]) => [name, pair(start)]);
  const results = await inTurns(Object.fromEntries(jobs), runs);

  printHead(
    'Form',
    'Contender',
    'Spans per CPU-second',
    'Ratio',
    'Spans a second',
    'Peak MiB',
    'Ack p50, ms',
    'Ack p99, ms',
  );
  for (const form of Object.keys(FORMS)) {
    const print = (name, pairs, side) => {
      const own = pairs.map((both) => both[side][form]);
      const ratios = pairs.map((both, run) => ({
        ratio: own[run].perCpuSecond / both[1][form].perCpuSecond,
      }));
      const others = ['perSecond', 'peakMemory', 'p50', 'p99'].map((field) => rounded(median(own, field)));
      printRow(
        form,
        name,
        withSpread(own, 'perCpuSecond'),
        side ? '' : withSpread(ratios, 'ratio'),
        ...others,
      );
    };
    for (const [name, pairs] of Object.entries(results)) print(name, pairs, 0);
    print(YARDSTICK, results.burnline, 1);
  }
}

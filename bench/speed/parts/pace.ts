// On a fixed schedule: half of the top rate, and twice it.
import { startBurnline } from '../burnline.ts';
import { inTurns, median, printHead, printRow, rounded, withSpread } from '../figures.ts';
import { makeLoad, REQUEST_SPANS } from '../load.ts';
import { httpSender, sendPaced } from '../senders.ts';
import { trial } from '../trial.ts';

/** Long enough for many commits and collections at twice the top rate. */
const LENGTH = 4;

async function pacedTrial(load, rate) {
  const acknowledged = { ...load, totals: {} };
  const memory = [];
  async function send(service) {
    const sampler = setInterval(() => memory.push(service.memory()), 100);
    const sender = httpSender(service.ports.otlp, load.shape);
    const result = await sendPaced(sender, load.bodies, rate / REQUEST_SPANS);
    clearInterval(sampler);
    // Whatever was refused, exactly the rest must be counted.
    const sizeOf = (index) => Math.min(REQUEST_SPANS, load.spans - index * REQUEST_SPANS);
    acknowledged.totals = result.refusals > 0 ? {} : load.totals;
    acknowledged.spans = result.taken.reduce((sum, index) => sum + sizeOf(index), 0);
    return result;
  }
  const result = await trial(startBurnline, acknowledged, { send });
  const at = (share) => memory[Math.floor(share * (memory.length - 1))];
  return { ...result, refused: (100 * result.refusals) / load.bodies.length, midway: at(0.5), end: at(1) };
}

export async function pace({ runs, spans }) {
  const load = makeLoad({ spans: spans * LENGTH });
  const { top } = await inTurns({ top: () => trial(startBurnline, load) }, runs);
  const rate = median(top, 'perSecond');
  console.log(`\nThe top rate is ${withSpread(top, 'perSecond')} spans a second.`);
  const results = await inTurns(
    { Half: () => pacedTrial(load, rate / 2), Twice: () => pacedTrial(load, rate * 2) },
    runs,
  );
  printHead('Offered', 'Ack p50, ms', 'Ack p99, ms', 'Refused, %', 'MiB midway', 'MiB at the end');
  for (const [name, result] of Object.entries(results)) {
    const others = ['refused', 'midway', 'end'].map((field) => rounded(median(result, field)));
    printRow(name, withSpread(result, 'p50'), withSpread(result, 'p99'), ...others);
  }
}

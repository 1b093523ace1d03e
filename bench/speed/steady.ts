// The steady state: baselines learned, a budget by customer, and old traces expiring while live spans come.
import { setTimeout as sleep } from 'node:timers/promises';
import { HOUR, SECOND } from '../../src/core/records/time.ts';
import { startBurnline } from './burnline.ts';
import { quantile } from './figures.ts';
import { bodiesOf, noTotals, REQUEST_SPANS, USUAL } from './load.ts';
import { httpSender, sendAll } from './senders.ts';
import { untilRight } from './trial.ts';

/** A trace is forgotten 20 seconds after its last span, and not an hour, so that as many go as come. */
const TASKS = { quiet_timeout: '15s', horizon: '5s' };
const BUDGET = { by: ['customer'], period: 'month', limit_usd: 9e6 };
const HISTORY = { spans: 20_000, rate: 2.5, inFlight: 4 };
/** In seconds. Some code runs only once a minute, or when traces expire, and is compiled after that. */
const WARM_UP = 70;

export function startSteady(budgets = 1) {
  return startBurnline({
    processors: { tasks: TASKS },
    budgets: Object.fromEntries(Array.from({ length: budgets }, (_, index) => [`b${index}`, BUDGET])),
  });
}

/** Gives each request when its last span has ended. */
async function* live(shape, totals) {
  let sent = 0;
  for (const body of bodiesOf(shape, totals)) {
    const wait = shape.start + ((sent += REQUEST_SPANS) * SECOND) / shape.rate - Date.now();
    if (wait > 0) await sleep(wait);
    yield body;
  }
}

async function expectLearned({ get }, agents) {
  const { series } = await get('/v1/series?detector=shift/cost');
  const learned = series.filter(({ state }) => state !== 'insufficient_data').length;
  if (learned < agents) throw new Error(`Only ${learned} of ${agents} agents have a baseline.`);
}

/** Sends a contender its history and warms it up. Then `send` measures a stretch, and `check` holds it to the totals. */
export async function warmUp(contender, changes) {
  const totals = noTotals();
  const usual = { ...USUAL, ...changes };
  let seed = 1;

  async function send(seconds, form = {}) {
    const shape = { ...usual, ...form, spans: seconds * usual.rate, start: Date.now(), seed: ++seed };
    let peakMemory = 0;
    const sampler = setInterval(() => (peakMemory = Math.max(peakMemory, contender.memory())), 200);
    const cpuBefore = contender.cpuSeconds();
    const { acknowledgements } = await sendAll(httpSender(contender.ports.otlp, shape), live(shape, totals));
    const cpuSeconds = contender.cpuSeconds() - cpuBefore;
    clearInterval(sampler);
    return {
      perCpuSecond: shape.spans / cpuSeconds,
      perSecond: (shape.spans * SECOND) / (Date.now() - shape.start),
      peakMemory,
      p50: quantile(acknowledgements, 0.5),
      p99: quantile(acknowledgements, 0.99),
    };
  }

  const history = { ...usual, ...HISTORY, start: Date.now() - 2.25 * HOUR };
  await sendAll(httpSender(contender.ports.otlp, history), bodiesOf(history, totals));
  await send(WARM_UP);
  if ('storedUntil' in contender) await expectLearned(contender, usual.agents);
  return { send, totals, check: () => untilRight(contender, totals) };
}

/** No figure comes back unless the totals are right. */
export async function steadyTrial(startContender, changes, measure) {
  const contender = await startContender();
  try {
    const stream = await warmUp(contender, changes);
    const result = await measure(stream, contender);
    await stream.check();
    return result;
  } finally {
    await contender.stop();
  }
}

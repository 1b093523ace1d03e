// How long a reservation takes, at rest and beside half the top rate of spans, and how exactly a budget is spent.
// Run `npm run bench -- reservations`. `--cluster` measures two instances and a broker in place of the local host.
import { closeSync, fdatasyncSync, openSync, writeSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { availableParallelism, loadavg } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { startKafka } from '../scripts/kafka/broker.mjs';
import { spendAll } from '../test/support/spenders.ts';
import { Rig } from './cluster/rig.ts';
import { startBurnline } from './speed/burnline.ts';
import { printHead, printRow, quantile, rounded } from './speed/figures.ts';
import { makeLoad, USUAL } from './speed/load.ts';
import { prepareSender } from './speed/paced-sender.ts';
import { temporaryFolder } from './speed/process.ts';
import { httpSender, sendAll } from './speed/senders.ts';

const { values: options } = parseArgs({
  options: {
    cluster: { type: 'boolean' },
    seconds: { type: 'string', default: '15' },
    rate: { type: 'string' },
  },
});
const SECONDS = Number(options.seconds);
const CALLS_PER_SECOND = options.cluster ? 20 : 100;
/** In seconds. Until the first tasks have settled and that code is compiled, the compiler competes for the cores. */
const WARM_UP = 40;
const TOP_RATE_SPANS = 300_000;
const enforced = { period: 'month', mode: 'enforce' };
const budgets = {
  customers: { ...enforced, by: ['customer'], limit_usd: 1e6, overrides: { capped: 5 } },
  everything: { ...enforced, limit_usd: 9e6 },
};

async function startLocal() {
  const { ports, stop } = await startBurnline({ budgets });
  return { apis: [`http://127.0.0.1:${ports.api}`], otlp: ports.otlp, stop };
}

async function startCluster() {
  const kafka = await startKafka();
  const rig = new Rig(kafka.brokers, {}, () => ({ budgets }));
  const stop = () => rig.close().finally(() => kafka.stop());
  const instances = await rig.start(2).catch((error) => stop().then(() => Promise.reject(error)));
  return { apis: instances.map(({ api }) => api), otlp: Number(new URL(instances[0].otlp).port), stop };
}

/** The queue that it may leave behind is why this service is not the one that is timed. */
async function measureTopRate() {
  const load = makeLoad({ spans: TOP_RATE_SPANS, start: Date.now() - 60_000 });
  const service = await startLocal();
  const began = performance.now();
  await sendAll(httpSender(service.otlp, load.shape), load.bodies);
  const rate = load.spans / ((performance.now() - began) / 1000);
  await service.stop();
  return rate;
}

/** It closes an idle connection before the service does. */
const agent = new Agent({ keepAlive: true, timeout: 3000 });
const post = (url, body) =>
  new Promise((resolve, reject) => {
    request(url, { method: 'POST', agent }, (response) =>
      response.resume().on('end', () => resolve(response.statusCode)),
    )
      .on('error', reject)
      .end(JSON.stringify(body));
  });

const percentilesOf = (times) => [0.5, 0.9, 0.99].map((share) => rounded(quantile(times, share)));

let serial = 0;

/** On a fixed schedule, so that a slow answer holds no later request back. Each is committed, as a call would be. */
async function timeReservations({ apis }, seconds) {
  const call = { model: 'gpt-4o', input_tokens: 3000, max_output_tokens: 1000 };
  const [times, calls, began] = [[], [], performance.now()];
  let failed = 0;
  const reserve = async (index) => {
    const [url, id] = [`${apis[index % apis.length]}/v1/reservations`, `call-${serial++}`];
    const scope = { agent: 'agent-0', customer: `customer-${1 + (index % USUAL.customers)}` };
    const sent = performance.now();
    if ((await post(url, { id, scope, call })) !== 201) return failed++;
    times.push(performance.now() - sent);
    await post(`${url}/${id}/commit`, { usage: { input_tokens: 3000, output_tokens: 250 } });
  };
  for (let index = 0; index < seconds * CALLS_PER_SECOND; index++) {
    await sleep(Math.max(0, began + (index * 1000) / CALLS_PER_SECOND - performance.now()));
    calls.push(reserve(index));
  }
  await Promise.all(calls);
  return [times.length, failed, ...percentilesOf(times)];
}

/** No reservation can be faster than one durable write. */
async function timeDisk(seconds) {
  const { folder, remove } = temporaryFolder();
  const [file, times] = [openSync(join(folder, 'probe'), 'w'), []];
  while (times.length < seconds * CALLS_PER_SECOND) {
    await sleep(1000 / CALLS_PER_SECOND);
    const began = performance.now();
    writeSync(file, Buffer.alloc(400));
    fdatasyncSync(file);
    times.push(performance.now() - began);
  }
  closeSync(file);
  remove();
  return percentilesOf(times);
}

const rate = Number(options.rate ?? (options.cluster ? 2000 : (await measureTopRate()) / 2));
const service = await (options.cluster ? startCluster() : startLocal());
try {
  console.log(`Node.js ${process.version}, ${availableParallelism()} cores, load ${rounded(loadavg()[0])}.`);
  const { cents, calls, falseRefusals } = await spendAll(
    service.apis,
    { customer: 'capped' },
    { limit: 500 },
  );
  printHead('Workers', 'Calls', 'Spent of $5.00', 'Overshoot', 'False refusals');
  printRow(
    20,
    calls,
    `$${(cents / 100).toFixed(2)}`,
    `$${(Math.max(0, cents - 500) / 100).toFixed(2)}`,
    falseRefusals,
  );

  printHead('Spans a second', 'Granted', 'Failed', 'p50, ms', 'p90, ms', 'p99, ms');
  const send = await prepareSender(service.otlp, rate, WARM_UP + SECONDS);
  const sending = send();
  await timeReservations(service, WARM_UP);
  const figures = await timeReservations(service, SECONDS);
  printRow(rounded(rate * (await sending)), ...figures);
  printRow(0, ...(await timeReservations(service, SECONDS / 2)));
  if (!options.cluster) printRow('A bare write to disk', '', '', ...(await timeDisk(SECONDS / 2)));
} finally {
  agent.destroy();
  await service.stop();
}

// How long after kill -9 the others have taken over, with 10,000 series in the state.
import { ok } from 'node:assert';
import { startKafka } from '../../scripts/kafka/broker.mjs';
import { STAGES } from '../../src/core/topology.ts';
import { MINUTE } from '../../src/core/records/time.ts';
import { Connection } from '../../src/kafka/connection.ts';
import { inBatches, modelCall, otlpProtobuf, span, T0, task } from '../../test/support/spans.ts';
import { Rig, until } from './rig.ts';
import { readState, sum } from './state.ts';

const [AGENTS, CUSTOMERS] = [100, 100];
const HISTORY_MINUTES = 3;
const detectors = { 'mad/each': { metric: 'task_cost', by: ['agent', 'customer'] } };

const kafka = await startKafka();
const rig = new Rig(kafka.brokers, {}, () => ({ detectors }));
const connection = new Connection({ brokers: kafka.brokers, client_id: 'bench' });

async function send(spans) {
  for (const batch of inBatches(spans, 2000))
    await until(async () => ok((await rig.running[0].send(otlpProtobuf(batch))).ok));
}

const streamTime = async () => Date.parse((await rig.running[0].get('/v1/status')).stream_time);

/** A view's stream time moves only while every source and every shard commits. */
async function moveTimeTo(end) {
  await send([span({ end })]);
  await until(async () => ok((await streamTime()) >= end), 20 * MINUTE);
}

async function countSeries() {
  let count = 0;
  for (let offset = 0; offset !== null;) {
    const page = await rig.running[0].get(`/v1/series?limit=1000&offset=${offset}`);
    count += page.series.length;
    offset = page.next_offset;
  }
  return count;
}

try {
  const instances = await rig.start(3);
  for (let minute = 0; minute < HISTORY_MINUTES; minute++) {
    const tasks = Array.from({ length: AGENTS * CUSTOMERS }, (_, index) =>
      task({
        agent: `agent-${index % AGENTS}`,
        customer: `customer-${Math.floor(index / AGENTS)}`,
        start: T0 + minute * MINUTE + 5 * index,
        steps: [modelCall({ input: 1000 + ((index + 37 * minute) % 200) })],
      }),
    );
    await send(tasks.flat());
  }
  await moveTimeTo(T0 + (HISTORY_MINUTES + 2) * MINUTE);
  const state = [];
  for (const stage of STAGES) state.push(...(await readState(connection, rig.id, stage)));
  const megabytes = (field) => Math.round(sum(state.map((partition) => partition[field])) / 1e6);
  console.log({ series: await countSeries(), live_mb: megabytes('live'), log_mb: megabytes('held') });

  for (const victim of instances) {
    const [{ jobs }, before, killedAt] = [victim, await streamTime(), Date.now()];
    await victim.stop('SIGKILL');
    await moveTimeTo(before + MINUTE);
    console.log(`${((Date.now() - killedAt) / 1000).toFixed(1)} s for the shards ${jobs.join(' ')}`);
    await victim.start();
    await rig.settled();
    await moveTimeTo((await streamTime()) + MINUTE);
  }
} finally {
  connection.close();
  await rig.close();
  await kafka.stop();
}

// CPU per span with one instance and with three, and how the state is shared. Linux only.
// `--earlier FOLDER` also measures the build of another release, with the last count of instances, on the same broker.
import { deepStrictEqual, ok } from 'node:assert';
import { EventEmitter, once } from 'node:events';
import { mkdirSync, readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { startKafka } from '../../scripts/kafka/broker.mjs';
import { parseConfig } from '../../src/config/load.ts';
import { MINUTE, SECOND } from '../../src/core/records/time.ts';
import { STAGES } from '../../src/core/topology.ts';
import { startThread } from '../../src/hosts/cluster/thread.ts';
import { createTopic } from '../../src/kafka/admin.ts';
import { Connection } from '../../src/kafka/connection.ts';
import { write } from '../../src/kafka/writer.ts';
import { otlpProtobuf, span, T0 } from '../../test/support/spans.ts';
import { BIN } from '../speed/burnline.ts';
import { bodiesOf, noTotals, REQUEST_SPANS, USUAL } from '../speed/load.ts';
import { cpuSecondsOf, Rig, until } from './rig.ts';
import { readState, sum } from './state.ts';

const { values } = parseArgs({
  options: {
    instances: { type: 'string', default: '1,3' },
    spans: { type: 'string', default: '1331200' },
    earlier: { type: 'string' },
    rate: { type: 'string', default: '10000' },
  },
});
const PARTITIONS = 6;
const SHAPE = { ...USUAL, spans: Number(values.spans), rate: Number(values.rate) };
/** These bodies are not measured. They last over a minute, since some code runs only that often and is compiled then. */
const WARM_UP = Math.round(SHAPE.spans / REQUEST_SPANS / 2);
/** A last span, late enough to settle every task. */
const CLOSING = T0 + (SHAPE.spans / SHAPE.rate) * SECOND + 2 * MINUTE;
const IDLE = 10 * SECOND;

const totals = noTotals();
const bodies = [...bodiesOf(SHAPE, totals)];
const measured = SHAPE.spans - WARM_UP * REQUEST_SPANS;
const kafka = await startKafka({
  properties: { 'log.retention.check.interval.ms': 60 * MINUTE, 'log.cleaner.backoff.ms': 60 * MINUTE },
});
const { brokers } = kafka;
const connection = new Connection({ brokers, client_id: 'bench' });

const round = (number) => Number(number.toPrecision(3));
const percentages = (numbers) => numbers.map((number) => Math.round((100 * number) / sum(numbers))).join(' ');

/** At the rate of the spans' own times, with no key, so that each trace is scattered over the partitions. */
async function feed(topic, some) {
  const began = Date.now();
  for (const [index, value] of some.entries()) {
    await sleep(Math.max(0, began + (index * REQUEST_SPANS * SECOND) / SHAPE.rate - Date.now()));
    await write(connection, [{ topic, partition: index % PARTITIONS, records: [{ value }] }], MINUTE);
  }
}

const untilCounted = (instances, expected) =>
  until(
    async () => {
      for (const instance of instances) {
        const report = await instance.get('/v1/report');
        deepStrictEqual(report.totals, { ...report.totals, ...expected });
      }
    },
    20 * MINUTE,
    SECOND,
  );

/** The CPU seconds that each process uses meanwhile. */
async function cpuDuring(processes, work) {
  const before = processes.map(({ pid }) => cpuSecondsOf(pid));
  await work();
  return processes.map(({ pid }, index) => cpuSecondsOf(pid) - before[index]);
}

/** What was written to each partition of the topics that begin so. This broker cleans up nothing. */
function bytesInLogs(prefix) {
  const logs = join(kafka.folder, 'data-0');
  const bytesOf = (log) =>
    sum(
      readdirSync(join(logs, log)).map((file) =>
        file.endsWith('.log') ? statSync(join(logs, log, file)).size : 0,
      ),
    );
  return readdirSync(logs)
    .filter((log) => log.startsWith(prefix))
    .sort()
    .map(bytesOf);
}

/** Fills one more view from the topics, in this process. Gives its CPU seconds. */
async function timeView(rig) {
  const { dataDir } = await rig.add();
  mkdirSync(dataDir);
  const config = parseConfig({ ...rig.config, service: { ...rig.config.service, data_dir: dataDir } });
  const script = new URL('../../dist/hosts/cluster/view-worker.js', import.meta.url);
  const news = new EventEmitter();
  const committed = ({ isCatchingUp }) => void (isCatchingUp || news.emit('filled'));
  const view = startThread(script, config, { committed }, (error) => news.emit('error', error));
  await view.calls.start([]);
  const before = process.cpuUsage();
  await once(news, 'filled');
  const { user, system } = process.cpuUsage(before);
  await view.terminate();
  return (user + system) / 1e6;
}

/** Reports cost CPU, so they are asked for only once the views have come this far. */
async function untilStreamTime(instances, time) {
  for (const instance of instances) {
    const streamTime = async () => Date.parse((await instance.get('/v1/status')).stream_time);
    await until(async () => ok((await streamTime()) >= time), 20 * MINUTE, SECOND);
  }
}

async function measure(rig, count) {
  const topic = `${rig.id}.spans`;
  await createTopic(connection, { name: topic, partitions: PARTITIONS });
  const instances = await rig.start(count);
  const processes = [...kafka.nodes, ...instances];
  await feed(topic, bodies.slice(0, WARM_UP));
  await untilStreamTime(instances, T0 + Math.floor((WARM_UP * REQUEST_SPANS) / SHAPE.rate) * SECOND);
  await untilCounted(instances, { spans: WARM_UP * REQUEST_SPANS });
  const [broker, ...cpu] = await cpuDuring(processes, async () => {
    const closing = otlpProtobuf([span({ end: CLOSING })]);
    await feed(topic, [...bodies.slice(WARM_UP), closing]);
    await untilStreamTime(instances, CLOSING);
    await untilCounted(instances, totals);
  });
  const [idleBroker, ...idle] = await cpuDuring(processes, () => sleep(IDLE));

  const state = {};
  for (const stage of STAGES) state[stage] = await readState(connection, rig.id, stage);
  const shards = Object.values(state).flat();
  const written = (role) => bytesInLogs(`${rig.id}.internal.${role}`);
  const stateOf = ({ jobs }) => sum(shards.filter(({ job }) => jobs.includes(job)).map(({ live }) => live));
  const states = instances.map(stateOf);
  const viewCpu = rig.bin === BIN ? await timeView(rig) : undefined;
  // Only a clean stop writes a profile.
  await Promise.all(instances.map((instance) => instance.stop()));
  return {
    ...(rig.bin !== BIN && { build: values.earlier }),
    instances: count,
    cpu_us_per_span: round((1e6 * sum(cpu)) / measured),
    broker_cpu_us_per_span: round((1e6 * broker) / measured),
    ...(viewCpu && { view_cpu_us_per_span: round((1e6 * viewCpu) / SHAPE.spans) }),
    idle_cores: round((sum(idle) * SECOND) / IDLE),
    idle_broker_cores: round((idleBroker * SECOND) / IDLE),
    cpu_percent_by_instance: percentages(cpu),
    state_percent_by_instance: percentages(states),
    tasks_state_percent_by_partition: percentages(state.tasks.map(({ live }) => live)),
    rules_state_percent_by_partition: percentages(state.rules.map(({ live }) => live)),
    rules_input_percent_by_partition: percentages(written('to-rules')),
    kafka_bytes_per_span: round(sum(written('')) / SHAPE.spans),
    state_bytes_per_span: round(sum(shards.map(({ live }) => live)) / SHAPE.spans),
  };
}

async function run(count, bin = BIN) {
  // A busy machine must not cause a takeover.
  const rig = new Rig(brokers, { partitions: PARTITIONS, session_timeout: '25s' }, (id) => ({
    receivers: { kafka: { brokers, topic: `${id}.spans`, group_id: id } },
  }));
  rig.bin = bin;
  const figures = await measure(rig, count).finally(() => rig.close());
  console.log(figures);
  return figures.cpu_us_per_span;
}

try {
  const counts = values.instances.split(',').map(Number);
  const cpu = [];
  for (const count of counts) cpu.push(await run(count));
  if (counts.length > 1) console.log({ last_to_first: round(cpu.at(-1) / cpu[0]) });
  if (values.earlier) {
    const earlier = await run(counts.at(-1), resolve(values.earlier, 'dist/cli/main.js'));
    console.log({ this_build_to_earlier: round(cpu.at(-1) / earlier) });
  }
} finally {
  connection.close();
  await kafka.stop();
}

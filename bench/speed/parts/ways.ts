// The same spans by each way in.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startKafka } from '../../../scripts/kafka/broker.mjs';
import { createTopic } from '../../../src/kafka/admin.ts';
import { Connection } from '../../../src/kafka/connection.ts';
import { write } from '../../../src/kafka/writer.ts';
import { BIN, NODE_FLAGS, startBurnline } from '../burnline.ts';
import { inTurns, median, printHead, printRow, rounded, withSpread } from '../figures.ts';
import { makeLoad } from '../load.ts';
import { temporaryFolder } from '../process.ts';
import { grpcSender, sendAll } from '../senders.ts';
import { trial } from '../trial.ts';

const PATIENCE = 60_000;
const PRINT_USAGE = `data:text/javascript,process.on('exit',()=>console.error(JSON.stringify(process.resourceUsage())))`;

async function kafkaTrial(brokers, load) {
  const topic = `spans-${Date.now()}`;
  const connection = new Connection({ brokers, client_id: 'bench' });
  await createTopic(connection, { name: topic, partitions: 1 });
  const kafka = { brokers, topic, group_id: topic, initial_offset: 'earliest' };
  async function send() {
    for (const value of load.bodies)
      await write(connection, [{ topic, partition: 0, records: [{ value }] }], PATIENCE);
    return {};
  }
  return trial(() => startBurnline({ receivers: { kafka } }), load, { send }).finally(connection.close);
}

/** The file is as the Collector's file exporter writes protobuf. Start-up counts here. */
function replayTrial({ bodies, spans, totals }) {
  const { folder, remove } = temporaryFolder();
  const file = join(folder, 'spans.pb');
  const lengthOf = ({ length }) => Buffer.from(length.toString(16).padStart(8, '0'), 'hex');
  writeFileSync(file, Buffer.concat(bodies.flatMap((body) => [lengthOf(body), body])));
  const args = [...NODE_FLAGS, '--import', PRINT_USAGE, BIN, 'replay', file];
  const { stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  remove();
  if (!stdout.includes(`Replayed ${totals.completed.toLocaleString('en-US')} tasks`))
    throw new Error(stdout + stderr);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr.trim().split('\n').at(-1));
  return { perCpuSecond: (spans * 1e6) / (userCPUTime + systemCPUTime), peakMemory: maxRSS / 1024 };
}

export async function ways({ runs, spans }) {
  const [load, json] = [makeLoad({ spans }), makeLoad({ spans, json: true })];
  const overGrpc = ({ ports }, { bodies }) => sendAll(grpcSender(ports.grpc), bodies);
  const kafka = await startKafka();
  const jobs = {
    'OTLP/HTTP, protobuf': () => trial(startBurnline, load),
    'OTLP/HTTP, JSON': () => trial(startBurnline, json),
    'OTLP/gRPC': () => trial(startBurnline, load, { send: overGrpc }),
    Kafka: () => kafkaTrial(kafka.brokers, load),
    '`replay` of a file': () => replayTrial(load),
  };
  const results = await inTurns(jobs, runs).finally(kafka.stop);
  printHead('Way in', 'Spans per CPU-second', 'Peak MiB');
  for (const [name, result] of Object.entries(results))
    printRow(name, withSpread(result, 'perCpuSecond'), rounded(median(result, 'peakMemory')));
}

// The long trial: three instances on three brokers, through every fault, several times over.
// `--rounds N` sets how often; `--outage SECONDS` also takes all brokers away once.
import { ok } from 'node:assert';
import { parseArgs } from 'node:util';
import { startKafka } from '../../scripts/kafka/broker.mjs';
import { FAULTS, outage } from './faults.ts';
import { Trial } from './trial.ts';

const MINUTES_PER_FAULT = 30;

const { values } = parseArgs({
  options: { rounds: { type: 'string', default: '4' }, outage: { type: 'string' } },
});
const round = ['kill', 'moveLeaders', 'freeze', 'kill', 'leaveAndJoin', 'restartBroker'];
const names = Array.from({ length: Number(values.rounds) }, () => round).flat();
const faults = { ...FAULTS, outage: outage(Number(values.outage) * 1000) };
if (values.outage) names.splice(names.length >> 1, 0, 'outage');

const kafka = await startKafka({ nodes: 3 });
const trial = new Trial(kafka, Math.max(180, names.length * MINUTES_PER_FAULT), { partitions: 6 });
try {
  await trial.start(3);
  const results = await trial.run(
    names.map((name, index) => (context) => {
      console.error(`${index + 1} of ${names.length}: ${name}`);
      return faults[name](context);
    }),
  );
  const compared = await trial.verify();
  ok(compared.compacted_partitions > 0, 'Kafka has compacted nothing.');
  const counts = {};
  for (const name of names) counts[name] = (counts[name] ?? 0) + 1;
  const leaders_moved = results.reduce((total, moved = 0) => total + moved, 0);
  console.log({ ...counts, leaders_moved, resent_spans: trial.resent, ...compared });
} catch (error) {
  for (const { log } of trial.rig.instances) console.error(log);
  throw error;
} finally {
  await trial.close();
  await kafka.stop();
}

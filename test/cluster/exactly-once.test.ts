// The short form of `npm run bench -- cluster-faults`.
import { expect, onTestFinished, test } from 'vitest';
import { FAULTS } from '../../bench/cluster/faults.ts';
import { Trial } from '../../bench/cluster/trial.ts';
import { ownKafka } from '../support/kafka.ts';

test(
  'three instances give what replay gives, whatever befalls them',
  { timeout: 900_000 },
  async (context) => {
    const kafka = await ownKafka(context);
    const trial = new Trial(kafka, 180, { partitions: 3, session_timeout: '6s', commit_interval: '1s' });
    onTestFinished(() => trial.close());
    await trial.start(3);
    const { kill, freeze, leaveAndJoin, restartBroker } = FAULTS;
    await trial.run([kill, freeze, restartBroker, leaveAndJoin]);
    const compared = await trial.verify();
    expect(compared.anomalies).toBeGreaterThan(3);
    expect(compared.compacted_partitions).toBeGreaterThan(0);
    expect(compared.budgets).toBeGreaterThanOrEqual(6);
  },
);

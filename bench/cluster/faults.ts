// What can befall a cluster. Each resolves once the cause is gone; the cluster may still be recovering.
import { setTimeout as sleep } from 'node:timers/promises';
import { javaClient } from '../../scripts/kafka/broker.mjs';
import { until } from './rig.ts';

const pick = (items, random) => items[Math.floor(random() * items.length)];

export const FAULTS = {
  async kill({ rig, random }) {
    const instance = pick(rig.running, random);
    await instance.stop('SIGKILL');
    await sleep(random() * 5000);
    await until(() => instance.start());
  },

  /** It wakes after the others have taken its jobs, and goes on with the transactions that it had begun. */
  async freeze({ rig, random }) {
    const instance = pick(rig.running, random);
    const others = rig.running.filter((other) => other !== instance);
    await rig.settled();
    instance.signal('SIGSTOP');
    await rig.settled(others);
    await sleep(1000 + random() * 2000);
    instance.signal('SIGCONT');
  },

  /** The one that joins has an empty folder. */
  async leaveAndJoin({ rig, random }) {
    const instance = pick(rig.running, random);
    const code = await instance.stop();
    if (code !== 0) throw new Error(`It exited with ${code}:\n${instance.log}`);
    const heir = await rig.add();
    await until(() => heir.start());
  },

  async restartBroker({ kafka, random }) {
    const broker = pick(kafka.nodes, random);
    await broker.stop();
    await broker.start();
  },

  async moveLeaders({ kafka }) {
    const [moved] = await until(() => javaClient(kafka.brokers, ['move-leaders']));
    return Number(moved);
  },
};

export const outage =
  (duration) =>
  async ({ kafka }) => {
    await Promise.all(kafka.nodes.map((broker) => broker.stop()));
    await sleep(duration);
    await Promise.all(kafka.nodes.map((broker) => broker.start()));
  };

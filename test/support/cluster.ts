import { onTestFailed, onTestFinished } from 'vitest';
import { Rig } from '../../bench/cluster/rig.ts';
import { BIN } from './process.ts';

/** A cluster of the test's own, with no instance yet. `sections` go beside `service.cluster`. */
export function rigOn(kafka, cluster = {}, sections = {}) {
  const rig = new Rig(kafka.brokers, { partitions: 2, ...cluster }, () => sections);
  rig.bin = BIN;
  onTestFinished(() => rig.close());
  onTestFailed(() => rig.instances.forEach(({ log }) => console.error(log)));
  return rig;
}

/** The sum of a counter over some instances, for the samples whose labels hold `label`. */
export async function counted(instances, name, label = '') {
  const pages = await Promise.all(instances.map(async ({ api }) => (await fetch(`${api}/metrics`)).text()));
  return pages
    .flatMap((page) => page.split('\n'))
    .filter((line) => line.startsWith(name) && line.includes(label))
    .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

// What the service holds when nothing happens, and when the same thing happens for a week.
import { setTimeout as sleep } from 'node:timers/promises';
import { DAY, SECOND } from '../../../src/core/records/time.ts';
import { startBurnline } from '../burnline.ts';
import { printHead, printRow, rounded } from '../figures.ts';
import { makeLoad, USUAL } from '../load.ts';
import { overHttp, untilDone } from '../trial.ts';

const IDLE_SECONDS = 60;
const SOAK = { rate: 3, inFlight: 10 };
/** Shorter than the defaults, which only level off after months. */
const RETENTION = { minutes: '1d', tasks: '1d', hours: '2d' };

export async function idle() {
  const service = await startBurnline();
  const load = makeLoad({ spans: 1000, start: Date.now() });
  await overHttp(service, load);
  await untilDone(service, load);
  const before = service.cpuSeconds();
  await sleep(IDLE_SECONDS * SECOND);
  const share = (100 * (service.cpuSeconds() - before)) / IDLE_SECONDS;
  console.log(`\nIdle after 100 tasks: ${rounded(service.memory())} MiB, ${rounded(share)}% of a core.`);
  await service.stop();
}

export async function soak() {
  const service = await startBurnline({ service: { retention: RETENTION } });
  printHead('Day', 'Spans so far', 'Memory, MiB', 'Disk, MiB');
  let spans = 0;
  for (let day = 1; day <= 7; day++) {
    const start = USUAL.start + (day - 1) * DAY;
    const load = makeLoad({ ...SOAK, spans: (SOAK.rate * DAY) / SECOND, start, seed: day });
    await overHttp(service, load);
    service.expected = { spans: (spans += load.spans) };
    await untilDone(service, load);
    printRow(day, ...[spans, service.memory(), service.disk()].map(rounded));
  }
  await service.stop();
}

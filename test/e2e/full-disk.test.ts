import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { deliver, expectTotals, reportedTotals, spansFile } from '../support/journey.ts';
import { eventually, startService } from '../support/process.ts';
import { need } from '../support/real-parts.ts';
import { inBatches, otlpJson, traffic } from '../support/spans.ts';

/** A limit on the size of files makes writes fail, some of them half way, as a full disk does. */
const limitFiles = ({ child }, bytes) =>
  spawnSync('prlimit', ['--pid', String(child.pid), `--fsize=${bytes}:`]).status;

test('a full disk refuses spans with a status that is retried, and corrupts nothing', async (context) => {
  need(context, spawnSync('prlimit', ['--version']).status === 0, 'prlimit');
  const spans = traffic({ minutes: 30 });
  const [first, second, ...rest] = inBatches(spans, 300);
  const service = await startService();
  await deliver(service, first);

  expect(limitFiles(service, 1000)).toBe(0);
  const refusal = await service.send(otlpJson(second));
  expect(refusal.status).toBe(503);
  expect(await refusal.text()).toContain('data_dir');
  expect((await fetch(`${service.api}/readyz`)).status).toBe(503);

  limitFiles(service, 'unlimited');
  // A load balancer sends nothing until it is ready, so readiness must come back without traffic.
  await eventually(async () => expect((await fetch(`${service.api}/readyz`)).status).toBe(200));
  await deliver(service, [...second, ...rest.flat()]);
  await expectTotals(service, await reportedTotals(spansFile(spans)));
  expect((await service.stop()).code).toBe(0);
});

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MINUTE } from '../../src/core/records/time.ts';
import {
  deliver,
  expectTotals,
  loggedEvents,
  outline,
  replayedEvents,
  reportedTotals,
  spansFile,
} from '../support/journey.ts';
import { burnline, eventually, freePort, scratch, startService, writeConfig } from '../support/process.ts';
import { modelCall, retryStorm, T0, task } from '../support/spans.ts';

const STORM = retryStorm({ before: 120, storm: 20, after: 60, perMinute: 4 });
const between = (from, to) => STORM.filter(({ end }) => end >= T0 + from * MINUTE && end < T0 + to * MINUTE);

async function expectUndisturbedEnd(service) {
  const file = spansFile(STORM);
  await expectTotals(service, await reportedTotals(file));
  const expected = outline(await replayedEvents(file));
  expect(expected.at(-1)).toMatch(/resolved$/);
  await eventually(() => expect(outline(loggedEvents(service))).toEqual(expected));
}

test('SIGTERM drains and exits 0; the next start neither pages again nor forgets to resolve', async () => {
  const first = await startService();
  await deliver(first, between(0, 130));
  const { code, stdout } = await first.stop();
  expect(code).toBe(0);
  expect(stdout).toContain('opened');
  const second = await startService({}, first);
  await deliver(second, between(130, Infinity));
  await expectUndisturbedEnd(second);
  expect(second.stdout).not.toContain('opened');
});

test('a backup of a running service holds all that was acknowledged', async () => {
  const service = await startService();
  await deliver(service, between(0, 110));
  const folder = scratch();
  expect(await burnline(['backup', join(folder, 'data'), ...service.configArgs])).toMatchObject({ code: 0 });
  await service.stop('SIGKILL');
  const restored = await startService({}, { folder });
  await deliver(restored, between(110, Infinity));
  await expectUndisturbedEnd(restored);
});

test('SIGHUP applies prices and routes and keeps the baselines; a bad file changes nothing', async () => {
  const service = await startService();
  await deliver(service, between(0, 118));

  writeConfig('detectors: { mad/x: { metric: nonsense } }', service.folder);
  service.child.kill('SIGHUP');
  await eventually(() => expect(service.stderr).toMatch(/not reloaded.*burnline\.yaml:1/));

  const path = join(service.folder, 'events.jsonl');
  const prices = { models: { 'our-llama': { input_per_mtok: 1000, output_per_mtok: 0 } } };
  writeConfig({ processors: { genai: { prices } }, exporters: { file: { path } } }, service.folder);
  service.child.kill('SIGHUP');
  await eventually(() => expect(service.stderr).toContain('was reloaded'));

  await deliver(service, between(118, Infinity));
  await expectUndisturbedEnd(service);
  await eventually(() => expect(readFileSync(path, 'utf8')).toContain('fetch_pdf'));
  await deliver(
    service,
    task({ agent: 'new', start: STORM.at(-1).end, steps: [modelCall({ model: 'our-llama' })] }),
  );
  await eventually(async () => expect((await service.get('/v1/report?agent=new')).totals.cost_usd).toBe(1));
});

test('a second process on the same folder, or on the same port, gets one plain line', async () => {
  const service = await startService();
  const sameFolder = await burnline(['run', ...service.configArgs]);
  expect(sameFolder).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^burnline: Another burnline is using .*\n$/),
  });
  const elsewhere = writeConfig({
    service: { data_dir: scratch(), api: { endpoint: `127.0.0.1:${await freePort()}` } },
  });
  const samePort = await burnline(['run', ...service.configArgs, '--config', elsewhere]);
  expect(samePort).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^burnline: Cannot listen .*in use.*\n$/),
  });
  expect((await fetch(`${service.api}/readyz`)).status).toBe(200);
});

test('a folder in a newer format is refused untouched', async () => {
  const folder = scratch();
  writeFileSync(join(folder, 'format'), '99\n');
  const { code, stderr } = await burnline([
    'run',
    '--config',
    writeConfig({ service: { data_dir: folder } }),
  ]);
  expect({ code, files: readdirSync(folder) }).toEqual({ code: 1, files: ['format'] });
  expect(stderr).toMatch(/has format 99.*Upgrade/);
});

import { join } from 'node:path';
import { expect, test } from 'vitest';
import { floorTo, MINUTE } from '../../src/core/records/time.ts';
import { deliver, expectTotals, loggedEvents, reportedTotals, spansFile } from '../support/journey.ts';
import { burnline, eventually, scratch, startService, writeConfig } from '../support/process.ts';
import { retryStorm, stormSteps, traffic } from '../support/spans.ts';

function importInto(folder, ...args) {
  const config = writeConfig({ service: { data_dir: join(folder, 'data') } });
  return burnline(['import', '--config', config, ...args]);
}

test('history fills reports and baselines, and only a live incident is told', async () => {
  const now = floorTo(Date.now(), MINUTE);
  const history = spansFile(retryStorm({ start: now - 48 * 60 * MINUTE, before: 200, storm: 10, after: 0 }));
  const folder = scratch();
  expect(await importInto(folder, history)).toMatchObject({ code: 0, stderr: '' });

  const service = await startService({}, { folder });
  await expectTotals(service, await reportedTotals(history));
  const start = now - 20 * MINUTE;
  const vary = ({ minute, random }) =>
    minute >= 12 ? { steps: stormSteps(random, 'lookup_order') } : undefined;
  await deliver(service, traffic({ start, minutes: 18, vary }));
  await eventually(() => expect(loggedEvents(service)).not.toEqual([]));
  const [{ type, data }] = loggedEvents(service);
  expect(type).toBe('burnline.anomaly.opened');
  expect(data.summary).toContain('lookup_order');
  expect(await importInto(folder, history)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Another burnline'),
  });
});

test('a file that is imported twice counts once', async () => {
  const history = spansFile(traffic({ minutes: 180, perMinute: 1 }));
  const folder = scratch();
  await importInto(folder, history);
  expect(await importInto(folder, history)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('--overlap'),
  });
  await expectTotals(await startService({}, { folder }), await reportedTotals(history));
});

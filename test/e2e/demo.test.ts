import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { BIN, burnline, eventually, launch, scratch } from '../support/process.ts';

test('the demo shows the failing tool, fills the console, and leaves nothing behind', async () => {
  const folder = scratch();
  const demo = launch(process.execPath, [BIN, 'demo'], { env: { TMPDIR: folder } });
  const [, url] = await eventually(() => {
    const found = /opened +critical .*invoice-agent.*fetch_pdf.* (http\S+)/.exec(demo.stdout);
    expect(found).not.toBeNull();
    return found;
  });
  expect(demo.stderr).toContain(new URL(url).origin);
  expect((await fetch(url)).status).toBe(200);
  await eventually(async () => {
    for (const [route, list] of [
      ['anomalies?state=resolved', 'anomalies'],
      ['series?state=insufficient_data', 'series'],
      ['budgets', 'budgets'],
      ['shadow-stops', 'stops'],
      ['verdicts', 'verdicts'],
      ['silences', 'silences'],
    ]) {
      const answer = await (await fetch(new URL(`/v1/${route}`, url))).json();
      expect(answer[list], route).not.toEqual([]);
    }
  });
  expect((await demo.stop('SIGINT')).code).toBe(0);
  expect(readdirSync(folder)).toEqual([]);
});

test('an address that is no URL is a usage error', async () => {
  expect((await burnline(['demo', '--send-to', 'localhost:4318'])).code).toBe(2);
});

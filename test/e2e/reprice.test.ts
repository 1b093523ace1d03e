import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { HOUR, MINUTE } from '../../src/core/records/time.ts';
import { withPrices } from '../support/accounts.ts';
import { hostClock } from '../support/host-clock.ts';
import { deliver, jsonLines, spansFile } from '../support/journey.ts';
import { burnline, eventually, scratch, startService, writeConfig } from '../support/process.ts';
import { modelCall, otlpJson, task, toolRun } from '../support/spans.ts';

const PRICES = withPrices({
  models: { 'our-llama': { input_per_mtok: 1, output_per_mtok: 10 } },
  aliases: { 'prod-chat': 'gpt-4o' },
});
const BY = 'customer,model,minute';

const steps = [
  modelCall(),
  toolRun(),
  ...['our-llama', 'prod-chat', 'mystery'].map((model) => modelCall({ model })),
];

test.each(['SIGHUP', 'a restart'])(
  'after %s, stored calls are priced as if the price had always been there',
  async (how) => {
    const folder = scratch();
    const settings = {
      processors: { rollup: { lateness: '1s' } },
      budgets: { all: { limit_usd: 100 } },
      exporters: { file: { path: join(folder, 'tasks.jsonl'), stream: 'tasks' } },
    };
    const clock = hostClock(Date.now() - 5 * HOUR);
    const options = { folder, env: clock.env };
    const startedAgo = (age, customer, error) => task({ start: Date.now() - age, customer, steps, error });
    const old = [
      ...startedAgo(5 * HOUR + MINUTE, 'acme', false),
      ...startedAgo(5 * HOUR + 2 * MINUTE, 'acme', true),
    ];
    const recent = [
      ...startedAgo(10 * MINUTE, 'globex', false),
      ...[1, 2, 3].flatMap((age) => task({ start: Date.now() - age * MINUTE, customer: 'initech' })),
    ];
    const spans = [...old, ...recent];
    let service = await startService(settings, options);
    await deliver(service, old);
    const lines = () => jsonLines(readFileSync(join(folder, 'tasks.jsonl'), 'utf8'));
    await eventually(() => expect(lines()).toHaveLength(2));
    // Both clocks pass the horizon of the old tasks.
    await service.stop();
    clock.set(Date.now());
    service = await startService(settings, options);
    await service.send(otlpJson(recent));
    await eventually(() => expect(lines()).toHaveLength(6));
    const reprice = async () =>
      JSON.parse((await burnline(['reprice', '--json', '--url', service.api])).stdout);
    expect(await reprice()).toMatchObject({ tried_calls: 9, unpriced_calls: 9 });

    const priced = { ...settings, processors: { ...settings.processors, ...PRICES.processors } };
    const config = writeConfig(priced, folder);
    if (how === 'SIGHUP') {
      service.child.kill('SIGHUP');
      await eventually(() => expect(service.stderr).toMatch(/reloaded/i));
    } else {
      await service.stop();
      service = await startService(priced, options);
    }
    expect(await reprice()).toMatchObject({ tried_calls: 9, unpriced_calls: 3 });
    expect(await reprice()).toMatchObject({ tried_calls: 3, unpriced_calls: 3 });

    const fromFile = await burnline(['report', '--json', '--by', BY, '--config', config, spansFile(spans)]);
    const { totals, groups } = JSON.parse(fromFile.stdout);
    expect(totals.cost_usd).toBe(0.048);
    const figures = ({ key, cost_usd, unpriced_calls, cost_per_completed_task_usd }) => ({
      key,
      cost_usd,
      unpriced_calls,
      cost_per_completed_task_usd,
    });
    expect((await service.get(`/v1/report?by=${BY}`)).groups.map(figures)).toEqual(groups.map(figures));
    await eventually(async () => {
      expect((await service.get('/v1/report')).totals).toEqual(totals);
      expect((await service.get('/v1/budgets')).budgets).toMatchObject([{ spent_usd: 0.048 }]);
      const revised = lines()
        .slice(6)
        .map(({ customer, revision, cost_usd }) => `${customer} ${revision} ${cost_usd}`);
      expect(revised.sort()).toEqual(['globex 2 0.009']);
    });
  },
);

test('a discount for the past is announced, shown, booked once, and finished after a kill', async () => {
  const folder = scratch();
  const settings = { processors: { rollup: { lateness: '1s' } }, budgets: { all: { limit_usd: 1000 } } };
  const start = Date.now() - HOUR;
  // More calls than one batch takes.
  const many = Array.from({ length: 40 }, () => modelCall({ duration: 10 }));
  const spans = Array.from({ length: 300 }, (_, n) =>
    task({ start: start + n * 1000, customer: `c${n % 2}`, steps: many }),
  ).flat();
  let service = await startService(settings, { folder });
  await deliver(service, spans);
  const discounted = {
    ...settings,
    processors: {
      ...settings.processors,
      ...withPrices({ discounts: [{ provider: 'openai', percent: 50 }] }).processors,
    },
  };
  const from = new Date(start - HOUR).toISOString();
  const reprice = async (...flags) =>
    (await burnline(['reprice', '--from', from, '--url', service.api, ...flags])).stdout;
  const report = () => service.get('/v1/report');
  await eventually(async () => expect((await report()).totals.cost_usd).toBe(42));
  // The last tasks have no quantities until they settle.
  await eventually(async () =>
    expect(await reprice('--dry-run')).toBe('Nothing would change. Nothing was booked.\n'),
  );

  writeConfig(discounted, folder);
  service.child.kill('SIGHUP');
  await eventually(() =>
    expect(service.stderr).toMatch(/A reprice is due.*12,000 stored calls by -\$21\.00/),
  );
  expect(await reprice('--dry-run')).toMatch(/gpt-4o +c0 +6,000 +\$21\.00 +\$10\.50 +-\$10\.50/);
  expect(await report()).toMatchObject({ totals: { cost_usd: 42 }, notes: [expect.stringContaining('due')] });

  const response = await fetch(`${service.api}/v1/reprice`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ from, stream: true }),
  });
  for await (const chunk of response.body) if (Buffer.from(chunk).includes('booking')) break;
  await service.stop('SIGKILL');
  service = await startService(discounted, { folder });
  // The first answers wait for the rest of it. On a slow machine they may say so instead, but none is half done.
  const [budgets, first] = await Promise.all([service.get('/v1/budgets'), report()]);
  if (!budgets.error?.includes('under way')) expect(budgets.budgets).toMatchObject([{ spent_usd: 21 }]);
  if (!first.notes.join().includes('under way')) expect(first.totals.cost_usd).toBe(21);
  await eventually(() => expect(service.stderr).toContain('The reprice is complete'));
  expect(await report()).toMatchObject({
    totals: { cost_usd: 21, task_cost_p50_usd: expect.closeTo(0.07, 2) },
    notes: [],
  });
  expect((await service.get('/v1/budgets')).budgets).toMatchObject([{ spent_usd: 21 }]);
  expect(await reprice()).toContain('Nothing has changed.');
  expect((await service.get('/v1/anomalies')).anomalies).toEqual([]);
});

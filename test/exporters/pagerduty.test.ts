import { expect, test } from 'vitest';
import { startRecorder } from '../support/routers.ts';
import { anomaly, ROUTING_KEY, routeTo, TRACE } from './harness.ts';

async function page(settings, ...records) {
  const server = await startRecorder(() => 202);
  await routeTo('pagerduty', { url: server.url, routing_key: ROUTING_KEY, ...settings }).deliver(...records);
  return server.requests.map(({ json }) => json);
}

test('an anomaly that turns critical pages once, and is resolved though it has calmed down', async () => {
  const calmer = { severity: 'warning', peak_severity: 'critical' };
  const requests = await page(
    { min_severity: 'critical' },
    anomaly('opened', { severity: 'warning' }),
    anomaly('updated'),
    anomaly('updated', { ...calmer, acknowledged: { by: 'on-call', at: '2025-11-09T14:08:00Z' } }),
    anomaly('resolved', calmer),
  );
  expect(requests.map(({ event_action }) => event_action)).toEqual([
    'trigger',
    'trigger',
    'acknowledge',
    'resolve',
  ]);
  for (const request of requests)
    expect(request).toMatchObject({ routing_key: ROUTING_KEY, dedup_key: 'a1' });
});

test('a trigger has what PagerDuty requires, within its limits, and links to traces', async () => {
  const [{ payload, links }] = await page(
    { trace_url: 'https://traces.example/{trace_id}' },
    anomaly('opened', { summary: '💸'.repeat(2000), scope: {} }),
  );
  expect(payload).toMatchObject({
    source: 'burnline',
    severity: 'critical',
    summary: `${'💸'.repeat(511)}…`,
  });
  expect(links.map(({ href }) => href)).toEqual([
    'http://localhost:4319/anomalies/a1',
    `https://traces.example/${TRACE}`,
  ]);
});

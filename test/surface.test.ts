import { expect, test } from 'vitest';
import { describeSurface, namesLost, readRecord } from '../scripts/surface.mjs';

const surface = await describeSurface();

test('nothing in the record of the public surface has gone', () => {
  expect(namesLost(readRecord(), surface), 'Outside programs use these names.').toEqual([]);
});

test.for([
  'package: ./guard',
  'guard: createGuard',
  'guard.Caps: costUsd',
  'guard.StopCode: kill',
  'config.exporters.slack: webhook_url',
  'config.detectors.threshold: above',
  'config.budgets.*.mode: =enforce',
  'burnline replay: --json',
  'burnline exporters: test',
  'GET: /v1/verdict',
  'GET /v1/report query: by',
  'GET /v1/report reply.totals: cost_usd',
  'event.data.signals: observed',
  'event.type: =burnline.anomaly.resolved',
  'metrics: burnline_cost_usd_total',
])('the loss of %s would be seen', (part) => {
  expect(namesLost(part, surface)).toEqual([]);
  expect(namesLost(`${part}_old`, surface)).toEqual([`${part}_old`]);
});

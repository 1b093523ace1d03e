import { expect, it } from 'vitest';
import { HOUR, MINUTE } from '../../src/core/records/time.ts';
import { anomaly, createView, series, T0 } from '../support/view.ts';

it('lists open anomalies first, and finds one by its scope or a cause', () => {
  const view = createView();
  const causes = [{ dimension: 'customer', value: 'acme', share: 1 }];
  view.write([
    anomaly('over', 'resolved', T0 + HOUR, { severity: 'critical', scope: { customer: 'acme' } }),
    anomaly('mild', 'opened', T0 + MINUTE, { causes }),
    anomaly('grave', 'opened', T0, { severity: 'critical' }),
  ]);
  const found = (query) => view.ask('anomalies', query).anomalies.map(({ subject }) => subject);
  expect(found({})).toEqual(['grave', 'mild', 'over']);
  expect(found({ filter: { customer: 'acme' } })).toEqual(['mild', 'over']);
  expect(found({ state: 'open', min_severity: 'critical' })).toEqual(['grave']);
});

it('gives the series that the summary tells of first, though another fired', () => {
  const view = createView();
  const errors = { detector: 'rate/tool_errors', metric: 'tool_error_rate' };
  view.write(
    [
      series(T0, { agent: 'a' }, errors),
      series(T0, { agent: 'a' }),
      series(T0, { agent: 'b' }),
      anomaly('cost', 'opened', T0, { summary: 'Cost per completed task on a rose.', signals: [errors] }),
      anomaly('errors', 'opened', T0, { summary: 'Tool error rate on a rose.', signals: [errors] }),
    ],
    T0,
  );
  const metrics = (id) =>
    view.ask('anomalySeries', { id }).series.map(({ metric, points }) => [metric, points.length]);
  expect(metrics('cost')).toEqual([
    ['cost_per_completed_task', 1],
    ['tool_error_rate', 1],
  ]);
  expect(metrics('errors')).toEqual([['tool_error_rate', 1]]);
});

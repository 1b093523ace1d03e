import { expect, test } from 'vitest';
import { startAlertmanager } from '../support/neighbours.ts';
import { eventually } from '../support/process.ts';
import { startRecorder } from '../support/routers.ts';
import { anomaly, routeTo } from './harness.ts';

const QUICK = { group_wait: '10ms', group_interval: '200ms' };
const firingIn = ({ json }) => json.filter(({ endsAt }) => Date.parse(endsAt) > Date.now());

test('a real Alertmanager notifies the opening, the escalation and the resolution', async (context) => {
  const pager = await startRecorder();
  const alertmanager = await startAlertmanager(context, pager.url, { route: QUICK });
  const route = routeTo('alertmanager', { endpoints: [alertmanager.url], resend_interval: '10m' });
  const heard = () =>
    pager.requests.flatMap(({ json }) =>
      json.alerts.map(({ status, labels }) => `${status} ${labels.severity}`),
    );
  const labels = { 'cost.center': 'a"b\n', '9lives': 'x', __name__: 'y', severity: 'mine', empty: '' };

  await route.deliver(anomaly('opened', { severity: 'warning', labels }));
  await eventually(() => expect(heard()).toEqual(['firing warning']));
  expect(pager.requests[0].json.alerts[0]).toMatchObject({
    labels: { agent: 'invoice-agent', anomaly_id: 'a1', cost_center: 'a"b\n', _9lives: 'x', _name__: 'y' },
    annotations: { excess_usd: '66.88', causes: 'tool fetch_pdf (93%)' },
    generatorURL: 'http://localhost:4319/anomalies/a1',
  });

  await route.deliver(anomaly('updated', { labels }));
  await eventually(() =>
    expect(heard()).toEqual(expect.arrayContaining(['firing critical', 'resolved warning'])),
  );

  const calmer = { severity: 'info', peak_severity: 'critical', labels };
  await route.deliver(anomaly('updated', calmer));
  expect(await alertmanager.alerts()).toMatchObject([{ labels: { severity: 'critical' } }]);

  await route.deliver(anomaly('resolved', calmer));
  await eventually(() => expect(heard().at(-1)).toBe('resolved critical'));
  expect(await alertmanager.alerts()).toEqual([]);
});

test('a real Alertmanager that restarts is reminded of what is open and passes the filter', async (context) => {
  const pager = await startRecorder();
  const first = await startAlertmanager(context, pager.url);
  const open = [
    anomaly(),
    anomaly('opened', { severity: 'info' }, 'a2'),
    anomaly('opened', { silenced: true }, 'a3'),
  ];
  routeTo('alertmanager', { endpoints: [first.url], resend_interval: '1s', min_severity: 'warning' }, open);
  const expected = [{ labels: { anomaly_id: 'a1' } }];
  await eventually(async () => expect(await first.alerts()).toMatchObject(expected));
  await first.stop('SIGKILL');
  const second = await startAlertmanager(context, pager.url, { port: first.port });
  await eventually(async () => expect(await second.alerts()).toMatchObject(expected));
});

test('every replica is told, and one that hangs delays nothing', async () => {
  const [one, two, stuck] = [await startRecorder(), await startRecorder(), await startRecorder(() => 'hang')];
  const endpoints = [stuck.url, `${one.url}/`, `${two.url}/prefix/api/v2/alerts`];
  await routeTo('alertmanager', { endpoints, timeout: '5m' }).deliver(anomaly(), anomaly('resolved'));
  await eventually(() => expect([one, two].map(({ requests }) => requests.length)).toEqual([2, 2]));
  expect([one, two].map(({ requests }) => requests[0].path)).toEqual([
    '/api/v2/alerts',
    '/prefix/api/v2/alerts',
  ]);
});

test('a resolution is repeated, and a silence does not end a firing alert', async () => {
  const server = await startRecorder();
  const open = [anomaly(), anomaly('opened', {}, 'a2')];
  const route = routeTo('alertmanager', { endpoints: [server.url], resend_interval: '1s' }, open);
  await route.deliver(...open);
  open.splice(0, 2, anomaly('updated', { silenced: true, summary: 'News.' }));
  await route.deliver(open[0], anomaly('resolved', {}, 'a2'));
  const before = server.requests.length;
  await eventually(() => expect(server.requests.length).toBeGreaterThan(before));
  const reminder = server.requests.at(-1);
  expect(reminder.json.map(({ labels }) => labels.anomaly_id)).toEqual(['a2', 'a1']);
  expect(firingIn(reminder)).toMatchObject([{ labels: { anomaly_id: 'a1' } }]);
  expect(reminder.body).not.toContain('News.');
});

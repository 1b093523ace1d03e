import { expect, test } from 'vitest';
import { burnline, writeConfig } from '../support/process.ts';
import { startRecorder } from '../support/routers.ts';

const tryExporters = (exporters, ...args) =>
  burnline(['exporters', 'test', '--hold', '0', '--config', writeConfig({ exporters }), ...args]);

test('exporters test opens and resolves an anomaly through each, and names the one that failed', async () => {
  const [good, bad] = [
    await startRecorder(),
    await startRecorder(() => ({ status: 404, body: 'no_service' })),
  ];
  const { code, stdout, stderr } = await tryExporters({
    webhook: { url: good.url, min_severity: 'critical', where: { agent: 'other' } },
    slack: { webhook_url: `${bad.url}/SECRET` },
    'webhook/tasks': { url: good.url, stream: 'tasks' },
  });
  expect(good.requests.map(({ json }) => [json.type, json.data.severity])).toEqual([
    ['burnline.anomaly.opened', 'critical'],
    ['burnline.anomaly.resolved', 'critical'],
  ]);
  expect(stdout).toMatch(
    /^webhook +sent .*\nslack +failed .*404 Not Found: no_service\nwebhook\/tasks +skipped/,
  );
  expect(stdout + stderr).not.toContain('SECRET');
  expect(code).toBe(1);
});

test('an unknown id is bad usage', async () => {
  const { code, stderr } = await tryExporters({ terminal: {} }, 'slack');
  expect([code, stderr]).toEqual([
    2,
    'burnline: No enabled exporter is called "slack"; expected one of terminal.\n',
  ]);
});

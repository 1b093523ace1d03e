// The real programs that stand before and after burnline, run with the files that we ship.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { COLLECTOR } from '../../scripts/collector.mjs';
import { eventually, freePort, launch, ROOT, scratch, writeConfig } from './process.ts';
import { need } from './real-parts.ts';

export const findProgram = (...names) => names.find((name) => spawnSync(name, ['--version']).status === 0);

async function answering(program, url) {
  await eventually(async () => {
    if (program.child.exitCode === null) await fetch(url);
  });
  expect(program.child.exitCode, program.stderr).toBeNull();
}

/** Runs otel-collector.yaml, with further files from the project over it. */
export async function startCollector(context, { files = [], env = {} } = {}) {
  need(context, existsSync(COLLECTOR), 'a Collector: run node scripts/collector.mjs');
  const [http, grpc, own] = [await freePort(), await freePort(), await freePort()];
  const args = ['otel-collector.yaml', ...files].flatMap((file) => ['--config', file]);
  const collector = launch(COLLECTOR, args, {
    env: {
      COLLECTOR_HTTP: `127.0.0.1:${http}`,
      COLLECTOR_GRPC: `127.0.0.1:${grpc}`,
      COLLECTOR_METRICS_PORT: String(own),
      COLLECTOR_QUEUE_DIR: scratch(),
      ...env,
    },
  });
  const url = `http://127.0.0.1:${http}`;
  await answering(collector, url);
  return Object.assign(collector, { url });
}

/** Runs deploy/alertmanager.yaml with its webhook at `webhook`, since Alertmanager reads no variables. */
export async function startAlertmanager(context, webhook, { route = {}, port } = {}) {
  const program = findProgram('prometheus-alertmanager', 'alertmanager');
  need(context, program, 'Alertmanager');
  const config = parse(readFileSync(join(ROOT, 'deploy/alertmanager.yaml'), 'utf8'));
  config.receivers[0].webhook_configs[0].url = webhook;
  Object.assign(config.route, route);
  port ??= await freePort();
  const alertmanager = launch(program, [
    `--config.file=${writeConfig(config)}`,
    `--storage.path=${scratch()}`,
    `--web.listen-address=127.0.0.1:${port}`,
    '--cluster.listen-address=',
  ]);
  const url = `http://127.0.0.1:${port}`;
  await answering(alertmanager, `${url}/-/ready`);
  const alerts = async () => (await fetch(`${url}/api/v2/alerts`)).json();
  return Object.assign(alertmanager, { url, port, alerts });
}

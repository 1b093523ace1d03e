// The built service, with pipelines/coding-agents.yaml.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { freePort } from '../free-port.mjs';

export const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

const freeAddress = async () => `127.0.0.1:${await freePort()}`;

export async function startService(folder, settings = {}) {
  const [otlp, api, dataDir] = [await freeAddress(), await freeAddress(), join(folder, 'data')];
  const config = {
    receivers: { otlp: { protocols: { http: { endpoint: otlp } } } },
    service: { data_dir: dataDir, api: { endpoint: api } },
    ...settings,
  };
  writeFileSync(join(folder, 'burnline.yaml'), JSON.stringify(config));
  const files = [inProject('pipelines/coding-agents.yaml'), join(folder, 'burnline.yaml')];
  const child = spawn(process.execPath, [
    inProject('dist/cli/main.js'),
    'run',
    ...files.flatMap((file) => ['--config', file]),
  ]);
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  while (!output.includes('burnline is ready')) {
    if (child.exitCode !== null) throw new Error(output);
    await setTimeout(100);
  }
  return {
    api: `http://${api}`,
    /** Passes an OTLP request on as it came. */
    async forward(signal, body, { 'content-type': type, 'content-encoding': encoding = 'identity' }) {
      const headers = { 'content-type': type, 'content-encoding': encoding };
      const response = await fetch(`http://${otlp}/v1/${signal}`, { method: 'POST', body, headers });
      return { status: response.status, answer: Buffer.from(await response.arrayBuffer()) };
    },
    /** Whether its log or a file of its data folder has the text. */
    holds: (text) =>
      output.includes(text) ||
      readdirSync(dataDir, { recursive: true, withFileTypes: true }).some(
        (entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(text),
      ),
    stop: () => (child.kill(), closed),
  };
}

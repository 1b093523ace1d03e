// Installs burnline outside the checkout, from `npm pack` and from a git URL, and uses it there.
// Both take the last commit. Name one of them, `pack` or `git`, to try only that.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath, pathToFileURL } from 'node:url';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const CAPTURE = join(ROOT, 'test/fixtures/captures/otel-openai/traces.jsonl');
const CONFIG = {
  receivers: { otlp: { protocols: { http: { endpoint: '127.0.0.1:0' } } } },
  detectors: { 'threshold/any': { metric: 'task_cost', above: 0.000001 } },
  service: { api: { endpoint: '127.0.0.1:0' } },
};

const work = mkdtempSync(join(tmpdir(), 'burnline-package-'));
const run = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 2] });

const SOURCES = {
  pack() {
    run(work, 'git', 'clone', '--quiet', ROOT, 'clone');
    const clone = join(work, 'clone');
    // Packing builds, which needs no native module.
    run(clone, 'npm', 'ci', '--ignore-scripts', '--no-audit', '--no-fund');
    return join(clone, run(clone, 'npm', 'pack', '--silent').trim().split('\n').at(-1));
  },
  git: () => `git+${pathToFileURL(ROOT).href.replace(/\/$/, '')}`,
};

async function addressesOf(service) {
  let log = '';
  for await (const line of createInterface(service.stderr)) {
    log += `${line}\n`;
    if (line.includes('burnline is ready')) return log.match(/http:\/\/\S+/g);
  }
  throw new Error(log);
}

async function checkService(project, burnline) {
  writeFileSync(join(project, 'burnline.yaml'), JSON.stringify(CONFIG));
  const service = spawn(burnline, ['run', '--config', 'burnline.yaml'], { cwd: project, timeout: 120_000 });
  const exited = once(service, 'exit');
  try {
    const [otlp, api] = await addressesOf(service);
    for (const body of readFileSync(CAPTURE, 'utf8').trim().split('\n')) {
      const headers = { 'content-type': 'application/json' };
      assert.equal((await fetch(`${otlp}/v1/traces`, { method: 'POST', headers, body })).status, 200);
    }
    const get = async (path) => (await fetch(api + path)).json();
    while ((await get('/v1/anomalies')).anomalies.length === 0) await sleep(500);
    const offline = JSON.parse(run(project, burnline, 'report', CAPTURE, '--json')).totals;
    assert.ok(offline.cost_usd > 0);
    assert.equal((await get('/v1/report')).totals.cost_usd, offline.cost_usd);
    for (const path of ['/', '/openapi.json', '/metrics'])
      assert.equal((await fetch(api + path)).status, 200, path);
  } finally {
    service.kill();
  }
  assert.deepEqual(await exited, [0, null]);
}

function checkLibrary(project) {
  // Without types, the import alone is an error under --strict.
  const source =
    "import * as guard from 'burnline/guard';\nif (Object.keys(guard).length === 0) throw new Error();\n";
  for (const name of ['use.mts', 'use.mjs']) writeFileSync(join(project, name), source);
  run(project, process.execPath, 'use.mjs');
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const types = ['--types', 'node', '--typeRoots', join(ROOT, 'node_modules/@types')];
  execFileSync(process.execPath, [tsc, '--noEmit', '--strict', '--module', 'nodenext', ...types, 'use.mts'], {
    cwd: project,
    stdio: 'inherit',
  });
  run(project, process.execPath, '-e', "require('burnline/schemas/config.schema.json')");
}

try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SOURCES)) {
    const project = join(work, name);
    mkdirSync(project);
    writeFileSync(join(project, 'package.json'), '{ "private": true }');
    run(project, 'npm', 'install', '--no-audit', '--no-fund', SOURCES[name]());
    const burnline = join(project, 'node_modules/.bin/burnline');
    run(project, burnline, 'validate', 'node_modules/burnline/pipelines/default.yaml');
    await checkService(project, burnline);
    checkLibrary(project);
    console.log(`${name}: the service, the console, burnline/guard and its types, and the schemas work.`);
  }
} finally {
  rmSync(work, { recursive: true, force: true });
}

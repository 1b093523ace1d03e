import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { freePort } from '../../scripts/free-port.mjs';

export { freePort };
export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BIN = join(ROOT, 'test/support/burnline.mjs');

let fileEndings;

/** Runs `end` when the test ends, or within `forTheFile` when the file does. */
export const atTheEnd = (end) => (fileEndings ? fileEndings.unshift(end) : onTestFinished(end));

/** Starts parts once for all the tests of a file. The object that it gives then holds what `start` returned. */
export function forTheFile(start) {
  const [parts, endings] = [{}, []];
  beforeAll(async () => {
    fileEndings = endings;
    Object.assign(parts, await start().finally(() => (fileEndings = undefined)));
  });
  afterAll(async () => {
    for (const end of endings) await end();
  });
  return parts;
}

/** A folder that goes when the test ends. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'burnline-test-'));
  atTheEnd(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

export function writeConfig(config, folder = scratch(), name = 'burnline.yaml') {
  const path = join(folder, name);
  writeFileSync(path, typeof config === 'string' ? config : stringify(config));
  return path;
}

/** Retries a check until it stops throwing. It asks less often as time passes, since each try costs CPU. */
export async function eventually(check, timeout = 120_000) {
  for (const began = performance.now(); ;) {
    try {
      return await check();
    } catch (error) {
      const waited = performance.now() - began;
      if (waited > timeout) throw error;
      await sleep(Math.min(400, 25 + waited / 10));
    }
  }
}

/** Starts a program that is killed, at the latest, when the test ends. */
export function launch(command, args, { input = '', env = {}, cwd = ROOT } = {}) {
  const child = spawn(command, args, { cwd, env: { ...process.env, NODE_ENV: undefined, ...env } });
  const running = { child, stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (running.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (running.stderr += text));
  child.stdin.on('error', () => {}).end(input);
  running.exited = once(child, 'close').then(([code]) => ({
    code,
    stdout: running.stdout,
    stderr: running.stderr,
  }));
  running.stop = (signal = 'SIGTERM') => (child.kill(signal), running.exited);
  atTheEnd(() => running.stop('SIGKILL'));
  return running;
}

/** Runs the built command line to its end. */
export const burnline = (args, options) => launch(process.execPath, [BIN, ...args], options).exited;

/** Runs the built service on free ports. Give the same `folder` and `ports` again to restart it. */
export async function startService(config = {}, { folder = scratch(), ports, env, files = [] } = {}) {
  ports ??= { otlp: await freePort(), api: await freePort() };
  const base = {
    receivers: { otlp: { protocols: { http: { endpoint: `127.0.0.1:${ports.otlp}` } } } },
    service: { data_dir: join(folder, 'data'), api: { endpoint: `127.0.0.1:${ports.api}` } },
  };
  const paths = [...files, writeConfig(base, folder, 'base.yaml'), writeConfig(config, folder)];
  const configArgs = paths.flatMap((path) => ['--config', path]);
  const service = launch(process.execPath, [BIN, 'run', ...configArgs], { env });
  await eventually(() => {
    if (service.child.exitCode === null && !service.stderr.includes('burnline is ready'))
      throw new Error(service.stderr);
  });
  if (service.child.exitCode !== null) throw new Error(service.stderr);
  const [otlp, api] = [`http://127.0.0.1:${ports.otlp}`, `http://127.0.0.1:${ports.api}`];
  return Object.assign(service, {
    folder,
    ports,
    otlp,
    api,
    configArgs,
    dataDir: base.service.data_dir,
    get: async (path) => (await fetch(api + path)).json(),
    send: (body, type = 'application/json', headers = {}) =>
      fetch(`${otlp}/v1/traces`, { method: 'POST', body, headers: { 'content-type': type, ...headers } }),
  });
}

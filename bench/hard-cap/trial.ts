// Twenty workers in four processes spend one budget at a mock provider, which keeps the bill. The tests use it too.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { freePorts } from '../../scripts/free-port.mjs';
import { environment } from '../../scripts/python.mjs';
import { ModelRequest } from '../../src/guard/model-request.ts';
import { APIS } from '../../test/guard/mock-replies.mjs';
import { startMock } from '../../test/guard/mock.mjs';
import { Instance, until } from '../cluster/rig.ts';

export const LIMIT_USD = 5;
export const BUDGETS = {
  customers: { by: ['customer'], period: 'month', limit_usd: LIMIT_USD, mode: 'enforce' },
};

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const messages = [{ role: 'user', content: 'Where is order 7? '.repeat(400) }];
const MAX_OUTPUT = 4000;
const NODE = [process.execPath, here('worker.mjs')];
const PYTHON = [environment('current').python, here('worker.py')];
const PROCESSES = [
  { command: NODE, path: '/v1/chat/completions', api: 'chat', model: 'gpt-4o' },
  { command: PYTHON, path: '/v1/chat/completions', api: 'chat', model: 'gpt-4o' },
  { command: NODE, path: '/v1/chat/completions', api: 'chat', model: 'gpt-4o' },
  { command: PYTHON, path: '/v1/messages', api: 'anthropic', model: 'claude-sonnet-4-5' },
];

function reservationOf({ path, api }, request) {
  const body = JSON.stringify({ ...request, stream: false });
  const [{ input, output }] = ModelRequest.read(api, new URL(path, 'http://mock'), body).worstCases(
    2,
    MAX_OUTPUT,
  );
  const { rates } = APIS.find((one) => one.path.test(path));
  return (input * rates[0] + output * rates[1]) / 1e6;
}

/** Gives a service on the local host, with the budget. */
export async function startLocal() {
  const folder = mkdtempSync(join(tmpdir(), 'burnline-hard-cap-'));
  const service = new Instance(folder, [], await freePorts(2));
  service.configure({ budgets: BUDGETS });
  const close = async () => (await service.stop('SIGKILL'), rmSync(folder, { recursive: true, force: true }));
  return Object.assign(await service.start(), { close });
}

/**
 * `killsWorkers` kills a process of each language and starts another: `in mid-call`, when all five of its workers
 * wait for the provider, or `at any moment`. `disturb` runs when a third of the budget is spent.
 * A refusal is false if the bill at that moment left room for the reservation.
 */
export async function runTrial(service, options) {
  const {
    streams = [false],
    killsWorkers,
    abandoned = 'release',
    ttl = 60,
    disturb,
    delayMs = 300,
  } = options;
  const mock = await startMock();
  let calls = 0;
  // Four bytes to a token, and from a quarter to all of the output limit.
  const tokens = (_request, bytes) => [Math.ceil(bytes / 4), 1000 + ((++calls * 733) % 3001)];
  const accounts = [];
  const total = (name) => accounts.reduce((sum, { seen }) => sum + seen[name], 0);
  const [children, refusals] = [[], []];

  async function startProcess(kind) {
    const account = mock.open({ tokens, delayMs });
    const request = { model: kind.model, messages, max_tokens: MAX_OUTPUT };
    const { api, otlp } = service;
    const plan = { api, otlp, provider: account.url, request, streams, workers: 5, calls: 4, ttl, abandoned };
    const env = { PYTHONPATH: here('../../python/src') };
    const child = spawn(kind.command[0], [kind.command[1], JSON.stringify(plan)], { env });
    let log = '';
    child.stderr.on('data', (text) => (log += text));
    const ended = once(child, 'close').then(([code]) => (code ? `A worker failed:\n${log}` : undefined));
    accounts.push(account);
    children.push({ child, ended });
    const lines = createInterface(child.stdout);
    await Promise.race([once(lines, 'line'), ended.then((failure) => Promise.reject(new Error(failure)))]);
    const usd = reservationOf(kind, request);
    lines.on('line', (code) => refusals.push({ code, isFalse: total('usd') + usd <= LIMIT_USD }));
    return { child, account, usd, go: () => child.stdin.end('\n') };
  }

  try {
    const kinds = [...PROCESSES, ...(killsWorkers ? PROCESSES.slice(0, 2) : [])];
    const started = await Promise.all(kinds.map(startProcess));
    const reach = (usd) =>
      until(() => total('usd') >= usd || Promise.reject(new Error('No spend.')), 120_000, 5);
    started.slice(0, PROCESSES.length).forEach(({ go }) => go());
    await reach(LIMIT_USD / 20);
    const isMidCall = killsWorkers === 'in mid-call';
    if (isMidCall)
      for (const { account } of started.slice(0, 2)) account.script({ faults: Array(5).fill('hang') });
    for (const [n, spare] of started.slice(PROCESSES.length).entries()) {
      const { child, account } = started[n];
      if (isMidCall)
        await until(() => account.seen.hung === 5 || Promise.reject(new Error('No call.')), 60_000, 5);
      child.kill('SIGKILL');
      spare.go();
    }
    await reach(LIMIT_USD / 3);
    await disturb?.();
    const failure = (await Promise.all(children.map(({ ended }) => ended))).find(Boolean);
    if (failure) throw new Error(failure);
    return {
      calls,
      billedUsd: total('usd'),
      /** What the calls of killed workers would have cost in full. */
      cutOffUsd: total('cutOffUsd'),
      reservationUsd: Math.max(...started.map(({ usd }) => usd)),
      refusals: refusals.map(({ code }) => code),
      falseRefusals: refusals.filter(({ isFalse }) => isFalse).length,
    };
  } finally {
    for (const { child } of children) child.kill('SIGKILL');
    mock.close();
  }
}

// The built guard and the examples, in processes of their own, against the real service.
import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { uv } from '../../scripts/python.mjs';
import { floorTo, HOUR } from '../../src/core/records/time.ts';
import { hostClock } from '../support/host-clock.ts';
import { eventually, freePort, launch, ROOT, scratch, startService } from '../support/process.ts';
import { needPython } from './python.ts';

const envOf = ({ api, otlp }) => ({ BURNLINE_URL: api, OTEL_EXPORTER_OTLP_ENDPOINT: otlp });

async function startProvider() {
  const provider = launch(process.execPath, ['examples/mock-provider.mjs', '0']);
  await eventually(() => expect(provider.stdout).toContain('/v1'));
  const env = { OPENAI_API_KEY: 'mock', OPENAI_BASE_URL: /http\S+/.exec(provider.stdout)[0] };
  return { env, calls: () => provider.stdout.split('served a call').length - 1 };
}

test('importing the guard loads no server, database or Kafka client', async () => {
  const entry = { entryPoints: ['src/guard/index.ts'], absWorkingDir: ROOT };
  const { metafile } = await build({
    ...entry,
    bundle: true,
    write: false,
    metafile: true,
    packages: 'external',
    platform: 'node',
  });
  const imports = Object.values(metafile.inputs).flatMap((input) => input.imports);
  const packages = imports
    .filter(({ external, path }) => external && !path.startsWith('.'))
    .map(({ path }) => path);
  const allowed = ['@opentelemetry/api', 'lru-cache', 'zod'];
  expect([...new Set(packages.filter((name) => !name.startsWith('node:')))].sort()).toEqual(allowed);
  expect(Object.keys(metafile.inputs).filter((path) => !/^src\/(guard|core)\//.test(path))).toEqual([]);
});

test.each(['openai', 'vercel-ai'])(
  'the %s example answers, is stopped at its cap in a loop, and agrees with the service',
  async (name) => {
    const [service, provider] = await Promise.all([
      startService(
        { budgets: { all: { period: 'month', limit_usd: 100, mode: 'enforce' } } },
        { files: [join(ROOT, 'pipelines/guarded.yaml')] },
      ),
      startProvider(),
    ]);
    const ask = (question) =>
      launch(process.execPath, [`examples/${name}.mjs`, question], {
        env: { ...envOf(service), ...provider.env },
      }).exited;
    expect(await ask('Where is order 7?')).toMatchObject({ code: 0, stdout: 'Order 7 has shipped.\n' });
    expect(await ask('Where is order 0?')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(
        'cost: A task of support-agent was stopped: it has spent $1.05, and its cap is $1.00.\n',
      ),
    });
    await eventually(async () => {
      const { groups } = await service.get('/v1/report?by=agent,customer');
      const key = { agent: 'support-agent', customer: 'acme' };
      expect(groups).toMatchObject([{ key, completed: 1, failed: 1, model_calls: 21, cost_usd: 1.155 }]);
      expect(provider.calls()).toBe(21);
      // Each call has a commit, the guard's span and the instrumentation's.
      const { budgets } = await service.get('/v1/budgets');
      expect(budgets.find(({ budget }) => budget === 'all')).toMatchObject({
        spent_usd: 1.155,
        reserved_usd: 0,
      });
    }, 30_000);
  },
);

test('an example is stopped at its cap with the service down, and exits by itself', async () => {
  const [provider, nowhere] = [await startProvider(), `http://127.0.0.1:${await freePort()}`];
  const env = { ...envOf({ api: nowhere, otlp: nowhere }), ...provider.env };
  const { code, stderr } = await launch(process.execPath, ['examples/openai.mjs', 'Where is order 0?'], {
    env,
  }).exited;
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(/No verdicts from.*cost: A task of support-agent was stopped/s),
  ]);
  await eventually(() => expect(provider.calls()).toBe(19));
});

test('the wheel, installed outside the checkout, runs the examples of the docs', async (context) => {
  const [python, outside] = [needPython(context), scratch()];
  const run = (command, args, cwd) => execFileSync(command, args, { cwd, stdio: 'pipe' });
  const built = (suffix) =>
    join(
      outside,
      readdirSync(outside).find((name) => name.endsWith(suffix)),
    );
  // By way of the source archive, as a registry's users get it.
  run(
    uv(),
    ['build', '--offline', '--no-build-isolation', '--python', python, '--out-dir', outside],
    join(ROOT, 'python'),
  );
  const install = ['pip', 'install', '--offline', '--no-index', '--python', python, built('.whl')];
  run(uv(), [...install, '--dry-run']);
  run(uv(), [...install, '--no-deps', '--target', join(outside, 'site')]);

  const budgets = { customers: { by: ['customer'], period: 'month', limit_usd: 1.5, mode: 'enforce' } };
  const [service, provider] = await Promise.all([startService({ budgets }), startProvider()]);
  const [, shown] = /```python\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/cap-a-customer.md'), 'utf8'));
  writeFileSync(join(outside, 'shown.py'), shown.replace('http://localhost:4319', service.api));
  copyFileSync(join(ROOT, 'examples/python/agent.py'), join(outside, 'agent.py'));
  const env = { ...envOf(service), ...provider.env, PYTHONPATH: join(outside, 'site') };
  const ask = (...args) => launch(python, args, { env, cwd: outside }).exited;

  expect(await ask('shown.py')).toEqual({
    code: 0,
    stdout: 'cost A task of support was stopped: it has spent $1.05, and its cap is $1.00.\n',
    stderr: '',
  });
  expect(await ask('agent.py', 'Where is order 7?', 'initech')).toMatchObject({
    code: 0,
    stdout: 'Order 7 has shipped.\n',
  });
  // The budget now has less room than the task's cap.
  expect(await ask('agent.py', 'Where is order 0?', 'initech')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^used_up: /),
  });
  await eventually(async () => {
    const { totals } = await service.get('/v1/report');
    expect(totals).toMatchObject({
      completed: 1,
      failed: 1,
      interrupted: 1,
      model_calls: 26,
      cost_usd: 1.43,
    });
    expect((await service.get('/v1/budgets')).budgets).toMatchObject([{ spent_usd: 1.43, reserved_usd: 0 }]);
  }, 60_000);
});

test('two processes share a customer’s budget, across a restart and until the next period', async () => {
  const config = {
    budgets: { customers: { by: ['customer'], period: 'hour', limit_usd: 10, mode: 'enforce' } },
  };
  const clock = hostClock(floorTo(Date.now(), HOUR) - 1.5 * HOUR, scratch());
  const service = await startService(config, { env: clock.env });
  const startAgent = (agent) => {
    const env = {
      ...process.env,
      ...envOf(service),
      OTEL_RESOURCE_ATTRIBUTES: 'deployment.environment.name=production',
    };
    const child = fork(join(ROOT, 'test/guard/fleet-agent.mjs'), { env, execArgv: [], silent: true });
    onTestFinished(() => void child.kill());
    return async (customer, usd = 0) => (
      child.send({ agent, customer, usd, shift: clock.now() - Date.now() }),
      (await once(child, 'message'))[0]
    );
  };
  const [first, second] = ['first', 'second'].map(startAgent);
  const both = (customer) => Promise.all([first(customer), second(customer)]);
  const refused = ['stop_spawning', 'stop_spawning'];

  expect([await first('acme', 6), await second('acme', 4)]).toEqual(['ran', 'ran']);
  await eventually(async () => expect(await both('acme')).toEqual(refused), 30_000);
  expect(await both('globex')).toEqual(['ran', 'ran']);

  await service.stop('SIGKILL');
  const restarted = await startService(config, { ...service, env: clock.env });
  expect((await restarted.get('/v1/verdict?customer=acme&environment=production')).action).toBe(
    'stop_spawning',
  );
  expect(await both('acme')).toEqual(refused);

  await restarted.stop();
  clock.move(HOUR);
  await startService(config, { ...service, env: clock.env });
  await eventually(
    async () =>
      expect([await both('globex'), await both('acme')].flat()).toEqual(['ran', 'ran', 'ran', 'ran']),
    30_000,
  );
});

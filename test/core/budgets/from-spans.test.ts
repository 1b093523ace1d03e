// The whole core, from spans to events.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseConfig } from '../../../src/config/load.ts';
import { VerdictTable } from '../../../src/core/anomalies/verdict-table.ts';
import { MINUTE } from '../../../src/core/records/time.ts';
import { replay } from '../../../src/hosts/replay/index.ts';
import { Timeline } from '../../../src/hosts/replay/inputs.ts';
import { createCore } from '../../support/core.ts';
import { modelCall, T0, task } from '../../support/spans.ts';

/** At gpt-4o's prices, $0.25. */
const call = () => modelCall({ model: 'gpt-4o', input: 60_000, output: 10_000 });
const taskOf = (minute, calls, fields = {}) =>
  task({
    agent: 'support',
    customer: 'acme',
    start: T0 + minute * MINUTE,
    steps: Array.from({ length: calls }, call),
    ...fields,
  });
const run = (spans, config, options) => replay(spans, parseConfig(config), createCore(config, options));
function inputsOf(spans, config) {
  const timeline = new Timeline(parseConfig(config));
  timeline.add({ spans });
  return timeline.inputs();
}
const only = (outputs, ...kinds) => outputs.filter(({ kind }) => kinds.includes(kind));

test('a redelivered span never counts twice toward a stop', () => {
  const config = { budgets: { b: { by: ['customer'], period: 'month', limit_usd: 1.01, mode: 'enforce' } } };
  const spans = [...taskOf(0, 2), ...taskOf(1, 2)];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...spans), { maxLength: 20 }), (again) => {
      const outputs = run([...again, ...spans], config);
      expect([only(outputs, 'verdict'), only(outputs, 'budget').at(-1).spent]).toEqual([[], 1e9]);
    }),
    { seed: 1, numRuns: 10 },
  );
});

test('a key with no environment stops only the work that names none, unless its limit is 0', () => {
  const budget = { by: ['customer'], period: 'month', limit_usd: 1, overrides: { barred: 0 } };
  const spans = [
    ...taskOf(0, 5),
    ...taskOf(1, 1, { customer: 'barred' }),
    ...taskOf(2, 1, { environment: 'production' }),
    ...taskOf(3, 2),
  ];
  const enforced = only(run(spans, { budgets: { b: { ...budget, mode: 'enforce' } } }), 'verdict');
  const verdicts = new VerdictTable(enforced.map(({ event }) => event.data));
  const actions = ['acme', 'barred'].flatMap((customer) =>
    [undefined, 'production'].map((environment) => verdicts.lookup({ customer, environment }).action),
  );
  expect(actions).toEqual(['stop_spawning', 'none', 'stop_spawning', 'stop_spawning']);
  expect(only(run(spans, { budgets: { b: budget } }), 'shadow_stop')).toMatchObject([{ saved: 0.5e9 }]);
});

test('a cap in shadow says which task it would have stopped, and what that would have saved', () => {
  const config = { detectors: { 'threshold/cap': { metric: 'task_cost', above: 1, action: 'kill' } } };
  const outputs = run([...taskOf(0, 20, { taskId: 'runaway' }), ...taskOf(1, 4)], config);
  expect(only(outputs, 'shadow_stop')).toMatchObject([
    { rule: 'threshold/cap', taskId: 'runaway', saved: 3.75e9 },
  ]);
  expect(only(outputs, 'anomaly', 'verdict').map(({ event }) => event.data.shadow)).toEqual([
    undefined,
    { tasks: 1, saved_usd: 3.75, task_ids: ['runaway'] },
  ]);
});

test.each([
  ['a cap', { detectors: { 'threshold/cap': { metric: 'task_cost', above: 20, action: 'kill' } } }],
  ['a budget', { budgets: { b: { by: ['customer'], period: 'month', limit_usd: 20 } } }],
])('while stream time lags behind a task, %s in shadow does not bar the task that passed it', (_, config) => {
  const core = createCore(config);
  const send = (time, spans) =>
    core.process({ time, items: [...inputsOf(spans, config)].flatMap(({ items }) => items) });
  const outputs = [
    ...send(T0, taskOf(3, 104, { taskId: 'dear' })),
    ...send(T0 + 10 * MINUTE, taskOf(9, 4, { taskId: 'later' })),
    ...core.finish(),
  ];
  const saved = Object.fromEntries(only(outputs, 'shadow_stop').map((stop) => [stop.taskId, stop.saved]));
  expect(saved.dear ?? 0).toBeLessThanOrEqual(6e9);
  expect(Object.keys(saved)).toEqual(config.budgets ? ['later'] : ['dear']);
});

test('caps, budgets and breakers give the same events in one shard as in four', () => {
  const config = {
    detectors: { 'threshold/cap': { metric: 'task_cost', above: 2, action: 'kill', mode: 'enforce' } },
    budgets: { b: { by: ['customer'], period: 'hour', limit_usd: 20 } },
    breakers: { b: { ceiling_usd: 1, mode: 'enforce' } },
  };
  const spans = Array.from({ length: 180 }, (_, n) =>
    taskOf(n / 2, n > 40 && n < 100 ? 5 + (n % 6) : 1, {
      agent: n % 4 ? 'support' : 'search',
      customer: `c${n % 3}`,
    }),
  ).flat();
  const [one, four] = [1, 4].map((shards) =>
    only(run(spans, config, { shards, cold: shards > 1 }), 'anomaly', 'verdict', 'shadow_stop'),
  );
  expect(four).toEqual(one);
  const detectors = one.flatMap(({ event }) => event?.data.signals?.map(({ detector }) => detector) ?? []);
  expect(new Set(detectors)).toEqual(new Set(['threshold/cap', 'burn_rate/b', 'breaker/b']));
});

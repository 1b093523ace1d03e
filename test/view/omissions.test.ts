import { describe, expect, test } from 'vitest';
import { formatReport } from '../../src/cli/report-table.ts';
import { parseConfig } from '../../src/config/load.ts';
import { DAY, MINUTE } from '../../src/core/records/time.ts';
import { replay } from '../../src/hosts/replay/index.ts';
import { answer } from '../../src/storage/view/queries.ts';
import { createCore, settingsOf } from '../support/core.ts';
import { repriceIn } from '../support/repricing.ts';
import { createStages, ledger, task as ended } from '../support/signals.ts';
import { modelCall, subagent, T0, task } from '../support/spans.ts';
import { createView } from '../support/view.ts';

const SETTINGS = {
  detectors: { default: { enabled: false } },
  revenue: [{ where: {}, per_completed_task: 1 }],
};
const unpriced = modelCall({ model: 'our-llama' });
const unmetered = modelCall({
  attributes: { 'gen_ai.usage.input_tokens': undefined, 'gen_ai.usage.output_tokens': undefined },
});

function viewOf(spans, core = createCore(SETTINGS)) {
  const view = createView(SETTINGS);
  view.write(replay(spans, parseConfig(SETTINGS), core), T0 + DAY);
  return view;
}

const groupsOf = (view, query) =>
  Object.fromEntries(view.ask('report', query).groups.map((group) => [Object.values(group.key)[0], group]));

describe('a report', () => {
  const view = viewOf([
    ...task({ customer: 'known', steps: [modelCall()] }),
    ...task({ customer: 'unknown', steps: [unpriced] }),
    ...task({ customer: 'mixed', steps: [modelCall(), unmetered] }),
    ...[1, 2].flatMap(() => task({ customer: 'mixed', steps: [unpriced] })),
    ...task({ customer: 'sampled', steps: [modelCall()], traceState: 'ot=th:8' }),
  ]);

  test('gives null for a derived figure of which nothing is known, and counts beside one that is partial', () => {
    const { known, unknown, mixed } = groupsOf(view, { by: ['customer'] });
    expect(known).toMatchObject({
      cost_per_completed_task_usd: 0.0035,
      margin_usd: 0.9965,
      incomplete_tasks: 0,
    });
    expect(unknown).toMatchObject({
      cost_per_completed_task_usd: null,
      task_cost_p95_usd: null,
      revenue_usd: 1,
      margin_usd: null,
      unpriced_calls: 1,
      incomplete_tasks: 1,
    });
    expect(mixed).toMatchObject({
      task_cost_p50_usd: null,
      task_cost_p95_usd: expect.closeTo(0.0035, 4),
      margin_usd: 2.9965,
      unpriced_calls: 2,
      unmetered_calls: 1,
      incomplete_tasks: 3,
    });
  });

  test('marks every such figure in a terminal', () => {
    const lines = formatReport(view.ask('report', { by: ['customer'] })).split('\n');
    const cells = (name) =>
      lines
        .find((line) => line.startsWith(name))
        .split(/ {2,}/)
        .slice(1, 11)
        .join(' | ');
    expect(cells('known')).toBe(
      '$0.0035 | 1 | 1 | $0.0035 | $0.0035 | $0.0035 | $0.0035 | $0.00 | $1.00 | $1.00',
    );
    expect(cells('unknown')).toBe(
      'unknown | 1 | 1 | unknown | unknown | unknown | unknown | - | $1.00 | unknown',
    );
    expect(cells('mixed')).toBe(
      '$0.0035+ | 3 | 3 | $0.0012+ | unknown | $0.0035+ | $0.0035+ | - | $3.00 | ≤ $3.00',
    );
    expect(cells('sampled')).toBe(
      '~$0.0070 | 2 | 2 | ~$0.0035 | ~$0.0035 | ~$0.0035 | ~$0.0035 | ~$0.00 | ~$2.00 | ~$1.99',
    );
    expect(lines).toContain('The cost of 4 of 7 tasks is incomplete.');
  });

  test.each(['model', 'catalogue_model'])('by %s has no empty row in a terminal', (name) => {
    const table = formatReport(view.ask('report', { by: [name] }));
    expect(table).toMatch(/^our-llama +unknown/m);
    expect(table).not.toContain('(none)');
  });

  test('adds what they leave out to the figures that were asked for, in JSON and CSV', () => {
    const query = { fields: ['margin_usd', 'cost_per_completed_task_usd'] };
    expect(view.ask('report', { ...query, filter: { customer: 'known' } }).totals).toEqual({
      margin_usd: 0.9965,
      cost_per_completed_task_usd: 0.0035,
    });
    expect(answer(view, 'csv', { ...query, filter: { customer: 'unknown' } })).toBe(
      'margin_usd,cost_per_completed_task_usd,unpriced_calls,unmetered_calls,estimated,incomplete_tasks\n,,1,0,false,1\n',
    );
    expect(view.ask('report', { fields: ['tasks'] }).totals).toEqual({ tasks: 7 });
  });

  test('has a distribution that says the same', () => {
    const { buckets, ...omissions } = view.ask('distribution', { filter: { customer: 'mixed' } });
    expect(buckets.map(({ tasks }) => tasks)).toEqual([2, 1]);
    expect(omissions).toEqual({
      unpriced_calls: 2,
      unmetered_calls: 1,
      estimated: false,
      incomplete_tasks: 3,
    });
  });
});

test('a task that ends in a later period than its unpriced call is incomplete there', () => {
  const view = viewOf(task({ steps: [unpriced, modelCall({ duration: 2 * MINUTE })] }));
  const report = view.ask('report', { from: T0 + MINUTE });
  expect(report.totals).toMatchObject({ unpriced_calls: 0, incomplete_tasks: 1 });
  expect(formatReport(report)).toMatch(/^Per completed task +\$0\.0035\+/m);
});

const brief = (parts) =>
  parts.map((part) => `${part.name} ${part.cost_usd} ${part.unpriced_calls} ${part.unmetered_calls}`);

test('a task says which models and calls its cost leaves out', () => {
  const steps = [modelCall(), modelCall({ error: true }), unmetered, subagent('helper', [unpriced])];
  const { models, nodes } = viewOf(task({ taskId: 't', steps })).ask('task', { id: 't' });
  expect(brief(models)).toEqual(['gpt-4o 0.0035 0 1', 'our-llama 0 1 0']);
  expect(brief(nodes)).toEqual([
    'invoice-agent 0 0 0',
    'gpt-4o 0.0035 0 0',
    'gpt-4o 0 0 0',
    'gpt-4o 0 0 1',
    'helper 0 0 0',
    'our-llama 0 1 0',
  ]);
});

test('a price that comes after a task can be revised reaches its page and the percentiles', async () => {
  const core = createCore(SETTINGS);
  const view = viewOf(task({ taskId: 't', steps: [unpriced, unpriced] }), core);
  core.process({ time: T0 + 3 * DAY, items: [] });
  const prices = { models: { 'our-llama': { input_per_mtok: 100, output_per_mtok: 1000 } } };
  core.configure(settingsOf({ ...SETTINGS, processors: { genai: { prices } } }));
  view.config = createView({ ...SETTINGS, processors: { genai: { prices } } }).config;
  expect(view.ask('report').totals.incomplete_tasks).toBe(1);
  await repriceIn(view, (items) => view.write(core.process({ time: core.time, items })));
  expect(view.ask('report').totals).toMatchObject({
    task_cost_p50_usd: expect.closeTo(0.4, 2),
    incomplete_tasks: 0,
  });
  const { models, nodes, ...whole } = view.ask('task', { id: 't' });
  expect(whole).toMatchObject({ cost_usd: 0.4, unpriced_calls: 0 });
  expect(brief([...models, ...nodes.slice(1)])).toEqual([
    'our-llama 0.4 0 0',
    'our-llama 0.2 0 0',
    'our-llama 0.2 0 0',
  ]);
  expect(view.ask('tasks').tasks).toHaveLength(1);
});

test("a budget's event, its row and what it would have stopped say what they leave out", () => {
  const config = {
    budgets: { b: { by: ['customer'], limit_usd: 5 } },
    processors: { findings: { min_usd: 1000 } },
  };
  const [stages, acme] = [createStages(config), { customer: 'acme' }];
  const [{ data }] = stages.send(ledger(stages.now, 6, acme, { unpricedCalls: 2 }));
  expect(data).toMatchObject({
    unpriced_calls: 2,
    summary: expect.stringMatching(/\$6\.00\+ of \$5\.00.* The cost leaves out 2 calls with no price\.$/),
  });
  stages.wait(MINUTE);
  const barred = ended('t', stages.now - 1000, stages.now, 1, acme);
  stages.send({ ...barred, totals: { ...barred.totals, unmeteredCalls: 1 } });
  const view = createView(config);
  view.write(stages.outputs, stages.now);
  expect(view.ask('budgets').budgets).toMatchObject([{ spent_usd: 6, unpriced_calls: 2, estimated: false }]);
  const saved = [{ saved_usd: 1, unpriced_calls: 0, unmetered_calls: 1 }];
  expect(view.ask('shadowStops')).toMatchObject({ rules: saved, stops: saved });
});

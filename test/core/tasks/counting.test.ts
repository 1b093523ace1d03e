// The rules that rest on the shape of a trace. Each default call costs CALL.
import { describe, expect, test } from 'vitest';
import { account, withPrices } from '../../support/accounts.ts';
import { modelCall, span, subagent, T0, task, toolRun } from '../../support/spans.ts';

const CALL = 3_500_000;
const usage = (input, output) => ({
  'gen_ai.usage.input_tokens': input,
  'gen_ai.usage.output_tokens': output,
});
const withId = (id, call = {}) => modelCall({ ...call, attributes: { 'gen_ai.response.id': id } });
const around = (outer, ...steps) => ({ ...outer, steps, duration: 5 });
const plumbing = (...steps) => ({ name: 'step', attributes: {}, steps, duration: 5 });
const totalsOf = (steps, options) => account(task({ steps, ...options })).totals;

/** One span of one trace, with times in seconds. */
const at = (spanId, parentId, start, end, { name, kind, attributes, error } = {}, more = {}) =>
  span({
    traceId: 'a'.repeat(32),
    spanId,
    parentId,
    start: T0 + start * 1000,
    end: T0 + end * 1000,
    name: name ?? 'plain',
    kind,
    attributes,
    error,
    ...more,
  });
const root = at('root', '', 0, 100, subagent('lead'));

describe('usage above the calls', () => {
  test('is not added to theirs, even where it is more than their sum', () => {
    const attributes = { ...usage(90_000, 9000), 'gen_ai.request.model': 'gpt-4o', 'burnline.cost.usd': 3 };
    expect(totalsOf([plumbing(modelCall()), modelCall()], { attributes })).toMatchObject({
      modelCalls: 2,
      inputTokens: 2000,
      cost: 2 * CALL,
    });
  });

  test('counts where nothing below has any, at the lowest level and with no long-context tier', () => {
    const attributes = { ...usage(300_000, 0), 'gen_ai.request.model': 'claude-sonnet-4-5' };
    expect(totalsOf([subagent('hosted', [toolRun()], { attributes })], { attributes })).toMatchObject({
      modelCalls: 1,
      inputTokens: 300_000,
      cost: 0.9e9,
    });
  });

  test('stands in for calls that tell none', () => {
    const silent = modelCall({ input: 0, output: 0 });
    const attributes = { ...usage(2000, 200), 'gen_ai.request.model': 'gpt-4o' };
    expect(totalsOf([silent, silent], { attributes })).toMatchObject({
      modelCalls: 2,
      unmeteredCalls: 0,
      cost: 2 * CALL,
    });
  });

  test('is left out on a model span that sums up the calls inside it', () => {
    const sum = modelCall({ input: 2000, output: 200 });
    expect(totalsOf([around(sum, modelCall(), modelCall())])).toMatchObject({
      modelCalls: 2,
      cost: 2 * CALL,
    });
    expect(totalsOf([around(sum, subagent('helper', [modelCall(), modelCall()]))])).toMatchObject({
      modelCalls: 2,
    });
  });

  test('is never paid for where a stored response is read again', () => {
    expect(
      totalsOf([modelCall({ attributes: { 'gen_ai.operation.name': 'fetch_response' } })]),
    ).toMatchObject({ modelCalls: 0, cost: 0 });
  });
});

describe('two spans for one call', () => {
  const cached = { cacheRead: 800 };
  const CACHED = 2_500_000;

  test.each([
    ['the outer', around(modelCall(cached), plumbing(modelCall()))],
    ['the inner', around(modelCall(), modelCall(cached))],
    ['the outer, while the inner leaves the cache out', around(modelCall(cached), modelCall({ input: 200 }))],
    [
      'the outer, while the inner has no usage',
      around(modelCall(cached), modelCall({ input: 0, output: 0 })),
    ],
  ])('count once, with the cache that %s knows of', (_which, call) => {
    expect(totalsOf([call])).toMatchObject({
      modelCalls: 1,
      inputTokens: 1000,
      cacheReadTokens: 800,
      cost: CACHED,
      unmeteredCalls: 0,
    });
  });

  test('count each attempt inside a span that retries', () => {
    expect(totalsOf([around(modelCall(), modelCall({ error: true }), modelCall())])).toMatchObject({
      modelCalls: 2,
      modelErrors: 1,
      cost: CALL,
    });
  });

  test('count once between a client and a server whose clock is off', () => {
    const spans = [
      root,
      at('a', 'root', 1, 2, withId('msg_1')),
      at('b', 'gone', 9, 10, withId('msg_1', cached), { scope: 'server' }),
    ];
    expect(account(spans).totals).toMatchObject({ modelCalls: 1, cost: CACHED, tasks: 1 });
  });

  test("use a library's cost once", () => {
    const reported = modelCall({ attributes: { 'gen_ai.usage.cost': 0.01 } });
    expect(totalsOf([around(reported, reported)]).cost).toBe(0.01e9);
    expect(totalsOf([around(reported, modelCall())]).cost).toBe(0.01e9);
  });

  test('pair off one to one in a crowd of equal calls', () => {
    const crowd = (scope, count) =>
      Array.from({ length: count }, (_, n) => at(`${scope}${n}`, 'root', 1, 2, modelCall(), { scope }));
    expect(
      account([root, ...crowd('a', 300), ...crowd('b', 290), ...crowd('c', 300)]).totals.modelCalls,
    ).toBe(300);
  });

  test('of a tool count once, as failed if either says so', () => {
    const prices = withPrices({ tools: { '*search': { per_call: 0.002 } } });
    const { totals } = account(
      task({ steps: [around(toolRun('mcp__docs__search'), plumbing(toolRun('search', { error: true })))] }),
      prices,
    );
    expect(totals).toMatchObject({ toolCalls: 1, toolErrors: 1, toolCost: 0.002e9 });
  });
});

describe('calls that only look like twins', () => {
  const other = { scope: 'other' };
  test.each([
    [
      'equal and at once, from one library',
      at('a', 'root', 1, 2, modelCall()),
      at('b', 'root', 1, 2, modelCall()),
    ],
    [
      'one after the other, with the id of a stub',
      at('a', 'root', 1, 2, withId('x')),
      at('b', 'root', 2, 3, withId('x')),
    ],
    [
      'one after the other, from two libraries',
      at('a', 'root', 1, 2, modelCall()),
      at('b', 'root', 2, 3, modelCall(), other),
    ],
    [
      'at once, with two ids',
      at('a', 'root', 1, 2, withId('resp_1')),
      at('b', 'root', 1, 2, withId('resp_2'), other),
    ],
    [
      'at once, to two models',
      at('a', 'root', 1, 2, modelCall()),
      at('b', 'root', 1, 2, modelCall({ model: 'gpt-4o-mini' }), other),
    ],
    [
      'one inside a stream that is still open',
      at('a', 'root', 1, 5, withId('resp_1')),
      at('b', 'a', 2, 3, withId('resp_2', { input: 70, output: 7 })),
    ],
    [
      'equal, one inside the other, with two ids',
      at('a', 'root', 1, 5, withId('resp_1')),
      at('b', 'a', 2, 3, withId('resp_2')),
    ],
  ])('are two calls: %s', (_how, a, b) => {
    expect(account([root, a, b]).totals.modelCalls).toBe(2);
  });

  test('are two calls where a tool lies between, even with equal counts', () => {
    expect(totalsOf([around(modelCall(), around(toolRun(), modelCall()))])).toMatchObject({
      modelCalls: 2,
      toolCalls: 1,
    });
  });

  test('are two runs where one tool calls another', () => {
    expect(totalsOf([around(toolRun('search'), toolRun('web_search'))]).toolCalls).toBe(2);
  });
});

describe('tasks', () => {
  const agents = (spans) =>
    account(spans)
      .tasks.map(({ dimensions, outcome, totals }) => [dimensions.agent, outcome, totals.modelCalls])
      .sort();
  const call = (id, parent, start) => at(id, parent, start, start + 1, modelCall());

  test('are the outermost agents of a trace, and one more for its loose calls', () => {
    const spans = [
      at('http', '', 0, 100, { error: true }),
      call('guard', 'http', 1),
      at('a', 'http', 2, 50, subagent('one')),
      call('c', 'a', 3),
      at('b', 'http', 4, 9, subagent('two')),
    ];
    expect(agents(spans)).toEqual([
      ['billing', 'failed', 1],
      ['one', 'completed', 1],
      ['two', 'completed', 0],
    ]);
  });

  test('take in work whose parent was filtered out, but not an agent beside them', () => {
    const spans = [
      at('a', 'http', 0, 50, subagent('one')),
      call('c', 'node', 3),
      at('s', 'node', 5, 9, subagent('helper')),
      at('b', 'http', 20, 30, subagent('two')),
    ];
    expect(agents(spans)).toEqual([
      ['one', 'completed', 1],
      ['two', 'completed', 0],
    ]);
  });

  test("end with a request whose caller's span never comes", () => {
    expect(agents([at('http', 'browser', 0, 9, { kind: 2 }), call('c', 'http', 1)])).toEqual([
      ['billing', 'completed', 1],
    ]);
  });

  test('are one, abandoned, when the root is lost after a sub-agent ran', () => {
    const spans = task({ steps: [modelCall(), around(toolRun(), subagent('helper'))] }).slice(0, -1);
    expect(account(spans).tasks).toMatchObject([
      { outcome: 'abandoned', descendants: 1, depth: 1, totals: { modelCalls: 2 } },
    ]);
  });

  test('are split by task id where there is no agent span', () => {
    const job = (id, start, error) => [
      at(id, 'batch', start, start + 5, { error, attributes: { 'burnline.task.id': id } }),
      call(`${id}c`, id, start),
    ];
    const { tasks } = account([at('batch', '', 0, 99), ...job('j1', 1, false), ...job('j2', 9, true)]);
    expect(tasks.map(({ taskId, outcome, start, end }) => [taskId, outcome, end - start])).toEqual([
      ['j1', 'completed', 5000],
      ['j2', 'failed', 5000],
    ]);
  });

  test('count an agent that calls itself as a sub-agent', () => {
    const [settled] = account(
      task({ agent: 'a', steps: [subagent('a', [subagent('a')]), subagent('b')] }),
    ).tasks;
    expect(settled).toMatchObject({
      depth: 2,
      descendants: 3,
      subagents: [
        { subagent: 'a', runs: 2, modelCalls: 1 },
        { subagent: 'b', runs: 1, cost: CALL },
      ],
    });
    expect(settled.nodes.map(({ parent, name }) => `${parent} ${name}`)).toEqual([
      '-1 a',
      '0 a',
      '1 a',
      '2 gpt-4o',
      '0 b',
      '4 gpt-4o',
    ]);
  });

  test('count the runs of a tool that follow a failed one as retries', () => {
    const [failed, fine] = [toolRun('pdf', { error: true }), toolRun('pdf')];
    const [{ tools }] = account(task({ steps: [failed, toolRun('other'), failed, fine, fine] })).tasks;
    expect(tools).toMatchObject([
      { tool: 'pdf', calls: 4, errors: 2, retries: 2 },
      { tool: 'other', retries: 0 },
    ]);
  });

  test('keep one service, session and environment, while a call keeps its own customer', () => {
    const remote = { resource: { 'service.name': 'search', 'deployment.environment.name': 'edge' } };
    const own = modelCall({ attributes: { 'customer.id': 'globex', 'gen_ai.conversation.id': 'inner' } });
    const top = subagent('lead', [], { attributes: { 'customer.id': 'acme', 'session.id': 'outer' } });
    const accounts = account([
      at('root', '', 0, 9, top),
      at('a', 'root', 1, 2, own, remote),
      call('b', 'root', 3),
    ]);
    expect(
      Object.keys(accounts.by(({ dimensions: d }) => `${d.service} ${d.session} ${d.environment}`)),
    ).toEqual(['billing outer undefined']);
    expect(accounts.by('customer')).toMatchObject({ acme: { cost: CALL }, globex: { cost: CALL } });
  });

  test('pay for infrastructure by the task and by the second', () => {
    const prices = withPrices({ infrastructure: { per_task: 0.01, per_task_second: 0.001 } });
    expect(
      account(task({ steps: [modelCall({ duration: 4900 })], error: true }), prices).totals,
    ).toMatchObject({
      infrastructureCost: 0.015e9,
      taskCost: 0.015e9 + CALL,
      failedTaskCost: 0.015e9 + CALL,
    });
  });
});

describe('outcomes', () => {
  const raising = (type) => ({ 'error.type': type });
  const config = { processors: { tasks: { interruptions: ['NeedsSignOff'] } } };
  const paused = toolRun('refund', { error: true, attributes: raising('langgraph.errors.GraphInterrupt') });
  test.each([
    ['completed', 'a tool failed', { steps: [toolRun('x', { error: true })] }],
    ['failed', 'the top span has an error type and no status', { attributes: raising('ValueError') }],
    ['failed', 'the attribute says so', { attributes: { 'burnline.task.outcome': 'Failed' } }],
    [
      'completed',
      'the attribute says so',
      { error: true, attributes: { 'burnline.task.outcome': 'completed' } },
    ],
    [
      'completed',
      "only a sub-agent's attribute says otherwise",
      { steps: [subagent('s', [], { attributes: { 'burnline.task.outcome': 'failed' } })] },
    ],
    ['interrupted', 'its user cancelled', { error: true, attributes: raising('asyncio.CancelledError') }],
    [
      'completed',
      'one branch was cancelled',
      { steps: [toolRun('x', { attributes: raising('CancelledError') })] },
    ],
    ['interrupted', 'it waits for approval', { steps: [modelCall(), paused] }],
    ['completed', 'it went on after the approval', { steps: [paused, plumbing(), modelCall()] }],
    [
      'interrupted',
      'the error is in the configured list',
      { error: true, attributes: raising('NeedsSignOff') },
    ],
  ])('%s when %s', (outcome, _when, options) => {
    expect(account(task(options), config).totals).toMatchObject({ tasks: 1, [outcome]: 1 });
  });

  test('a pause is no tool error', () => {
    expect(totalsOf([paused])).toMatchObject({ toolCalls: 1, toolErrors: 0 });
  });
});

describe('sampling', () => {
  test.each([
    ['ot=th:0', 1],
    ['ot=th:8', 2],
    ['vendor=x, ot=rv:12345678901234;th:e666', 10],
    ['ot=p:3', 8],
    ['ot=th:zz', 1],
    ['not=th:8', 1],
  ])('%s scales the totals by %i, and what may stop an agent by nothing', (traceState, weight) => {
    const accounts = account(task({ traceState }));
    expect(accounts.totals).toMatchObject({
      completed: weight,
      modelCalls: 2 * weight,
      cost: 2 * CALL * weight,
      seenCost: 2 * CALL,
      spans: 4,
    });
    expect(accounts.totals.sampledSpans > 0).toBe(weight > 1);
    expect(accounts.tasks).toMatchObject([{ weight, totals: { modelCalls: 2 } }]);
  });

  test('a weight that is no whole number gives whole counts with the right mean', () => {
    const { totals } = account(
      Array.from({ length: 900 }, () => task({ traceState: 'ot=th:4' })).flat(),
      {},
      { cold: false },
    );
    expect(Number.isInteger(totals.completed)).toBe(true);
    expect(totals.completed / 1200).toBeCloseTo(1, 1);
    expect(totals.cost / (1200 * 2 * CALL)).toBeCloseTo(1, 6);
  });
});

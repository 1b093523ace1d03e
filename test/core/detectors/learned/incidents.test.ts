import { describe, expect, test } from 'vitest';
import { during, lines, loud, minuteOf, storm, watch } from './harness.ts';

const SEEDS = Array.from({ length: Number(process.env.SEEDS ?? 2) }, (_, seed) => seed);
const withIncident = (change, options = {}) =>
  watch(lines({ to: 260, change: during(180, 210, change), ...options }));

describe.each(SEEDS)('seed %i', (seed) => {
  test('five healthy hours and a retry storm give one anomaly that names the tool, and its resolution', () => {
    const { events, opened } = watch(lines({ seed, to: 350, perMinute: 6, change: during(300, 320, storm) }));
    expect(opened).toHaveLength(1);
    expect(minuteOf(opened[0])).toBeGreaterThan(300);
    expect(minuteOf(opened[0])).toBeLessThan(304);
    expect(opened[0].data.summary).toMatch(/on invoice-agent rose .* retries on fetch_pdf/);
    expect(events.at(-1).data.reason).toBe('recovered');
  });

  test('four times the traffic is no anomaly', () => {
    expect(watch(lines({ seed, to: 330, perMinute: (minute) => (minute < 300 ? 6 : 24) })).summaries).toEqual(
      [],
    );
  });

  test('a storm of one customer names that customer at once', () => {
    const change = during(120, 140, (task) => (task.customer === 'acme' ? storm(task) : {}));
    const [{ data }] = watch(lines({ seed, to: 140, perMinute: 6, change })).opened;
    expect(data.summary).toMatch(
      /^Cost per completed task on invoice-agent for acme rose .* retries on fetch_pdf/,
    );
    expect(data.causes.map(({ value }) => value)).toEqual(['fetch_pdf', 'acme']);
  });
});

test.each([
  ['fan-out', ({ calls }) => ({ workers: 5, calls: calls + 10 }), 'calls', 'worker'],
  ['prompt growth', ({ input }) => ({ input: 2 * input, version: '2.0' }), 'input', '2.0'],
  ['a dearer model', () => ({ model: 'gpt-5-pro', price: 3 }), 'price', 'gpt-5-pro'],
  ['a lost cache', () => ({ cache: 0 }), 'cache', undefined],
  ['reasoning growth', ({ output }) => ({ output: 5 * output }), 'output', undefined],
  [
    'one customer',
    ({ customer, input }) => (customer === 'globex' ? { input: 4 * input } : {}),
    'input',
    'globex',
  ],
])('%s is one anomaly, with its factor and cause', (_, change, factor, cause) => {
  const { events, opened } = withIncident(change);
  expect(opened).toHaveLength(1);
  const { data } = opened[0];
  expect(data.severity).not.toBe('info');
  expect(minuteOf(opened[0])).toBeGreaterThan(180);
  expect(minuteOf(opened[0])).toBeLessThan(190);
  expect([data.factors[0].factor, data.causes[0]?.value]).toEqual([factor, cause]);
  expect(data.excess_usd).toBeGreaterThan(0);
  expect(data.exemplars).not.toEqual([]);
  expect(events.at(-1).data.reason).toBe('recovered');
});

test('the factors of an event add up to the change that it reports', () => {
  const change = during(180, 210, ({ input, calls }) => ({ input: 3 * input, calls: 2 * calls }));
  const off = { enabled: false };
  const detectors = { 'shift/input': off, 'shift/calls': off, 'percentile/task_cost': off };
  const [{ data }] = watch(lines({ to: 210, change }), { detectors }).opened;
  const { observed, expected } = data.signals.find(({ detector }) => detector === 'shift/cost');
  expect(data.factors.reduce((sum, { usd }) => sum + usd, 0)).toBeCloseTo(observed - expected, 8);
});

test('a growing tail is found, put down to its calls, and does not flap', () => {
  const change = during(300, 480, ({ calls }, random) => (random() < 0.2 ? { calls: 10 * calls } : {}));
  const { opened } = watch(lines({ to: 560, change }));
  expect(opened.map(({ data }) => data.factors[0].factor)).toEqual(['calls']);
});

test('a new sub-agent is named, though it costs little', () => {
  const [{ data }] = withIncident(({ calls }) => ({ calls: calls + 40, workers: 1 })).opened;
  expect(data.causes[0]).toMatchObject({ dimension: 'subagent', value: 'worker' });
});

test('a tail that costs a little more than tasks that are all alike is no anomaly', () => {
  const change = during(180, 260, ({ input }, random) => (random() < 0.4 ? { input: 1.18 * input } : {}));
  expect(watch(lines({ to: 260, sigma: 0.01, calls: 5, change })).summaries).toEqual([]);
});

describe('falls', () => {
  test('cheap tasks that do not complete page', () => {
    const [{ data }] = withIncident(() => ({ calls: 1, outcome: 'failed' })).opened;
    expect(data).toMatchObject({ severity: 'critical', summary: expect.stringContaining('silent outage') });
    expect(data.factors[0].factor).toBe('completion');
  });

  test('spend with no completions pages', () => {
    const { events } = withIncident(() => ({ outcome: 'failed' }));
    expect(events[0].data).toMatchObject({
      severity: 'critical',
      summary: expect.stringMatching(/^No task .* completed/),
    });
  });

  test('a better cache is good news', () => {
    const { events } = withIncident(() => ({ cache: 0.95 }));
    expect(new Set(events.map(({ data }) => data.severity))).toEqual(new Set(['info']));
    expect(events[0].data.factors[0].factor).toBe('cache');
  });

  test('a price that falls for no reason is doubted, and a cheaper model is not', () => {
    const [{ data }] = withIncident(() => ({ price: 0.1 })).opened;
    expect(data).toMatchObject({ severity: 'warning', summary: expect.stringContaining('check the price') });
    const { events } = withIncident(() => ({ price: 0.1, model: 'gpt-4o-mini' }));
    expect(new Set(events.map(({ data }) => data.severity))).toEqual(new Set(['info']));
  });
});

test('one tool that fails in two agents is one group', () => {
  const agents = ['a', 'b'].flatMap((agent) => lines({ agent, to: 140, change: during(120, 140, storm) }));
  expect(watch(agents).opened.map(({ data }) => data.group)).toEqual(['tool=fetch_pdf', 'tool=fetch_pdf']);
});

test('the events are the same from one batch, and from four shards that keep their state as bytes', () => {
  const items = ['a', 'b'].flatMap((agent) =>
    lines({ agent, to: 150, perMinute: 1, change: during(100, 120, storm) }),
  );
  const { events } = watch(items);
  expect(events.length).toBeGreaterThan(3);
  expect(watch(items, {}, { shards: 4, cold: true }).events).toEqual(events);
});

test('a member can be tuned by its id', () => {
  const items = lines({ to: 210, change: during(180, 210, () => ({ cache: 0.3 })) });
  const tuned = { severity: 'critical', labels: { team: 'ml' } };
  expect(watch(items, { detectors: { 'shift/cache': tuned } }).opened[0].data).toMatchObject(tuned);
  expect(watch(items, { detectors: { default: { where: { agent: 'other' } } } }).events).toEqual([]);
});

describe('where the context grows with the task', () => {
  const withContext = (change) =>
    watch(
      lines({
        to: 660,
        sigma: 0.9,
        change(task, minute, random) {
          const { calls = task.calls, prompt = 1 } = during(600, 640, change)(task, minute, random);
          return { calls, input: prompt * random.logNormal(2000, 0.1) * calls ** 0.8 };
        },
      }),
    );

  test('a prompt that grows by less than tasks differ is found', () => {
    const { opened } = withContext(() => ({ prompt: 1.8 }));
    expect(opened.map(({ data }) => data.factors[0].factor)).toEqual(['input']);
    expect(minuteOf(opened[0])).toBeGreaterThan(600);
    expect(minuteOf(opened[0])).toBeLessThan(610);
  });

  test('longer tasks are put down to their calls, and not to their context', () => {
    const { opened } = withContext(({ calls }) => ({ calls: 5 * calls }));
    expect(opened.map(({ data }) => data.factors[0].factor)).toEqual(['calls']);
  });
});

test('the anomaly of a customer that stops sending expires after three hours of the others', () => {
  const change = (task, minute) =>
    task.customer !== 'acme' || minute < 180
      ? {}
      : minute < 205
        ? storm(task)
        : { customer: 'initech', input: task.input * 0.6 };
  const { events } = watch(lines({ to: 400, change }));
  const last = events.at(-1);
  expect(events[0].data.causes).toContainEqual(
    expect.objectContaining({ dimension: 'customer', value: 'acme' }),
  );
  expect(last.data.reason).toBe('expired');
  expect(minuteOf(last)).toBeGreaterThan(380);
  expect(minuteOf(last)).toBeLessThan(395);
});

test('long answers in a few tasks of one call weigh less than in as many tasks of the usual length', () => {
  const alarmsWith = (calls) => {
    let left = 5;
    const change = (_, minute) => (minute >= 600 && left-- > 0 ? { calls, output: 1000 } : {});
    return watch(lines({ to: 630, change })).opened.length;
  };
  expect([alarmsWith(1), alarmsWith(6)]).toEqual([0, 1]);
});

describe('on an agent whose tasks are the turns of sessions', () => {
  /** Each customer has one session at a time, of about seven turns. */
  function sessions(ofAcme) {
    const turns = {};
    const change = ({ customer }, minute, random) => {
      const { lasts = false, times = 1 } = customer === 'acme' && minute >= 2880 ? ofAcme : {};
      const turn = (turns[customer] = !lasts && random() < 0.15 ? 0 : (turns[customer] ?? 0) + 1);
      const input = 3000 + 1500 * turn;
      return { input: times * input, cache: turn === 0 ? 0.4 : 1 - 1500 / input };
    };
    return loud(watch(lines({ to: 2880 + 195, perMinute: 1, sigma: 0.9, change })));
  }

  test('one long session is no anomaly', () => {
    expect(sessions({ lasts: true })).toEqual([]);
  });

  test('a customer whose turns are all larger is one', () => {
    expect(sessions({ times: 5 })[0]).toMatch(/for acme rose .* input tokens per call/);
  });
});

test('an agent with many customers has its slow change found, within minutes of a narrow one', () => {
  const firstAlarm = (customers) => {
    const change = ({ output }, minute, random) => ({
      customer: `customer-${random.int(1, customers)}`,
      input: 6000,
      output: minute < 480 ? output : 1.7 * output,
    });
    return minuteOf(watch(lines({ to: 540, perMinute: 4, sigma: 1, change })).opened[0]);
  };
  const [narrow, wide] = [firstAlarm(20), firstAlarm(40)];
  expect(narrow).toBeGreaterThan(485);
  expect(Math.abs(wide - narrow)).toBeLessThan(10);
});

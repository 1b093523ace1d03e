import { describe, expect, test } from 'vitest';
import { during, lines, loud, minuteOf, storm, watch } from './harness.ts';

const DAY = 24 * 60;
const SEEDS = [1, 3];
const causesOf = ({ data }) => data.causes.map(({ dimension, value }) => `${dimension}=${value}`);

describe('a young, quiet agent', () => {
  const young = (seed, first, change) =>
    watch(
      lines({ seed, to: 1200, perMinute: 0.05 })
        .slice(0, first + 8)
        .map((task, index) => (index < first ? task : change(task))),
    );
  const tenfold = (task) => {
    const [use] = task.models;
    const grown = Object.fromEntries(
      ['input', 'cacheRead', 'output', 'cost', 'cacheReadCost', 'outputCost'].map((field) => [
        field,
        10 * use[field],
      ]),
    );
    return { ...task, models: [{ ...use, ...grown }] };
  };

  test.each([14, 25, 36])('has a tenfold jump after %i tasks reported within eight', (first) => {
    for (const seed of SEEDS) expect(loud(young(seed, first, tenfold).wait(1300))).not.toEqual([]);
  });

  test('is quiet while it is healthy', () => {
    for (let seed = 0; seed < 10; seed++)
      expect(watch(lines({ seed, to: 1500, perMinute: 0.05, sigma: 0.8 })).summaries).toEqual([]);
  });
});

describe('a nightly job', () => {
  const nights = (bad) =>
    watch(
      [0, 1, 2, 3, 4].flatMap((night) =>
        lines({
          from: night * DAY,
          to: night * DAY + 70,
          change: ({ input }) => (bad.includes(night) ? { input: 3 * input } : {}),
        }),
      ),
    );

  test('recovers from one bad night, and keeps its baseline', () => {
    const rig = nights([2]);
    expect(rig.events.flatMap(({ data }) => data.reason ?? [])).toEqual(['recovered']);
    expect(rig.stateOf('shift/input').state).toBe('normal');
  });

  test('has a change accepted once the next night shows it too', () => {
    const { events } = nights([2, 3, 4]);
    expect(events.flatMap(({ data }) => data.reason ?? [])).toEqual(['accepted']);
    expect(minuteOf(events.at(-1))).toBeGreaterThan(3 * DAY);
  });
});

test('tasks that start at once, and so end in the order of their length, are no anomaly', () => {
  const slow = (task, start = task.end) => ({ ...task, start, end: start + task.models[0].calls * 30_000 });
  for (const seed of SEEDS) {
    const steady = lines({ seed, to: 420, perMinute: 1, sigma: 0.7 }).map((task) => slow(task));
    const job = lines({ seed, from: 300, to: 302, perMinute: 20, sigma: 0.7 }).map((task) => slow(task));
    expect(loud(watch([...steady, ...job]))).toEqual([]);
  }
});

test('the long tasks that end after a wave of traffic are no anomaly', () => {
  const slow = (task) => ({ ...task, start: task.end, end: task.end + task.models[0].calls * 60_000 });
  const perMinute = (minute) => (minute > 300 && minute < 330 ? 8 : minute < 300 ? 2 : 0.05);
  for (const seed of SEEDS)
    expect(loud(watch(lines({ seed, to: 400, perMinute, sigma: 0.9 }).map(slow)))).toEqual([]);
});

describe('a batch of few tasks, which some nights show and others do not', () => {
  const isBatch = (minute) => minute % DAY >= 240 && minute % DAY < 330;
  const nights = (seed, change = () => ({})) =>
    watch(
      lines({
        seed,
        to: 3 * DAY + 400,
        sigma: 0.7,
        perMinute: (minute) => (isBatch(minute) ? 0.4 : 0.2),
        change: (task, minute) => ({
          ...(isBatch(minute) && { calls: 3 * task.calls }),
          version: `1.${Math.floor((minute - 240) / DAY)}`,
          ...change(task, minute),
        }),
      }),
    );

  test.each(SEEDS)('is no alarm from its third night on, though a release comes with it: seed %i', (seed) => {
    const later = nights(seed).events.filter((event) => minuteOf(event) > 2 * DAY);
    expect(loud({ events: later })).toEqual([]);
  });

  test('does not excuse prompts that grow during it', () => {
    const rig = nights(1, ({ input }, minute) => (minute > 3 * DAY + 280 ? { input: 3 * input } : {}));
    expect(loud(rig).at(-1)).toContain('input tokens per call');
  });
});

describe('in sessions, whose context grows with each turn', () => {
  const sessions = (fault) => {
    const contexts = [];
    const change = (_, minute, random) => {
      const slot = random.int(0, 5);
      const cached = random() < 1 / 6 ? 0 : (contexts[slot] ?? 0);
      const input = (contexts[slot] = cached + random.logNormal(cached ? 1500 : 3000, 0.3));
      const turn = { customer: 'acme', calls: 1, toolErrors: 0, input, cache: cached / input };
      return { ...turn, ...(minute > 2 * DAY && fault(turn)) };
    };
    return watch(lines({ to: 2 * DAY + 60, perMinute: 1, change })).opened;
  };

  test('a prompt that grows by less than turns differ is found', () => {
    const opened = sessions(({ input }) => ({ input: 1.7 * input }));
    expect(opened.map(({ data }) => data.factors[0].factor)).toEqual(['input']);
    expect(minuteOf(opened[0])).toBeLessThan(2 * DAY + 40);
  });

  test('a lost cache is not taken for a longer prompt', () => {
    const [{ data }] = sessions(() => ({ cache: 0 }));
    expect(data.factors[0].factor).toBe('cache');
    expect(data.signals.map(({ detector }) => detector)).not.toContain('shift/input');
  });
});

describe.each(SEEDS)('seed %i', (seed) => {
  test('a dear canary is put down to its version, and stands for as long as it runs', () => {
    const change = during(240, 420, ({ input }, random) =>
      random() < 0.15 ? { version: '2.0', input: 2.5 * input } : {},
    );
    const { opened, events } = watch(lines({ seed, to: 480, perMinute: 3, change }));
    expect(opened).toHaveLength(1);
    expect(minuteOf(opened[0])).toBeLessThan(265);
    for (const event of events) expect(causesOf(event)).toEqual(['version=2.0']);
    expect(events.at(-1).data.reason).toBe('recovered');
    expect(minuteOf(events.at(-1))).toBeGreaterThan(420);
  });

  test('a model swap that comes and goes every ten minutes is one anomaly', () => {
    const change = (_, minute) =>
      minute >= 180 && minute < 330 && minute % 20 < 10 ? { model: 'gpt-5-pro', price: 3 } : {};
    const { opened, events } = watch(lines({ seed, to: 380, perMinute: 2 * seed, change }));
    expect(opened).toHaveLength(1);
    expect(events.at(-1).data.reason).toBe('recovered');
  });
});

test('a canary that changes nothing is no anomaly', () => {
  const change = during(240, 420, (_, random) => (random() < 0.15 ? { version: '2.0' } : {}));
  expect(watch(lines({ to: 480, change })).summaries).toEqual([]);
});

test.each([
  ['hours into', 420],
  ['an hour before', 180],
])('a harmless release %s a cache fault is not its cause', (_, released) => {
  const change = (_task, minute) => ({
    ...(minute > 240 && { cache: 0 }),
    ...(minute > released && { version: '2.0' }),
  });
  const { events } = watch(lines({ to: 720, change }));
  expect(events.map((event) => [event.data.factors[0].factor, causesOf(event)])).toEqual([['cache', []]]);
});

test.each([
  ['a retry storm', storm, /retries on fetch_pdf\. It comes on top of the cache share falling/],
  [
    'longer answers',
    ({ output }) => ({ output: 8 * output }),
    /output tokens per call rising .* on top of the cache share falling/,
  ],
])('when a cache fault is joined by %s, an update speaks of both', (_, fault, summary) => {
  const change = (task, minute) => ({ ...(minute > 180 && { cache: 0 }), ...(minute > 300 && fault(task)) });
  const { opened, events } = watch(lines({ to: 330, change }));
  expect(opened).toHaveLength(1);
  expect(events.at(-1).data.summary).toMatch(summary);
});

test('when an outage is joined by another fault, no summary puts it on top of itself', () => {
  const change = (_task, minute, random) => ({
    ...(minute > 180 && random() < 0.6 && { outcome: 'failed', calls: 1 }),
    ...(minute > 300 && { cache: 0 }),
  });
  const { summaries } = watch(lines({ to: 360, change }));
  expect(summaries.join(' ')).toMatch(/silent outage/);
  expect(summaries.join('\n')).not.toMatch(/^Completion rate.* on top of the completion rate/m);
});

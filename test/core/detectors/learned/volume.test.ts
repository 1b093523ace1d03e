import { describe, expect, test } from 'vitest';
import { at, lines, loud, minuteOf, storm, watch } from './harness.ts';

const DAY = 24 * 60;
const START = DAY + 180;
const usual = (to, options = {}) => lines({ to, perMinute: 0.7, ...options });
const extra = (times, minutes, options = {}) =>
  lines({ seed: 2, from: START, to: START + minutes, perMinute: 0.7 * (times - 1), ...options });

describe('a flood', () => {
  test('is one anomaly within minutes, with volume as its factor, and it resolves', () => {
    const { opened, events } = watch([...usual(START + 150), ...extra(25, 90)]);
    expect(opened).toHaveLength(1);
    const { data } = opened[0];
    expect(minuteOf(opened[0]) - START).toBeLessThan(8);
    expect(data).toMatchObject({
      causes: [],
      factors: [{ factor: 'volume' }],
      signals: [{ detector: 'surge/spend' }],
    });
    // What is usual is yesterday's count, a Poisson draw around 42.
    expect(Math.abs(data.factors[0].before - 42)).toBeLessThan(3 * Math.sqrt(42));
    expect(data.summary).toMatch(
      /^Spend on invoice-agent rose from \$\S+ to \$\S+ an hour, driven by volume/,
    );
    expect(events.at(-1).data.reason).toBe('recovered');
    expect(minuteOf(events.at(-1))).toBeGreaterThan(START + 90);
  });

  test.each([0, 25, 45])('from %i minutes past the hour reports about the dollars that it added', (past) => {
    const flood = extra(25, 30, { from: START + past, to: START + past + 30 });
    const added = flood.reduce((sum, { models }) => sum + models[0].cost / 1e9, 0);
    const { events } = watch([...usual(START + 120), ...flood]);
    expect(events.at(-1).data.excess_usd / added).toBeCloseTo(1, 0.7);
  });

  test('of one small customer names that customer', () => {
    const customers = (_, __, random) => ({ customer: `customer-${random.int(1, 8)}`, input: 6000 });
    const { opened } = watch([
      ...usual(START + 40, { change: customers }),
      ...extra(5, 40, { customer: 'customer-3', input: 6000 }),
    ]);
    expect(opened.map(({ data }) => [data.factors[0].factor, data.causes[0].value])).toEqual([
      ['volume', 'customer-3'],
    ]);
  });

  test('of a tiny customer is seen while the others still send most tasks', () => {
    const tiny = (_, __, random) => (random() < 0.01 ? { customer: 'tiny', input: 6000 } : {});
    const { opened } = watch([
      ...usual(START + 60, { perMinute: (minute) => (minute < START - 180 ? 0.7 : 4), change: tiny }),
      ...extra(3, 60, { customer: 'tiny', input: 6000 }),
    ]);
    expect(opened.map(({ data }) => [data.factors[0].factor, data.causes[0].value])).toEqual([
      ['volume', 'tiny'],
    ]);
  });

  test('is seen at night on an agent that is busy by day', () => {
    const perMinute = (minute) => (minute % DAY < 480 ? 0.3 : 1.8);
    const flood = lines({ seed: 2, from: START, to: START + 60, perMinute: 24 * 0.3 });
    expect(loud(watch([...usual(START + 60, { perMinute }), ...flood]))[0]).toContain('driven by volume');
  });

  test('is seen in traffic that swings from hour to hour', () => {
    const perMinute = (minute) => [0.3, 1.2, 0.6, 1.5, 0.4][Math.floor(minute / 60) % 5];
    const rig = watch([...usual(START + 20, { perMinute }), ...extra(25, 20)]);
    expect(loud(rig)[0]).toContain('driven by volume');
  });

  test('on a quiet agent is one anomaly, which its own tasks do not open again', () => {
    const flood = lines({ seed: 2, from: 3 * DAY, to: 3 * DAY + 90, perMinute: 0.8 });
    const { opened, events } = watch([...lines({ to: 3.5 * DAY, perMinute: 0.03 }), ...flood]);
    expect(opened.map(({ data }) => data.factors[0].factor)).toEqual(['volume']);
    expect(events.at(-1).data.reason).toBe('recovered');
  });

  test('on a quiet agent does not hide the next one', () => {
    const flood = (day) => lines({ seed: 2, from: day * DAY, to: day * DAY + 90, perMinute: 0.6 });
    const { opened } = watch([...lines({ to: 4.6 * DAY, perMinute: 0.02 }), ...flood(3), ...flood(4.4)]);
    expect(opened.map(({ data }) => data.factors[0].factor)).toEqual(['volume', 'volume']);
  });

  test('of tasks that cost a sixth of the usual is still one', () => {
    const rig = watch([...usual(START + 20), ...extra(25, 20, { input: 1000, output: 50 })]);
    expect(loud(rig)[0]).toContain('driven by volume');
  });

  test('is seen on the first day of a steady agent', () => {
    const rig = watch([...lines({ to: 320 }), ...lines({ seed: 2, from: 300, to: 320, perMinute: 48 })]);
    expect(loud(rig)).toEqual([expect.stringContaining('driven by volume')]);
  });

  test('stays quiet once a person has accepted it', () => {
    const items = [...usual(START + 80), ...extra(25, 80)];
    const rig = watch(items.filter(({ end }) => end < at(START + 20))).accept(START + 20);
    rig.send(items.filter(({ end }) => end >= at(START + 20)));
    expect(rig.opened).toHaveLength(1);
    expect(rig.events.at(-1).data.reason).toBe('accepted');
  });
});

describe('no flood is', () => {
  test('a fourfold rush', () => {
    expect(watch([...usual(START + 120), ...extra(4, 120)]).summaries).toEqual([]);
  });

  test('a fourfold rush on a day that is already three times as busy', () => {
    const perMinute = (minute) => (minute < START - 90 ? 0.7 : minute < START ? 2.1 : 8.4);
    expect(watch(usual(START + 60, { perMinute })).summaries).toEqual([]);
  });

  test('one customer that takes over the traffic of the others', () => {
    const change = (_, minute, random) =>
      random() < (minute < START ? 0.05 : 0.8) ? { customer: 'hooli', input: 6000 } : {};
    expect(watch(usual(START + 120, { perMinute: 1.5, change })).summaries).toEqual([]);
  });

  test('a rush in which one session has half of the tasks', () => {
    const sizes = {};
    const change = (_, minute, random) => {
      const customer = minute >= START && random() < 0.5 ? 'site-0' : `site-${random.int(0, 20)}`;
      if (!sizes[customer] || random() < 0.15) sizes[customer] = random.logNormal(6000, 0.6);
      return { customer, input: sizes[customer] };
    };
    const perMinute = (minute) => (minute < START ? 1.5 : 8);
    const rig = watch(usual(START + 30, { perMinute, change }));
    expect(rig.summaries.filter((summary) => summary.includes('volume'))).toEqual([]);
  });

  test('a larger run of a customer that comes at this hour', () => {
    const run = (day, perMinute) =>
      lines({
        seed: 2,
        from: day * DAY + 180,
        to: day * DAY + 240,
        perMinute,
        customer: 'batch',
        input: 6000,
      });
    expect(loud(watch([...usual(START + 70), ...run(0, 1), ...run(1, 3)]))).toEqual([]);
  });

  test('a nightly batch, from its second night on', () => {
    const batches = [0, 1, 2].flatMap((day) =>
      lines({ from: day * DAY + 600, to: day * DAY + 620, perMinute: 12 }),
    );
    const { opened } = watch([...lines({ to: 2 * DAY + 700, perMinute: 0.3 }), ...batches]);
    expect(opened.filter((event) => minuteOf(event) > DAY)).toEqual([]);
  });

  test('traffic that doubles every day', () => {
    expect(
      watch(lines({ to: 3.5 * DAY, perMinute: (minute) => 0.15 * 2 ** (minute / DAY) })).summaries,
    ).toEqual([]);
  });

  test('the first morning of an agent that keeps office hours', () => {
    expect(loud(watch([...lines({ to: 480, perMinute: 0.05 }), ...lines({ from: 480, to: 600 })]))).toEqual(
      [],
    );
  });

  test('a backlog that arrives at once', () => {
    const items = lines({ to: 400, perMinute: 3 });
    const isLate = ({ end }) => end > at(300) && end < at(399);
    const rig = watch(items.filter((item) => !isLate(item)));
    expect(rig.wait(400, items.filter(isLate)).wait(420).summaries).toEqual([]);
  });
});

describe('a new customer', () => {
  const arrive = (times, perMinute = 1) =>
    watch([
      ...lines({ to: 420 }),
      ...lines({
        seed: 2,
        from: 300,
        to: 360,
        perMinute,
        customer: 'mallory',
        change: (_, __, random) => ({ input: random.logNormal(6400 * times, 0.2) }),
      }),
    ]);

  test('with eight times the usual prompt is named, and the anomaly ends when it stops', () => {
    const { opened, events } = arrive(8);
    expect(
      opened.map(({ data }) => [data.severity === 'info', data.factors[0].factor, data.causes[0].value]),
    ).toEqual([[false, 'input', 'mallory']]);
    expect(minuteOf(opened[0])).toBeLessThan(315);
    expect(events.at(-1).data.reason).toBe('recovered');
    expect(minuteOf(events.at(-1))).toBeGreaterThan(360);
  });

  test('whose tool fails for 25 minutes is reported with that tool', () => {
    const mallory = lines({ seed: 2, from: 300, to: 325, perMinute: 1, customer: 'mallory', change: storm });
    const { opened } = watch([...lines({ to: 340 }), ...mallory]);
    expect(opened).toHaveLength(1);
    expect(opened[0].data.severity).not.toBe('info');
    expect(opened[0].data.causes.map(({ value }) => value).sort()).toEqual(['fetch_pdf', 'mallory']);
    expect(minuteOf(opened[0])).toBeLessThan(315);
  });

  test('that is three times as dear is no anomaly', () => {
    expect(arrive(3).summaries).toEqual([]);
  });
});

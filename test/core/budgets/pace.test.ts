import { expect, test } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../../src/core/records/time.ts';
import { brief, createStages, ledger } from '../../support/signals.ts';

const START = Date.parse('2026-11-02T09:00:00Z');
const customers = (count) => Array.from({ length: count }, (_, index) => `customer-${index}`);

function monthly(limit_usd, start = START) {
  const budgets = { b: { by: ['customer'], period: 'month', limit_usd, mode: 'enforce' } };
  const stages = createStages({ budgets }, { start, cold: false });
  /** Each customer ends `tasks` tasks of `usd`, one in each `step`. */
  const run = (names, tasks, usd, step = MINUTE) => {
    for (let task = 0; task < tasks; task++, stages.wait(step))
      stages.send(...names.map((customer) => ledger(stages.now, usd, { customer }, { completed: 1 })));
  };
  return Object.assign(stages, { run, state: () => stages.all('budget').at(-1) });
}

test.each([0, MINUTE, 5 * MINUTE])('six small tasks of 50 customers, %d ms apart, tell nobody', (step) => {
  const stages = monthly(20);
  stages.run(customers(50), 6, 0.1, step);
  stages.wait(10_000);
  expect(stages.state()).toMatchObject({ spent: 0.6e9, runsOutAt: undefined });
  stages.wait(6 * HOUR);
  expect(stages.events).toEqual([]);
});

test('a burst that stops is no pace, even with dollars in it', () => {
  const stages = monthly(500);
  stages.run(customers(1), 8, 2, 10_000);
  stages.wait(HOUR);
  expect(stages.events).toEqual([]);
});

test('a small budget that burns warns once a quarter is gone, and pages only with $10 at stake', () => {
  const stages = monthly(20);
  stages.run(customers(1), 60, 0.25);
  expect(brief(stages.events)).toEqual(['opened warning', 'updated critical']);
  expect(stages.events.map(({ data }) => data.budget.spent_usd)).toEqual([5, 10]);
});

test('a burn that the reset will end first is no news', () => {
  const stages = monthly(720, Date.parse('2026-11-30T21:00:00Z'));
  stages.run(customers(1), 60, 0.5);
  expect(stages.events).toEqual([]);
});

test('keys that burn together make one message, which counts them, and ends when they all have', () => {
  const stages = monthly(720);
  stages.run(customers(50), 20, 2);
  expect(brief(stages.events)).toEqual(['opened critical']);
  expect(stages.events[0].data).toMatchObject({ summary: expect.stringContaining('In all, 50 keys') });
  expect(stages.events[0].data.scope).toEqual({ budget: 'b' });
  stages.run(['customer-49'], 100, 2);
  expect(stages.events).toHaveLength(1);
  expect(brief(stages.wait(2 * HOUR))).toEqual(['resolved recovered']);
});

test('keys that begin one after another make two messages, however many they are', () => {
  const stages = monthly(720);
  for (let count = 1; count <= 40; count++) stages.run(customers(count), 1, 2);
  expect(stages.events.map(({ data }) => data.scope)).toEqual([
    { budget: 'b', customer: 'customer-0' },
    { budget: 'b' },
  ]);
});

test('the rate and the end that an event tells agree with each other, and with the list', () => {
  const stages = monthly(720);
  while (stages.events.length === 0) stages.run(customers(1), 1, 1);
  const [{ time, data }] = stages.events;
  const state = stages.all('budget').findLast((one) => one.time === Date.parse(time));
  const hoursLeft = (Date.parse(data.budget.runs_out_at) - Date.parse(time)) / HOUR;
  expect(hoursLeft).toBeCloseTo(data.budget.left_usd / data.signals[0].observed);
  expect([state.runsOutAt, state.burnRate]).toEqual([
    Date.parse(data.budget.runs_out_at),
    data.signals[0].observed,
  ]);
});

test('the end of a calm key is unknown until a day has been seen', () => {
  const stages = monthly(720);
  stages.run(customers(1), 24, 2, HOUR - 1);
  expect(stages.all('budget').filter(({ runsOutAt }) => runsOutAt)).toEqual([]);
  stages.run(customers(1), 24, 2, HOUR);
  expect(Math.abs(stages.state().runsOutAt - (START + 15 * DAY))).toBeLessThan(DAY / 2);
});

test('under many bookings, a key far from its limit is reviewed within ten seconds, and one near it at once', () => {
  const stages = monthly(100);
  stages.run(['acme'], 400, 0.0025, 1);
  expect(stages.all('budget').length).toBe(100);
  stages.wait(10_000);
  expect(stages.state().spent).toBe(1e9);
  stages.run(['acme'], 200, 0.0025, 1);
  stages.run(['acme'], 1, 98.5, 1);
  expect(stages.state()).toMatchObject({ spent: 100e9, action: 'stop_spawning' });
});

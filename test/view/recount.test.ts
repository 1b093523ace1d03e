import { expect, test } from 'vitest';
import { coreSettingsOf } from '../../src/config/schema.ts';
import { compileBudgets } from '../../src/core/budgets/budget.ts';
import { createSpanReader } from '../../src/core/genai/index.ts';
import { DAY, HOUR, MINUTE } from '../../src/core/records/time.ts';
import { recount } from '../../src/service/recount/round.ts';
import { createCore, settingsOf } from '../support/core.ts';
import { ledgerOf } from '../support/repricing.ts';
import { modelCall, T0, task } from '../support/spans.ts';
import { createView } from '../support/view.ts';

const NO_DETECTORS = { default: { enabled: false } };
const configOf = (budget) => ({
  detectors: NO_DETECTORS,
  budgets: budget ? { b: { limit_usd: 0.02, mode: 'enforce', ...budget } } : {},
});

function startWith(budget) {
  const core = createCore(configOf(budget), { shards: 2, cold: true });
  const view = createView(configOf(budget));
  const reader = createSpanReader(view.config.processors.genai);
  const give = (items, time = core.time) => view.write(core.process({ time, items }), core.time);
  const service = {
    view,
    give,
    send(spans) {
      const steps = spans.map((span) => reader.read(span, Infinity, () => {}));
      give(steps, Math.floor(Math.max(...steps.map(({ end }) => end))));
      give([], core.time + MINUTE);
      return service;
    },
    reload(next) {
      core.configure(settingsOf(configOf(next)));
      view.config = createView(configOf(next)).config;
      give([]);
      return service;
    },
    async recount(round = {}, submit = give) {
      const compiled = compileBudgets(coreSettingsOf(view.config)).get('b');
      await recount(ledgerOf(view, submit), compiled, { wall: core.time, ...round });
    },
    spent: () =>
      view
        .ask('budgets')
        .budgets.filter(({ spent_usd }) => spent_usd > 0)
        .map(({ scope, spent_usd }) => `${JSON.stringify(scope)} ${spent_usd}`)
        .sort(),
    stopped: () =>
      view
        .ask('verdicts')
        .verdicts.map(({ scope }) => JSON.stringify(scope))
        .sort(),
  };
  return service;
}

// T0 is a Monday, and the second of its month.
const HISTORY = [-3 * DAY, -DAY, 0, 9 * DAY, 9 * DAY + 3 * HOUR].map((offset, n) => [
  ...task({ start: T0 + offset, attributes: { 'session.id': `s${n % 2}` } }),
  ...task({
    start: T0 + offset,
    customer: 'globex',
    environment: 'staging',
    steps: [modelCall({ model: 'gpt-4o-mini' })],
  }),
  ...task({ start: T0 + offset, customer: 'initech', traceState: 'ot=th:8' }),
]);
const sendAll = (service, history = HISTORY) => history.reduce((into, spans) => into.send(spans), service);

test.each([
  { period: 'month', by: ['customer'] },
  { period: 'day', time_zone: 'Asia/Kolkata' },
  { period: 'hour', by: ['model'] },
  { period: 'never', by: ['agent'], where: { model: 'gpt-4o' } },
  { period: 'month', by: ['session'] },
])('a budget that is added later has what it would have had from the start: %o', async (budget) => {
  const expected = sendAll(startWith(budget));
  const service = sendAll(startWith()).reload(budget);
  for (let round = 0; round < 2; round++) await service.recount();
  expect(expected.spent()).not.toEqual([]);
  expect([service.spent(), service.stopped()]).toEqual([expected.spent(), expected.stopped()]);
});

const MONTHLY = { period: 'month', by: ['customer'] };

test('it counts the time in which it was absent, and keeps that through a reload', async () => {
  const service = sendAll(startWith(MONTHLY), HISTORY.slice(0, 3)).reload();
  await sendAll(service, HISTORY.slice(3)).reload(MONTHLY).recount();
  expect(service.reload({ ...MONTHLY, limit_usd: 5 }).spent()).toEqual(sendAll(startWith(MONTHLY)).spent());
});

test('a narrower filter, a shorter period and a longer one each count their own spend', async () => {
  const service = sendAll(startWith(MONTHLY));
  const narrow = { ...MONTHLY, where: { model: 'gpt-4o-mini' } };
  for (const [budget, isExact] of [
    [narrow, true],
    [{ ...narrow, period: 'day' }, true],
    [MONTHLY, true],
  ]) {
    await service.reload(budget).recount({ isExact });
    expect(service.spent()).toEqual(sendAll(startWith(budget)).spent());
  }
});

test('the second round adds what was on its way during the first', async () => {
  const late = task({ start: T0 + 9 * DAY + 4 * HOUR });
  const service = sendAll(startWith()).reload(MONTHLY);
  let waiting = [];
  await service.recount({}, (items) => (waiting = items));
  service.send(late).give(waiting);
  const before = service.view.now;
  const later = task({ start: before + MINUTE });
  await service.send(later).recount({ before: before - (before % MINUTE) });
  expect(service.spent()).toEqual(sendAll(startWith(MONTHLY), [...HISTORY, late, later]).spent());
});

test('the second round takes back what the first added too much, and a poorer view takes nothing', async () => {
  const service = sendAll(startWith()).reload(MONTHLY);
  const scaled = (factor) => (items) =>
    service.give(
      items.map((item) => ({
        ...item,
        rows: item.rows.map((row) => ({ ...row, usage: { ...row.usage, cost: row.usage.cost * factor } })),
      })),
    );
  const final = { before: service.view.now, isFinal: true };
  await service.recount({ id: 'a' }, scaled(2));
  await service.recount({ id: 'a', ...final });
  await service.recount({ id: 'b' }, scaled(0));
  await service.recount({ id: 'b', ...final }, scaled(0));
  expect(service.spent()).toEqual(sendAll(startWith(MONTHLY)).spent());
});

const DAILY = { by: ['agent'], period: 'day' };

async function recounted(history) {
  const service = sendAll(startWith({ by: ['customer'] }), history).reload(DAILY);
  await service.recount({ id: 'a' });
  await service.recount({ id: 'a', before: service.view.now, isFinal: true });
  return service;
}

test.each([
  ['was always there', async () => startWith(DAILY)],
  ['has been recounted', () => recounted([task({ start: T0 - 10 * MINUTE, agent: 'other' })])],
  ['has been recounted from no spend', () => recounted([task({ start: T0 - 3 * DAY })])],
])('a budget that %s takes no recount from a view that lags behind a correction', async (_, start) => {
  const [call, root] = task({ start: T0, steps: [modelCall()] });
  const service = (await start()).send([call]);
  const items = [];
  await service.recount({ id: 'of-a-new-instance' }, (some) => items.push(...some));
  const corrected = service.send([root]).spent();
  expect([items.length, corrected.length > 0]).toEqual([1, true]);
  service.give(items);
  expect(service.spent()).toEqual(corrected);
});

test('a budget that has been recounted is recounted again after it was absent', async () => {
  const service = (await recounted(HISTORY.slice(0, 4))).reload();
  await sendAll(service, HISTORY.slice(4)).reload(DAILY).recount({ id: 'b' });
  expect(service.spent()).toEqual(sendAll(startWith(DAILY)).spent());
});

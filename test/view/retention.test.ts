import { expect, it } from 'vitest';
import { DAY, HOUR, MINUTE } from '../../src/core/records/time.ts';
import { anomaly, createView, ledger, series, T0, task } from '../support/view.ts';

const pagesUsed = ({ database }) =>
  database.pragma('page_count', { simple: true }) - database.pragma('freelist_count', { simple: true });

/** Each hour: tasks of $1 for customers that never come back, a reading, and a resolved anomaly. */
function live(view, fromDay, toDay, tasksAnHour = 2) {
  for (let time = T0 + fromDay * DAY; time < T0 + toDay * DAY; time += HOUR) {
    const tasks = Array.from({ length: tasksAnHour }, (_, n) =>
      task(
        `${time}-${n}`,
        time + n * MINUTE,
        { agent: 'a', customer: `${Math.floor(time / DAY)}-${n}` },
        1e9,
      ),
    );
    view.write([...tasks.flat(), series(time, { agent: 'a' }), anomaly(`${time}`, 'resolved', time)], time);
    view.prune(time + HOUR);
  }
}

it('thins old detail, keeps the totals, and says where an answer is coarse', () => {
  const view = createView({ service: { retention: { minutes: '1d', hours: '3d', tasks: '2d' } } });
  live(view, 0, 6);
  const spent = (from, to) => view.ask('report', { from: T0 + from, to: T0 + to });
  expect(view.ask('report').totals).toMatchObject({ cost_usd: 288, tasks: 288 });
  expect(view.ask('tasks').tasks).toHaveLength(96);
  expect(spent(5 * DAY, 5 * DAY + MINUTE)).toMatchObject({ totals: { cost_usd: 1 }, notes: [] });
  expect(spent(3 * DAY, 3 * DAY + HOUR)).toMatchObject({ totals: { cost_usd: 2 }, notes: [] });
  expect(spent(0, HOUR)).toMatchObject({
    totals: { cost_usd: 48 },
    notes: [expect.stringContaining('by the UTC day')],
  });
});

it('levels off, and never forgets an open anomaly', () => {
  const view = createView({ service: { retention: { minutes: '1d', hours: '2d', days: '4d' } } });
  view.write([anomaly('open', 'opened', T0)]);
  live(view, 0, 8);
  const early = pagesUsed(view);
  live(view, 8, 24);
  expect(pagesUsed(view)).toBeLessThan(1.15 * early);
  expect(view.ask('report', { by: ['customer'] }).groups).toHaveLength(8);
  expect(view.ask('report', { by: ['customer'] }).totals.cost_usd).toBe(4 * 48);
  expect(view.ask('anomalies').anomalies).toHaveLength(4 * 24 + 1);
  expect(view.ask('anomaly', { id: 'open' }).events).toHaveLength(1);
});

it('gives up the oldest detail to stay within its size, and no dollar', () => {
  const view = createView({ service: { retention: { max_size_mb: 1 } } });
  live(view, 0, 3, 50);
  expect(pagesUsed(view) * view.database.pragma('page_size', { simple: true })).toBeLessThanOrEqual(2 ** 20);
  expect(view.ask('report').totals.cost_usd).toBe(3600);
  expect(view.ask('tasks', { to: T0 + DAY }).tasks).toEqual([]);
  expect(view.ask('tasks', { from: T0 + 3 * DAY - HOUR }).tasks).toHaveLength(50);
});

it('keeps pace with a backlog that brings a day in each commit', () => {
  const view = createView({ service: { retention: { minutes: '1d', hours: '1d' } } });
  const rows = view.database.prepare('select count(*) from view_spend').pluck();
  const counts = Array.from({ length: 8 }, (_, day) => {
    const calls = Array.from({ length: 6000 }, (_, n) =>
      ledger(T0 + day * DAY + (n % 1440) * MINUTE, { agent: 'a', customer: `${n % 7}` }, { modelCost: 1 }),
    );
    view.write(calls, T0 + (day + 1) * DAY);
    view.writer.prune(view.now);
    return rows.get();
  });
  expect(Math.max(...counts)).toBeLessThan(2 * counts[0]);
});

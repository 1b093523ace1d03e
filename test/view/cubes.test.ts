import { expect, test } from 'vitest';
import { encode } from '../../src/core/records/codec.ts';
import { DAY, HOUR, MINUTE } from '../../src/core/records/time.ts';
import { cubes } from '../../src/storage/migrations/format-2/cubes.ts';
import { formatCosts, parseCosts, taskCostsOf } from '../../src/storage/view/layout/costs.ts';
import { CALLS, CUBES } from '../../src/storage/view/layout/layers.ts';
import { unpackCells } from '../../src/storage/view/packs/spend.ts';
import { createViewWriter } from '../../src/storage/view/writer.ts';
import { createView, T0, task } from '../support/view.ts';

const END = T0 + 20 * DAY;

/** The last tasks stay fresh. */
function filled() {
  const view = createView();
  const tasks = Array.from({ length: 200 }, (_, n) => {
    const who =
      n % 4 ? { user: `u${n % 7}`, team: `t${n % 3}`, billing: `b${n % 2}` } : { customer: `c${n % 5}` };
    const end = n < 190 ? T0 + n * (2 * HOUR + 7 * MINUTE) : END + MINUTE;
    return task(`k${n}`, end, { agent: `a${n % 2}`, ...who }, (n + 1) * 1e7, { model: `m${n % 3}` });
  });
  view.write(tasks.slice(0, 190).flat(), END);
  view.write(tasks.slice(190).flat(), END + 2 * MINUTE);
  return view;
}

const reportsOf = (view) =>
  [['user'], ['team', 'day'], ['billing', 'model'], ['customer']].flatMap((by) =>
    [{}, { from: T0 + 23 * MINUTE, timeZone: 'Asia/Kathmandu', filter: { team: 't1' } }].map((rest) =>
      view.ask('report', { by, ...rest }),
    ),
  );

test.each([2, 3, 5])('a database without cube %i gets it at open, and gives the same reports', (id) => {
  const view = filled();
  const expected = reportsOf(view);
  const place = CUBES.findIndex((cube) => cube.id === id);
  view.database.function('without', (cells) =>
    encode(unpackCells(cells).map(([keys, ...rest]) => [keys.toSpliced(place, 1), ...rest])),
  );
  view.database.exec(
    `delete from view_spend where layer / 10 = ${id}; delete from view_keys where cube = ${id}`,
  );
  expect(view.database.prepare('update view_fresh set cells = without(cells)').run().changes).toBe(1);
  for (let opened = 0; opened < 2; opened++) {
    createViewWriter(view.database, view.config);
    expect(reportsOf(view)).toEqual(expected);
  }
});

test("a user's own `billing` from format 1 still splits the spend of each model", () => {
  const expected = reportsOf(filled());
  const { dimensions } = CALLS;
  CALLS.dimensions = dimensions.filter((name) => name !== 'billing');
  const view = filled();
  createViewWriter(view.database, view.config);
  CALLS.dimensions = dimensions;
  expect(reportsOf(view)).not.toEqual(expected);
  cubes.view(view.database);
  createViewWriter(view.database, view.config);
  expect(reportsOf(view)).toEqual(expected);
});

test('the minutes of the present quarter hour count once, before and after they are rolled up', () => {
  const view = createView();
  const write = (n, end, now) => view.write(task(`k${n}`, end, { customer: 'c' }, 1e9, { model: 'm' }), now);
  const rolledUp = view.database.prepare('select total(modelCost) from view_spend where layer = 40').pluck();
  const costs = () =>
    [{}, { from: T0 - 5 * MINUTE, to: T0 + 40 * MINUTE }, { from: T0 + 3 * MINUTE }].map((range) => {
      const [row] = view.ask('report', { by: ['customer', 'model'], ...range }).groups;
      return row?.cost_usd;
    });
  write(1, T0 + MINUTE, T0 + 2 * MINUTE);
  expect([rolledUp.get(), ...costs()]).toEqual([0, 1, 1, undefined]);
  write(2, T0 + 16 * MINUTE, T0 + 17 * MINUTE);
  expect([rolledUp.get(), ...costs()]).toEqual([1e9, 2, 2, 1]);
  write(3, T0 + 4 * MINUTE, T0 + 31 * MINUTE);
  expect([rolledUp.get(), ...costs()]).toEqual([3e9, 3, 3, 2]);
  write(4, T0 + 46 * MINUTE, T0 + 47 * MINUTE);
  createViewWriter(view.database, view.config);
  expect([rolledUp.get(), ...costs()]).toEqual([4e9, 4, 3, 3]);
});

test('stored histograms add up in the order of their buckets, whatever their signs and fractions', () => {
  const texts = ['930:2,-1397:1,-9999:1.5,7:0.1,', '930:-2,12:12,7:2e-1,-9999:1,8:0.3,8:-0.30000001,'];
  // prettier-ignore
  const buckets = [[-1397, 1], [7, 0.1 + 0.2], [12, 12]];
  expect(taskCostsOf(texts)).toEqual({ buckets, incomplete: 3 });
  expect(taskCostsOf([formatCosts(parseCosts(texts.join('')))])).toEqual({ buckets, incomplete: 3 });
  expect(taskCostsOf([])).toEqual({ buckets: [], incomplete: 0 });
});

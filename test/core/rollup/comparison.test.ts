import { expect, test } from 'vitest';
import { createDice } from '../../../bench/detection/dice.ts';
import { compareTasks } from '../../../src/core/rollup/comparison.ts';
import { emptySums } from '../../../src/core/rollup/sums.ts';

const task = (side, end, customer, cost, { completed = 1, weight = 1 } = {}) => ({
  side,
  end,
  weight,
  dimensions: { customer },
  sums: { ...emptySums(), tasks: 1, completed, calls: 1, freshCost: cost * 1e9 },
  slices: [],
});
const compare = (tasks, match = ['customer']) => compareTasks(() => tasks, match);
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Tasks cost 12% more, and 4 points fewer of them complete, while the mix shifts to the dear customer. */
const TRUTH = (1.12 * 0.9) / 0.86 - 1;
function trial(dice, sideOf, drift) {
  let level = 1;
  return many(300, (index) => {
    const side = sideOf(index);
    if (index % 10 === 0) level = dice.noise(drift);
    const isDear = dice.chance(side ? 0.6 : 0.3);
    const cost = (isDear ? 3 : 1) * (side ? 1.12 : 1) * level * dice.noise(0.7);
    return task(side, index, isDear ? 'dear' : 'cheap', cost, {
      completed: Number(dice.chance(side ? 0.86 : 0.9)),
    });
  });
}

test.for([
  ['side by side', (dice) => trial(dice, () => Number(dice.chance(0.5)), 0)],
  ['a canary', (dice) => trial(dice, () => Number(dice.chance(0.2)), 0)],
  ['one after the other, in runs of like tasks', (dice) => trial(dice, (index) => Number(index >= 150), 0.3)],
])('the interval holds the truth in 93 to 97% of trials: %s', ([name, draw]) => {
  const dice = createDice(name);
  const changes = many(800, () => compare(draw(dice)).change);
  const held = changes.filter(({ low, high }) => low <= TRUTH && TRUTH <= high).length / changes.length;
  expect(held).toBeGreaterThanOrEqual(0.93);
  expect(held).toBeLessThanOrEqual(0.97);
});

test('sides at different times of day get a wider interval than the same hours of two days', () => {
  const HOUR = 3_600_000;
  const widthAfter = (hours) => {
    const tasks = many(2000, (index) => {
      const side = Number(index >= 1000);
      return task(side, side * hours * HOUR + (index % 1000) * 1000, 'acme', 1 + (index % 2));
    });
    const { low, high } = compare(tasks).change;
    return high - low;
  };
  expect(widthAfter(24)).toBeLessThan(0.07);
  expect(widthAfter(6)).toBeGreaterThan(0.24);
});

test('a shift in the mix, and a new dear customer, are no change', () => {
  const tasks = [
    ...many(200, (index) => task(0, index, index % 10 ? 'cheap' : 'dear', index % 10 ? 1 : 5)),
    ...many(200, (index) => task(1, index, index % 2 ? 'cheap' : 'dear', index % 2 ? 1 : 5)),
    ...many(50, (index) => task(1, index, 'new', 40)),
  ];
  const { change, sides } = compare(tasks);
  expect(change.value).toBeCloseTo(0, 9);
  expect(sides.map((side) => side.tasks)).toEqual([200, 200]);
  expect(compare(tasks, []).change.low).toBeGreaterThan(1);
});

test('customers with one task each are pooled', () => {
  const { change } = compare(
    many(100, (index) => task(index % 2, index, `user-${index}`, index % 2 ? 1.5 : 1)),
  );
  expect(change.value).toBeCloseTo(0.5, 9);
});

test('a sampled task stands for its weight', () => {
  const tasks = [
    ...many(30, (index) => task(0, index, 'acme', 1)),
    ...many(30, (index) =>
      index % 2 ? task(1, index, 'acme', 1, { weight: 9 }) : task(1, index, 'acme', 11),
    ),
  ];
  expect(compare(tasks).change.value).toBeCloseTo(1, 9);
});

test('swapping the sides gives the inverse', () => {
  const dice = createDice('swap');
  const tasks = trial(dice, () => Number(dice.chance(0.3)), 0.2);
  const [forth, back] = [tasks, tasks.map((one) => ({ ...one, side: 1 - one.side }))].map(
    (some) => compare(some).change,
  );
  expect((1 + forth.value) * (1 + back.value)).toBeCloseTo(1, 9);
  expect((1 + forth.low) * (1 + back.high)).toBeCloseTo(1, 9);
});

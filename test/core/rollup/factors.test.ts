import fc from 'fast-check';
import { expect, test } from 'vitest';
import { costPerCompleted, splitChange } from '../../../src/core/rollup/factors.ts';
import { emptySums } from '../../../src/core/rollup/sums.ts';

const amount = (max) =>
  fc.oneof({ arbitrary: fc.constant(0), weight: 1 }, { arbitrary: fc.integer({ min: 1, max }), weight: 4 });

/** Any figure may be zero, and a sender may give a cost without the tokens that it paid for. */
const sums = fc
  .record({
    tasks: fc.integer({ min: 1, max: 1000 }),
    completed: amount(1000),
    calls: amount(10_000),
    inputTokens: amount(1e8),
    cacheReadTokens: amount(1e8),
    outputTokens: amount(1e7),
    freshCost: amount(2e9),
    cacheReadCost: amount(2e9),
    outputCost: amount(2e9),
    otherCost: amount(2e9),
  })
  .map((some) => ({
    ...some,
    completed: Math.min(some.completed, some.tasks),
    cacheReadTokens: Math.min(some.cacheReadTokens, some.inputTokens),
  }));

test('the factors add up to the change, and the main one points its way', () => {
  fc.assert(
    fc.property(sums, sums, (before, after) => {
      const factors = splitChange(before, after);
      const change = costPerCompleted(after) - costPerCompleted(before);
      expect(factors.reduce((sum, { usd }) => sum + usd, 0)).toBeCloseTo(change, 9);
      for (const factor of factors) expect([factor.before, factor.after].every(Number.isFinite)).toBe(true);
      if (Math.abs(change) > 1e-9) expect(Math.sign(factors[0].usd)).toBe(Math.sign(change));
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test('a change in calls, tokens and price splits as the index does by hand', () => {
  const one = (calls, tokens, usdPerMtok) => ({
    ...emptySums(),
    tasks: 1,
    completed: 1,
    calls,
    inputTokens: calls * tokens,
    freshCost: calls * tokens * usdPerMtok * 1000,
  });
  expect(splitChange(one(4, 2000, 5), one(12, 3000, 4))).toEqual([
    { factor: 'calls', before: 4, after: 12, usd: expect.closeTo(0.0892, 5) },
    { factor: 'input', before: 2000, after: 3000, usd: expect.closeTo(0.03292, 5) },
    {
      factor: 'price',
      before: expect.closeTo(5),
      after: expect.closeTo(4),
      usd: expect.closeTo(-0.01812, 5),
    },
  ]);
});

test('no change, and no tasks, have no factors', () => {
  fc.assert(
    fc.property(sums, (some) => {
      expect([
        splitChange(some, some),
        splitChange(emptySums(), some),
        splitChange(some, emptySums()),
      ]).toEqual([[], [], []]);
    }),
    { seed: 1 },
  );
});

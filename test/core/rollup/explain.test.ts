import { expect, test } from 'vitest';
import { explain } from '../../../src/core/rollup/explain.ts';
import { addTask, emptyProfile } from '../../../src/core/rollup/profile.ts';
import { describeFactor } from '../../../src/core/rollup/wording.ts';
import { emptyTotals } from '../../../src/core/records/totals.ts';

/** A call costs a cent, times `price`. */
function task({ customer = 'acme', version = '1', model = 'small', calls = 4, price = 1, errors = 0 } = {}) {
  const cost = calls * price * 1e7;
  return {
    outcome: 'completed',
    dimensions: { customer, version },
    totals: { ...emptyTotals(), modelCalls: calls, inputTokens: 1000 * calls, modelCost: cost },
    models: [{ model, calls, errors: 0, cost, cacheReadCost: 0, outputCost: 0 }],
    tools: [{ tool: 'fetch_pdf', calls: 1 + errors, errors, cost: 0 }],
    subagents: [],
  };
}

const profileOf = (...groups) =>
  groups.reduce((profile, [count, options]) => addTask(profile, task(options), count), emptyProfile());
const DEAR = { customer: 'globex', calls: 12 };
const USUAL = profileOf([80], [20, DEAR]);
const causesOf = (...groups) => explain(USUAL, profileOf(...groups)).causes.map(({ value }) => value);

test('retries of one customer name the tool, then the customer, and the dollars', () => {
  const { causes, driver, excessUsd } = explain(USUAL, profileOf([80, { calls: 9, errors: 5 }], [20, DEAR]));
  expect(causes.map(({ value }) => value)).toEqual(['fetch_pdf', 'acme']);
  expect(driver).toBe('5× retries on fetch_pdf');
  expect(excessUsd).toBeCloseTo(4);
});

test('a value with its usual share, or a shift in the mix, is no cause', () => {
  expect(causesOf([80, { calls: 8 }], [20, { ...DEAR, calls: 24 }])).toEqual([]);
  expect(causesOf([20], [80, DEAR])).toEqual([]);
});

test('a new model comes before the version that brought it', () => {
  const next = { model: 'large', price: 3, version: '2' };
  expect(causesOf([80, next], [20, { ...DEAR, ...next }])).toEqual(['large', '2']);
});

test('an empty side explains nothing', () => {
  expect(explain(emptyProfile(), USUAL)).toMatchObject({ factors: [], causes: [], driver: '' });
  expect(explain(USUAL, emptyProfile())).toMatchObject({ factors: [], causes: [], excessUsd: 0 });
});

test('a profile stays small however many values it meets', () => {
  const profile = profileOf(
    [50],
    ...Array.from({ length: 5000 }, (_, index) => [1, { customer: `c${index}` }]),
  );
  expect(profile.slices.size).toBeLessThan(70);
  expect(profile.slices.has('customer=acme')).toBe(true);
});

test('a dearer model is not described as a fall in price when more of its input is cached', () => {
  const profile = (cacheReadTokens, price) => {
    const cacheReadCost = cacheReadTokens * price * 100;
    const cost = cacheReadCost + (4000 - cacheReadTokens) * price * 1000;
    const one = task();
    Object.assign(one.totals, { cacheReadTokens, modelCost: cost });
    Object.assign(one.models[0], { cost, cacheReadCost });
    return addTask(emptyProfile(), one, 100);
  };
  const price = explain(profile(1000, 1), profile(3600, 2)).factors.find(({ factor }) => factor === 'price');
  expect(price.after).toBeLessThan(price.before);
  expect(describeFactor(price)).toBe('higher prices for the same kinds of tokens');
});

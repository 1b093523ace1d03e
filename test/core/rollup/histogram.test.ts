import fc from 'fast-check';
import { expect, test } from 'vitest';
import { addHistogram, addValue, quantile } from '../../../src/core/rollup/histogram.ts';

const values = fc.array(fc.double({ min: 1e-9, max: 1e12, noNaN: true }), { minLength: 1 });

function histogramOf(list) {
  const histogram = new Map();
  for (const value of list) addValue(histogram, value);
  return histogram;
}

test('a quantile of merged histograms is within 1% of the true one', () => {
  fc.assert(
    fc.property(values, values, fc.constantFrom(0.5, 0.95, 0.99), (some, more, share) => {
      const sorted = [...some, ...more].sort((a, b) => a - b);
      const merged = addHistogram(histogramOf(some), histogramOf(more));
      expect(
        Math.abs(quantile(merged, share) / sorted[Math.ceil(share * sorted.length - 1e-9) - 1] - 1),
      ).toBeLessThan(0.01);
    }),
    { seed: 1 },
  );
});

test('values that are taken back leave nothing', () => {
  const histogram = histogramOf([1, 2, 2]);
  expect(quantile(addHistogram(histogram, histogramOf([2, 1, 2]), -1), 0.5)).toBeUndefined();
});

test.each([0, -1, NaN, Infinity])('%d gives a finite quantile', (value) => {
  expect(Number.isFinite(quantile(histogramOf([value]), 0.5))).toBe(true);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { book } from '../../../src/core/budgets/account.ts';
import { outlookOf, usageOver } from '../../../src/core/budgets/pace.ts';
import { NO_BUDGET_USAGE, noUsage } from '../../../src/core/budgets/usage.ts';
import { DAY, floorTo, HOUR, MINUTE } from '../../../src/core/records/time.ts';
import { T0 } from '../../support/spans.ts';

function plainSum(buckets, size, span, now) {
  let sum = 0;
  for (const [start, { cost }] of buckets)
    if (start <= now + HOUR)
      sum += Math.round(cost * Math.min(1, Math.max(0, (start + size - now + span) / size)));
  return sum;
}

test('the sums that a pace keeps between bookings are those of a walk over all buckets', () => {
  const ago = fc.oneof(fc.constant(0), fc.integer({ min: -2 * HOUR, max: 26 * HOUR }), fc.nat(6 * MINUTE));
  const booking = fc.record({ wait: fc.oneof(fc.nat(5000), fc.nat(HOUR)), ago, cost: fc.nat(1e9) });
  const property = fc.property(fc.array(booking, { maxLength: 60, size: 'max' }), (bookings) => {
    const [used, total, period] = [noUsage(), noUsage(), { start: T0, end: T0 + DAY }];
    const account = { period, used, total, minutes: new Map(), hours: new Map(), firstSpendAt: T0 };
    let now = T0;
    for (const { wait, ago: before, cost } of bookings) {
      book(account, floorTo((now += wait) - before, MINUTE), { ...NO_BUDGET_USAGE, cost });
      const spans = [20_000, 90_000, 5 * MINUTE, HOUR];
      expect([
        ...spans.map((span) => usageOver(account, span, now).cost),
        outlookOf(account, now).cost,
      ]).toEqual([
        ...spans.map((span) => plainSum(account.minutes, MINUTE, span, now)),
        plainSum(account.hours, HOUR, DAY, now),
      ]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { book, olderSpendOf, openAccount, prune } from '../../../src/core/budgets/account.ts';
import { outlookOf, usageOver } from '../../../src/core/budgets/pace.ts';
import { NO_BUDGET_USAGE } from '../../../src/core/budgets/usage.ts';
import { MemoryStore } from '../../../src/core/engine/memory-store.ts';
import { encode } from '../../../src/core/records/codec.ts';
import { DAY, floorTo, HOUR, MINUTE } from '../../../src/core/records/time.ts';
import { T0 } from '../../support/spans.ts';

const budget = {
  windows: [{ long: 6 * HOUR }],
  periodAt: () => ({ start: T0, end: T0 + DAY }),
  startOfDay: (time) => floorTo(time, DAY),
};

function newKey() {
  const [account, rows] = [
    openAccount(budget, {}, undefined, T0, T0),
    { store: new MemoryStore(), key: 'k' },
  ];
  return (minute, cost, now) => {
    book(account, minute, { ...NO_BUDGET_USAGE, cost });
    prune(account, budget, now, rows);
    return { account, older: olderSpendOf(account, rows) };
  };
}

function plainSum(booked, size, span, now) {
  const buckets = new Map();
  for (const [minute, cost] of booked)
    buckets.set(floorTo(minute, size), (buckets.get(floorTo(minute, size)) ?? 0) + cost);
  let sum = 0;
  for (const [start, cost] of buckets)
    if (start <= now + HOUR)
      sum += Math.round(cost * Math.min(1, Math.max(0, (start + size - now + span) / size)));
  return sum;
}

test('the sums of a pace are those of a walk over all bookings, wherever their spend has moved', () => {
  const ago = fc.oneof(fc.constant(0), fc.integer({ min: -2 * HOUR, max: 26 * HOUR }), fc.nat(6 * MINUTE));
  const booking = fc.record({ wait: fc.oneof(fc.nat(5000), fc.nat(3 * HOUR)), ago, cost: fc.nat(1e9) });
  const property = fc.property(fc.array(booking, { maxLength: 60, size: 'max' }), (bookings) => {
    const [spend, booked] = [newKey(), []];
    let now = T0;
    for (const { wait, ago: before, cost } of bookings) {
      const minute = floorTo((now += wait) - before, MINUTE);
      const spending = spend(minute, cost, now);
      booked.push([minute, cost]);
      const spans = [20_000, 90_000, 5 * MINUTE, HOUR, 6 * HOUR];
      expect([
        ...spans.map((span) => usageOver(spending, span, now).cost),
        outlookOf(spending, now).cost,
      ]).toEqual([
        ...spans.map((span) => plainSum(booked, MINUTE, span, now)),
        plainSum(booked, HOUR, DAY, now),
      ]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test('what a commit writes for a key stays small, though it spends in every minute of a day', () => {
  const spend = newKey();
  for (let now = T0; now < T0 + DAY; now += MINUTE)
    expect(encode(spend(now, 1e9, now).account).length).toBeLessThan(1000);
});

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Lobby } from '../../src/hosts/local/lobby.ts';

const step = (traceId, parentId) => ({ traceId, parentId });

test('children wait for their root, and leave with it', () => {
  const lobby = new Lobby();
  expect(lobby.admit([step('a', 'root'), step('b', 'root')], 0, 100)).toEqual([]);
  expect(lobby.admit([step('a', '')], 100, 200)).toEqual([step('a', 'root'), step('a', '')]);
  expect(lobby.empty()).toEqual([step('b', 'root')]);
});

test('each step leaves once, and before stream time is five seconds past its coming', () => {
  const steps = fc.array(fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.constantFrom('', 'root', 'root')));
  const property = fc.property(fc.array(fc.tuple(steps, fc.nat(7000))), (deliveries) => {
    const lobby = new Lobby();
    const waiting = new Map();
    let now = 0;
    for (const [pairs, advance] of deliveries) {
      const batch = pairs.map(([trace, parent]) => step(trace, parent));
      for (const one of batch) waiting.set(one, now);
      for (const one of lobby.admit(batch, now, (now += advance))) expect(waiting.delete(one)).toBe(true);
      for (const since of waiting.values()) expect(now - since).toBeLessThanOrEqual(5000);
    }
    expect(new Set(lobby.empty())).toEqual(new Set(waiting.keys()));
  });
  fc.assert(property, { seed: 1 });
});

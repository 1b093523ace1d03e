// Each short way for the usual case must give what the plain way does.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  cachedByDimensions,
  MAX_SHARED,
  NO_DIMENSIONS,
  withValue,
} from '../../../src/core/records/shared-dimensions.ts';
import { hasRepeats, sortList } from '../../../src/core/tasks/small-lists.ts';
import { ALWAYS_RECOMPUTED } from '../../../src/core/tasks/window.ts';
import { account } from '../../support/accounts.ts';
import { settingsOf } from '../../support/core.ts';
import { agentPlan, EMITTERS, writeTask } from '../../support/emitters.ts';
import { span } from '../../support/spans.ts';

const RUNS = { numRuns: 100, seed: 10 };

test('short lists are sorted and searched as long ones are', () => {
  const property = fc.property(fc.array(fc.nat(60), { size: 'medium' }), (numbers) => {
    const byTens = (a, b) => Math.floor(a / 10) - Math.floor(b / 10);
    expect(sortList([...numbers], byTens)).toEqual(numbers.toSorted(byTens));
    expect(hasRepeats(numbers.map(String))).toBe(new Set(numbers).size < numbers.length);
  });
  fc.assert(property, RUNS);
});

test('shared dimensions are those of a plain copy, and those in use outlast a flood of others', () => {
  const base = withValue(NO_DIMENSIONS, 'agent', 'a');
  const strays = [];
  for (let n = 0; n < MAX_SHARED + 10_000; n++) {
    const session = String(n % (MAX_SHARED + 5000));
    const isRight = withValue(base, 'session', session).session === session;
    if (!isRight || withValue(NO_DIMENSIONS, 'agent', 'a') !== base) strays.push(n);
  }
  expect(strays).toEqual([]);
  const [asTool, asModel] = ['tool', 'model'].map((name) => withValue({ agent: 'a' }, name, 'x'));
  expect([asTool, asModel, base, NO_DIMENSIONS]).toStrictEqual([
    { agent: 'a', tool: 'x' },
    { agent: 'a', model: 'x' },
    { agent: 'a' },
    {},
  ]);
});

test('there is room for more shared dimensions once calls come back to those that were evicted', () => {
  const round = () =>
    Array.from({ length: MAX_SHARED }, (_, n) =>
      withValue(withValue(NO_DIMENSIONS, 'customer', `c${n}`), 'model', 'm'),
    );
  round();
  round();
  const [before, after] = [round(), round()];
  expect(after.filter((dimensions, n) => dimensions !== before[n]).length).toBe(0);
});

test('a result that is kept with dimensions is that of the function which asks', () => {
  const shared = withValue(NO_DIMENSIONS, 'agent', 'a');
  const [first, second] = [1, 2].map((n) => cachedByDimensions('budgets', ({ agent }) => [agent, n]));
  expect(first(shared)).toBe(first(shared));
  expect([first(shared), second(shared), first({ agent: 'b' })]).toEqual([
    ['a', 1],
    ['a', 2],
    ['b', 1],
  ]);
});

/** Plain spans above the root and below every span make the trace large, nested, and more than its task. */
function padded(spans) {
  const under = (parent, parentId = parent.spanId) =>
    span({
      traceId: parent.traceId,
      resource: parent.resource,
      start: parent.start,
      end: parent.end,
      parentId,
    });
  const root = spans.find(({ parentId }) => parentId === '');
  const request = { ...under(root, ''), start: root.start - 1, error: root.error };
  return [
    request,
    ...spans.flatMap((one) => [one === root ? { ...one, parentId: request.spanId } : one, under(one)]),
    ...Array.from({ length: ALWAYS_RECOMPUTED }, () => under(root)),
  ];
}

test('a trace comes out the same when plain spans bar every short way', () => {
  const settings = settingsOf();
  const outcomeOf = (spans) => {
    const accounts = account(spans, settings, { cold: false });
    const groups = Object.entries(accounts.by(({ dimensions }) => JSON.stringify(dimensions)));
    return {
      ledger: Object.fromEntries(groups.map(([key, totals]) => [key, { ...totals, spans: 0 }])),
      tasks: accounts.tasks.map((task) => ({
        ...task,
        at: 0,
        start: 0,
        totals: { ...task.totals, spans: 0 },
      })),
    };
  };
  const property = fc.property(fc.constantFrom(...Object.values(EMITTERS)), agentPlan(), (emitter, plan) => {
    const { spans } = writeTask(emitter, plan);
    expect(outcomeOf(spans)).toEqual(outcomeOf(padded(spans)));
  });
  fc.assert(property, RUNS);
});

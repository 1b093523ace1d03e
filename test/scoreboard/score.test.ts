import { expect, test } from 'vitest';
import { Excess } from '../../bench/detection/excess.ts';
import { paired } from '../../bench/detection/print.ts';
import { mark } from '../../bench/detection/score.ts';
import { MADE_UP } from '../../bench/detection/shapes.ts';
import { createWorld } from '../../bench/detection/world.ts';
import { MINUTE } from '../../src/core/records/time.ts';

const world = createWorld({ seed: 12, days: 3, wide: true }, MADE_UP);
const incident = (kind) => world.incidents.find((one) => one.kind === kind);
const said = ({ start }, minutes, factor, ...causes) => ({
  time: start + minutes * MINUTE,
  factor,
  causes,
  summary: '',
});
const alarm = ({ agent }, ...events) => ({ time: events[0].time, owner: agent.name, events });
const outcome = (card, kind) => card.outcomes.find((one) => one.kind === kind);

test('an update that blames a harmless release is wrong, though the first event was right', () => {
  const fault = incident('lost cache, then a release');
  const events = [said(fault, 5, 'cache'), said(fault, 200, 'cache', 'version=2.0.0')];
  const marked = outcome(mark(world, [alarm(fault, ...events)], new Excess()), fault.kind);
  expect(marked).toMatchObject({
    delay: 5,
    isExplained: true,
    events: [{ isRight: true }, { isRight: false }],
  });
});

test('a storm that joins an open fault is found only by an event that names it', () => {
  const [fault, storm] = [incident('lost cache, then a storm'), incident('storm during a fault')];
  const delayWith = (update) =>
    outcome(mark(world, [alarm(fault, said(fault, 5, 'cache'), update)], new Excess()), storm.kind).delay;
  expect(delayWith(said(storm, 3, 'cache'))).toBeUndefined();
  expect(delayWith(said(storm, 3, 'calls', storm.cause))).toBe(3);
});

test('an alarm about a task that began in a storm belongs to it, and finds it only in time', () => {
  const storm = incident('retry storm');
  const late = alarm(storm, said(storm, (storm.end - storm.start) / 60_000 + 90, 'calls', storm.cause));
  const [during, after] = [storm.end - 1, storm.end + 1].map((taskStart) =>
    mark(world, [{ ...late, taskStart }], new Excess()),
  );
  expect([during.falseAlarms.length, after.falseAlarms.length]).toEqual([0, 1]);
  expect(outcome(during, storm.kind).delay).toBeUndefined();
});

test('an alarm before its incident is false, and pairing shows what was lost', () => {
  const flood = incident('flood');
  const [late, early] = [1, -1].map((minutes) =>
    mark(world, [alarm(flood, said(flood, minutes, 'volume'))], new Excess()),
  );
  expect([late.falseAlarms.length, early.falseAlarms.length]).toEqual([0, 1]);
  expect(paired([late], [early])).toContain('lost: seed 12, flood');
});

test('half of a flood’s excess is spent by its middle', () => {
  const { name } = incident('flood').agent;
  const alone = createWorld({ seed: 12, days: 3, wide: true, agents: [name] }, MADE_UP);
  const excess = new Excess();
  for (let minute = 0; minute < 3 * 24 * 60; minute++)
    for (const task of alone.tasksOf(minute)) excess.add(task);
  const flood = alone.incidents.find(({ kind }) => kind === 'flood');
  expect(excess.until(flood, flood.start)).toBe(0);
  expect(excess.until(flood, (flood.start + flood.end) / 2) / excess.until(flood, Infinity)).toBeCloseTo(
    0.5,
    0.5,
  );
});

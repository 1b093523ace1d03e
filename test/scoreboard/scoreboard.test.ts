// One small seeded fleet with floors, so that a change that makes detection worse fails here.
// Each floor lies about one incident under today's figure. docs/scoreboard.md says how to measure a change.
import { beforeAll, expect, test } from 'vitest';
import { figuresOf } from '../../bench/detection/figures.ts';
import { mistakes } from '../../bench/detection/print.ts';
import { run } from '../../bench/detection/run.ts';
import { INCIDENTS } from '../../bench/detection/script.ts';
import { MADE_UP } from '../../bench/detection/shapes.ts';
import { createWorld } from '../../bench/detection/world.ts';

let card, why;
beforeAll(() => {
  card = run(createWorld({ seed: 12, days: 3, wide: true, perKind: 2 }, MADE_UP)).get('default');
  why = mistakes(card).join('\n');
});

test('finds the basic kinds of incident, and soon', () => {
  const figures = figuresOf(card.outcomes.filter(({ kind }) => kind in INCIDENTS));
  expect(figures.incidents).toBe(21);
  expect(figures.found, why).toBeGreaterThan(0.85);
  expect(figures.medianDelay).toBeLessThan(10);
  expect(figures.busyDelay).toBeLessThan(6.5);
  expect(figures.explained, why).toBeGreaterThan(0.94);
});

test('finds the harder kinds too, with few anomalies and the right cause', () => {
  const figures = figuresOf(card.outcomes);
  expect(figures.incidents).toBe(37);
  expect(figures.found, why).toBeGreaterThan(0.91);
  expect(figures.anomaliesPerIncident, why).toBeLessThan(1.04);
  expect(figures.causeRight, why).toBeGreaterThan(0.88);
  expect(figures.medianExcessBeforeAlarm).toBeLessThan(0.11);
  expect(figures.wronglyAccepted).toBe(0);
});

test('no rise in cost is put down to a fall in calls or tokens', () => {
  const summaries = card.outcomes.flatMap(({ events }) => events.map(({ summary }) => summary));
  expect(summaries.length).toBeGreaterThan(30);
  for (const summary of summaries)
    expect(summary).not.toMatch(/ rose .*(driven by|on top of) [a-z ]+ per (task|call) falling/);
});

test('stays quiet through harmless events', () => {
  expect(card.falseAlarms, why).toEqual([]);
});

// `false_alarms_per_week` on healthy agents. It is set far above its default, so that a short run has alarms to count.
import { expect, test } from 'vitest';
import { playDirect } from '../../../../bench/detection/direct.ts';
import { alarmsOf } from '../../../../bench/detection/score.ts';
import { MADE_UP } from '../../../../bench/detection/shapes.ts';
import { createWorld } from '../../../../bench/detection/world.ts';
import { parseConfig } from '../../../../src/config/load.ts';

const KNOBS = [30, 60];
const [AGENTS, DAYS] = [['router', 'releases', 'coding'], 4];

test('healthy agents raise about as many alarms as it allows', () => {
  const world = createWorld({ seed: 1, days: DAYS, wide: true, perKind: 0, agents: AGENTS }, MADE_UP);
  const configs = KNOBS.map((false_alarms_per_week) =>
    parseConfig({ detectors: { default: { false_alarms_per_week } } }),
  );
  playDirect(world, configs, () => {}).forEach((events, index) => {
    const rate = alarmsOf(events).length / ((AGENTS.length * DAYS) / 7);
    expect(rate / KNOBS[index]).toBeGreaterThan(1 / 3);
    expect(rate / KNOBS[index]).toBeLessThan(1.5);
  });
});

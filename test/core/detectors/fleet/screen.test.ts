import { expect, test } from 'vitest';
import { MemoryStore } from '../../../../src/core/engine/memory-store.ts';
import { Core } from '../../../../src/core/core.ts';
import { noisesOf } from '../../../../src/core/detectors/fleet/shift/baseline.ts';
import { Lens } from '../../../../src/core/detectors/fleet/shift/evidence.ts';
import { GAUGES } from '../../../../src/core/detectors/fleet/shift/gauges.ts';
import { screen } from '../../../../src/core/detectors/fleet/shift/screen.ts';
import { findHit, minShift } from '../../../../src/core/detectors/fleet/shift/search.ts';
import { keyOf } from '../../../../src/core/records/dimensions.ts';
import { settingsOf } from '../../../support/core.ts';
import { during, lines } from './harness.ts';

test('the screen passes whatever the plain search would find, and little else', () => {
  const store = new MemoryStore();
  const core = new Core(settingsOf(), { stores: (stage) => [stage === 'rules' ? store : new MemoryStore()] });
  const key = keyOf({ agent: 'invoice-agent' }, ['agent', 'environment']);
  const settings = { threshold: 2.5, min_change: 0.05 };
  const change = during(200, 300, ({ customer, input }, random) => ({
    input: customer === 'acme' ? 1.3 * input : input,
    cache: 0.66,
    outcome: random() < 0.15 ? 'failed' : 'completed',
  }));
  const counts = { hits: 0, passed: 0, all: 0 };
  for (const item of lines({ to: 300, change })) {
    core.process({ time: item.end, items: [item] });
    const baseline = store.table('fleet.baseline').get(key);
    const { buckets = [] } = store.table('fleet.agent').get(key)?.recent ?? {};
    if (buckets.length === 0) continue;
    const leasts = GAUGES.map((gauge) => minShift(gauge, settings));
    const { up, down } = screen(
      baseline,
      noisesOf(baseline),
      buckets,
      GAUGES.map(() => settings.threshold),
      leasts,
    );
    GAUGES.forEach((gauge, index) => {
      for (const direction of gauge.twoSided ? [1, -1] : [1]) {
        const isPassed = ((direction > 0 ? up : down) & (1 << index)) !== 0;
        const hit = findHit(new Lens(baseline, index, direction), buckets, settings, {
          customers: 3,
          pause: 1e6,
          age: Infinity,
          debut: buckets[0].start,
        });
        if (hit && !isPassed) expect.unreachable(`${gauge.id} was held back at a score of ${hit.score}.`);
        counts.hits += Number(hit !== undefined);
        counts.passed += Number(isPassed);
        counts.all++;
      }
    });
  }
  expect(counts.hits).toBeGreaterThan(200);
  expect(counts.passed).toBeLessThan(counts.all / 2);
});

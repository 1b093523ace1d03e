import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { parseConfig } from '../../src/config/load.ts';
import { createSpanReader } from '../../src/core/genai/index.ts';
import { FORMAT_VERSION } from '../../src/core/stored/version.ts';
import { stepsEraser } from '../../src/core/tasks/forgetting.ts';
import { TRACES } from '../../src/core/tasks/trace-log.ts';
import { packEnvelopes } from '../../src/hosts/cluster/envelopes.ts';
import { HeldEnvelopes } from '../../src/hosts/cluster/held-envelopes.ts';
import { task } from '../support/spans.ts';

const GONE = 'zebra-holdings';

test('a forget reaches the steps that wait for a shard’s time, on disk and in memory', () => {
  const reader = createSpanReader(parseConfig({}).processors.genai);
  const scratch = new Database(':memory:');
  const held = new HeldEnvelopes(scratch);
  const batches = [
    { customer: GONE, times: [1, 4] },
    { customer: GONE, times: [2, 3] },
    { customer: 'stays', times: [5] },
  ];
  batches.forEach(({ customer, times }, offset) => {
    const envelopes = times.map((at) => {
      const message = task({ customer }).map((span) => reader.read(span, Date.now(), expect.unreachable));
      return { at, from: '', operator: TRACES, key: message[0].traceId, message };
    });
    held.add({ offset, format: FORMAT_VERSION }, { firstAt: times[0], bytes: packEnvelopes(envelopes) });
  });
  expect(held.take(1)).toHaveLength(1);

  held.erase(stepsEraser({ dimension: 'customer', value: GONE }));

  expect(scratch.exec('vacuum').serialize().includes(GONE)).toBe(false);
  const customerOf = ({ message }) => message.map((step) => step.marks?.dimensions?.customer).find(Boolean);
  expect(held.take(5).map((envelope) => [envelope.at, customerOf(envelope)])).toEqual([
    [4, '(forgotten)'],
    [2, '(forgotten)'],
    [3, '(forgotten)'],
    [5, 'stays'],
  ]);
});

import { expect, test } from 'vitest';
import { createSpanReader } from '../../../src/core/genai/index.ts';
import { costOf } from '../../../src/core/records/totals.ts';
import { createCore, settingsOf } from '../../support/core.ts';
import { traffic } from '../../support/spans.ts';

test('a huge batch gives the same spend and tasks in portions as it does whole', () => {
  const reader = createSpanReader(settingsOf().processors.genai);
  const items = traffic({ minutes: 20, perMinute: 80 })
    .map((span) => reader.read(span, Infinity, () => {}))
    .reverse();
  expect(items.length).toBeGreaterThan(2 * 4096);
  const input = { time: items[0].end + 60_000, items };
  const summarise = (outputs) => {
    const spend = new Map();
    for (const { minute, totals } of outputs.filter(({ kind }) => kind === 'ledger'))
      spend.set(minute, (spend.get(minute) ?? 0) + costOf(totals));
    return { spend, tasks: outputs.filter(({ kind }) => kind === 'task') };
  };

  const portions = [];
  createCore().stream(input, (outputs) => portions.push(outputs));
  const whole = summarise(createCore().process(input));
  expect(whole.tasks).toHaveLength(1600);
  expect(summarise(portions.flat())).toEqual(whole);
});

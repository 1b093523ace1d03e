import { readdirSync } from 'node:fs';
import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { Sorter } from '../../src/hosts/replay/sorter.ts';
import { scratch } from '../support/process.ts';

const byEnd = (a, b) => a.end - b.end;

afterEach(() => vi.unstubAllEnvs());

test('sorts alike whether or not it spills, and leaves no file to be found', () => {
  const folder = scratch();
  vi.stubEnv('TMPDIR', folder);
  const items = fc.array(fc.record({ end: fc.nat(500) }), { maxLength: 1500, size: 'max' });
  const property = fc.property(items, fc.integer({ min: 1, max: 900 }), (unsorted, runLength) => {
    const sorter = new Sorter(byEnd, runLength);
    for (const item of unsorted) sorter.add(item);
    expect(readdirSync(folder)).toEqual([]);
    expect([...sorter.sorted()]).toEqual(unsorted.toSorted(byEnd));
    sorter.close();
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test('says what to do when it cannot spill', () => {
  vi.stubEnv('TMPDIR', `${scratch()}/missing`);
  expect(() => new Sorter(byEnd, 1).add({ end: 1 })).toThrow('Set TMPDIR to a folder with room.');
});

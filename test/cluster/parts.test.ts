// The parts of a cluster that need no broker.
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { parseConfig } from '../../src/config/load.ts';
import { CLOCKS } from '../../src/core/engine/store.ts';
import { TOTALS_FIELDS } from '../../src/core/records/totals.ts';
import { assign } from '../../src/hosts/cluster/assignment.ts';
import { ChangelogStore, openScratch } from '../../src/hosts/cluster/changelog-store.ts';
import { segmentKey, smallRecord, timerRecord, valueKey } from '../../src/hosts/cluster/changelog.ts';
import { PART_BYTES } from '../../src/hosts/cluster/format.ts';
import { BatchReader, toBatch } from '../../src/hosts/cluster/batches.ts';
import { packOutputs, unpackOutputs } from '../../src/hosts/cluster/packed-outputs.ts';
import { Watermark } from '../../src/hosts/cluster/watermark.ts';
import { joinTraces } from '../../src/hosts/cluster/whole-traces.ts';
import { replay } from '../../src/hosts/replay/index.ts';
import { agentPlan, EMITTERS, writeTask } from '../support/emitters.ts';
import { modelCall, task, toolRun } from '../support/spans.ts';

/** Adds to `log` what opening it writes. */
async function shardFrom(log, stage = 'tasks') {
  const database = openScratch(':memory:');
  onTestFinished(() => database.close());
  const changelog = new ChangelogStore(database, stage);
  for (const { key, value } of log) changelog.restore({ key: Buffer.from(key), value });
  const store = await changelog.open((records) => void log.push(...records));
  return { store, changelog, traces: store.packedTable('traces', ({ bytes }) => bytes) };
}

const compacted = (log) =>
  [...new Map(log.map((record) => [record.key, record])).values()].filter(({ value }) => value);

test.for(['traces', 'rows'])(
  'a value of %s that is too large for one record is split, comes back whole, and leaves nothing behind',
  async (name) => {
    const log = [];
    const tableOf = ({ store }) => store.packedTable(name, (bytes) => bytes);
    for (const size of [5, 3_000_000, 1_200_000, 7]) {
      const shard = await shardFrom(compacted(log));
      const value = Buffer.alloc(size, 'abcdefg');
      tableOf(shard).put('a', value);
      shard.store.setTimer(name, 'a', size);
      log.push(...shard.changelog.takeChanges());
      for (const restored of [await shardFrom(log), await shardFrom(compacted(log))]) {
        expect(value.equals(tableOf(restored).get('a'))).toBe(true);
        expect(restored.store.takeTimer(Infinity)).toMatchObject({ operator: name, key: 'a', at: size });
      }
    }
    expect(Math.max(...log.map(({ value }) => value?.length ?? 0))).toBeLessThan(PART_BYTES + 100);
    const shard = await shardFrom(log);
    tableOf(shard).delete('a');
    shard.store.takeTimer(Infinity);
    expect(compacted([...log, ...shard.changelog.takeChanges()])).toEqual([]);
  },
);

test('a shard that is restored after any commit has all that was committed, however far compaction has come', async () => {
  const change = fc.record({
    name: fc.constantFrom('traces', 'rows'),
    key: fc.constantFrom(...'abcd', '"]1'),
    what: fc.constantFrom('bytes', 'object', 'delete', 'stream', 'wall'),
    number: fc.option(fc.integer({ min: 1, max: 9 }), { nil: undefined }),
  });
  const commit = fc.record({ changes: fc.array(change), isTakenOver: fc.boolean(), cleaned: fc.nat(30) });
  const tableOf = (store, name) => store.packedTable(name, ({ bytes }) => bytes);
  await fc.assert(
    fc.asyncProperty(fc.array(commit, { maxLength: 6 }), async (commits) => {
      let log = [];
      let shard = await shardFrom(log);
      const expected = new Map();
      for (const { changes, isTakenOver, cleaned } of commits) {
        for (const { name, key, what, number } of changes) {
          const isTimer = CLOCKS.includes(what);
          const bytes = Buffer.of(number ?? 0);
          if (isTimer) shard.store.setTimer(name, key, number, what);
          else if (what === 'delete') tableOf(shard.store, name).delete(key);
          else tableOf(shard.store, name).put(key, what === 'bytes' ? bytes : { bytes });
          const kept = isTimer ? number : what === 'delete' ? undefined : bytes[0];
          expected.set(`${isTimer ? what : 'value'} ${name} ${key}`, kept);
        }
        log.push(...shard.changelog.takeChanges());
        log = log.filter(
          ({ key }, at) => at >= cleaned || at === log.findLastIndex((last) => last.key === key),
        );
        const { store } = await shardFrom(log);
        const found = [
          ...['traces', 'rows'].flatMap((name) =>
            store.keys(name).map((key) => [`value ${name} ${key}`, tableOf(store, name).get(key)[0]]),
          ),
          ...CLOCKS.flatMap((clock) =>
            [...store.timers(clock)].map(({ operator, key, at }) => [`${clock} ${operator} ${key}`, at]),
          ),
        ];
        expect(found.sort()).toEqual([...expected].filter(([, kept]) => kept !== undefined).sort());
        if (isTakenOver) shard = await shardFrom(log);
      }
    }),
    { seed: 1, numRuns: 40 },
  );
});

test('ended traces share a record, and a change to a running one writes no other', async () => {
  const { traces, changelog } = await shardFrom([]);
  const bytes = Buffer.alloc(100);
  for (let index = 0; index < 30; index++) traces.put(`ended-${index}`, bytes);
  expect(changelog.takeChanges()).toHaveLength(1);
  for (let index = 0; index < 30; index++) traces.put(`running-${index}`, { bytes });
  changelog.takeChanges();
  traces.put('running-7', { bytes });
  const written = changelog.takeChanges().reduce((sum, { value }) => sum + (value?.length ?? 0), 0);
  expect(written).toBeLessThan(2 * bytes.length);
});

test('traces that have a record each move into segments', async () => {
  const log = [smallRecord(valueKey('traces', 'a'), 7), timerRecord('stream', 'traces', 'a', 5)];
  await shardFrom(log);
  expect(compacted(log).map(({ key }) => key)).toEqual([segmentKey(1)]);
  const { traces, store } = await shardFrom(compacted(log));
  expect([...traces.get('a')]).toEqual([7]);
  expect(store.takeTimer(5)).toEqual({ operator: 'traces', key: 'a', at: 5 });
});

test('outputs come back from their packed form as they were', () => {
  const emitters = Object.values(EMITTERS);
  const plans = fc.sample(agentPlan(), { seed: 1, numRuns: emitters.length });
  const spans = [
    ...plans.flatMap((plan, seed) => writeTask(emitters[seed], plan, { seed, failed: seed % 3 === 0 }).spans),
    ...task({
      customer: 'Zoë',
      steps: Array.from({ length: 1500 }, () => toolRun('search', { duration: 1 })),
    }),
    ...task({ steps: [modelCall({ model: 'unknown' }), modelCall()] }).slice(0, -1),
  ];
  const outputs = replay(spans, parseConfig({}));
  const settled = outputs.find(({ kind }) => kind === 'task');
  const totals = Object.fromEntries(TOTALS_FIELDS.map((field, place) => [field, -(2 ** 30) * (place + 1)]));
  outputs.push({
    ...settled,
    totals,
    ahead: 0.5,
    taskId: '',
    retryOf: 'first',
    retracted: true,
    weight: 2.5,
  });
  expect([...new Set(outputs.map(({ kind }) => kind))]).toEqual(
    expect.arrayContaining(['ledger', 'progress', 'task', 'quantities', 'finding']),
  );
  expect(outputs.some(({ nodes }) => nodes?.some(({ count }) => count > 1))).toBe(true);
  expect(unpackOutputs(packOutputs(outputs))).toEqual(outputs);
});

test('steps wait for their root among the envelopes that are due, and nothing about them overtakes them', () => {
  const steps = (at, key, parentId = 'root') => ({
    at,
    operator: 'traces',
    key,
    message: [{ kind: 'step', parentId }],
  });
  const root = (at, key) => steps(at, key, '');
  const joined = (...envelopes) =>
    joinTraces(envelopes).map(({ at, key, message }) => `${at}${key}${message.length}`);
  expect(joined(steps(2, 'a'), root(3, 'a'), steps(1, 'a'), steps(2, 'b'), steps(4, 'a'))).toEqual([
    '2b1',
    '3a3',
    '4a1',
  ]);
  expect(joined(steps(0, 'a'), steps(1500, 'a'), root(3000, 'a'))).toEqual(['1500a2', '3000a1']);
  const other = (operator, key, kind) => ({ at: 2, operator, key, message: [{ kind }] });
  const around = (envelope) => joined(steps(1, 'a'), envelope, root(3, 'a'));
  expect(around(other('traces', 'a', 'sides'))).toEqual(['1a1', '2a1', '3a1']);
  expect(around(other('forgets', '', 'forget'))).toEqual(['1a1', '21', '3a1']);
  expect(around(other('observations', '', 'observation'))).toEqual(['21', '3a2']);
});

test('the parts of batches from two senders are joined, and the cursor waits for one that is begun', async () => {
  const [a, b] = ['a', 'b'].map((name) => toBatch({}, name, { text: name.repeat(PART_BYTES) }).records);
  const log = [a[0], b[0], a[1], b[1]];
  const tail = {
    position: 0,
    read: async () => ({
      records: [{ ...log[tail.position], offset: tail.position++ }],
      next: tail.position,
    }),
  };
  const reader = new BatchReader(tail, { resume: 0, read: 0 }, () => expect.unreachable());
  const seen = [];
  for (const _ of log) {
    const batches = await reader.read(0);
    seen.push([
      batches.map(({ contents }) => `${contents.text[0]}${contents.text.length}`),
      reader.cursor.resume,
    ]);
  }
  expect(seen).toEqual([
    [[], 0],
    [[], 0],
    [[`a${PART_BYTES}`], 1],
    [[`b${PART_BYTES}`], 4],
  ]);
});

test('a slow or silent sender holds stream time, and an idle one does not', () => {
  const watermark = new Watermark(() => ['busy', 'other']);
  const mark = (sender, time, caughtUp) => (
    watermark.observe(sender, { time, asOf: 0, caughtUp }),
    watermark.time
  );
  expect(mark('busy', 1000, true)).toBe(0);
  expect(mark('other', 100, false)).toBe(100);
  expect(mark('other', 200, false)).toBe(200);
  expect(mark('other', 200, true)).toBe(1000);
  // It may have died since.
  expect(mark('busy', 5000, true)).toBe(1000);
  // It may have looked at its partition before the other did.
  expect(mark('other', 200, true)).toBe(1000);
  expect(mark('other', 200, true)).toBe(5000);
});

test('as instances come and go, each job has one owner, shares are even, and few jobs move', () => {
  const members = fc.uniqueArray(fc.constantFrom(...'abcdef'), { minLength: 1 });
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 24 }),
      fc.array(members, { maxLength: 6 }),
      (count, generations) => {
        const jobs = Array.from({ length: count }, (_, index) => ({
          name: `tasks.${index}`,
          family: 'tasks',
        }));
        let shares = new Map();
        for (const ids of generations) {
          const before = shares;
          const held = (id) => before.get(id)?.jobs ?? [];
          shares = assign(new Map(ids.map((id) => [id, { jobs, running: held(id), rules: {} }])));
          const owned = [...shares.values()].map((share) => share.jobs);
          expect(owned.flat().sort()).toEqual(jobs.map(({ name }) => name).sort());
          const sizes = owned.map(({ length }) => length);
          expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
          for (const [id, share] of shares) {
            const kept = share.jobs.filter((job) => held(id).includes(job));
            expect(kept.length).toBeGreaterThanOrEqual(
              Math.min(held(id).length, Math.floor(count / ids.length)),
            );
          }
        }
      },
    ),
    { seed: 1 },
  );
});

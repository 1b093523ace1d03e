import Database from 'better-sqlite3';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MemoryStore } from '../../src/core/engine/memory-store.ts';
import { decode, encode } from '../../src/core/records/codec.ts';
import { MINUTE } from '../../src/core/records/time.ts';
import { HashIndex } from '../../src/storage/store/hash-index.ts';
import { readStage } from '../../src/storage/store/saved-stage.ts';
import { SqliteStore } from '../../src/storage/store/sqlite-store.ts';

const name = fc.constantFrom('a', 'traces', 'z');
const key = fc.constantFrom('', 'k', '__proto__', 'é\u0000x');
const value = fc.oneof(
  fc.integer(),
  fc.array(fc.string()).map((texts) => new Map(texts.map((text) => [text, new Set([text])]))),
  fc.float64Array({ noNaN: true }),
);
const step = fc.oneof(
  fc.record({ do: fc.constant('put'), name, key, value }),
  fc.record({ do: fc.constantFrom('get', 'delete', 'keys'), name, key }),
  fc.record({
    do: fc.constant('setTimer'),
    name,
    key,
    wait: fc.option(fc.nat(5 * MINUTE), { nil: undefined }),
  }),
  fc.record({ do: fc.constant('takeTimer'), wait: fc.nat(2 * MINUTE) }),
  fc.record({ do: fc.constantFrom('save', 'age', 'restart') }),
);

const tableOf = (store, table) =>
  table === 'traces' ? store.packedTable(table, encode) : store.table(table);
const unpacked = (stored) => (Buffer.isBuffer(stored) ? decode(stored) : stored);

test('the store on disk behaves as the one in memory, through saves, ageing and restarts', () => {
  const property = fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
    const database = new Database(':memory:');
    const memory = new MemoryStore();
    let stored = new SqliteStore(database, 'tasks');
    let now = 0;
    const same = (act) => expect(act(stored)).toEqual(act(memory));
    for (const next of steps) {
      if (next.do === 'setTimer')
        same((store) => store.setTimer(next.name, next.key, next.wait && now + next.wait));
      else if (next.do === 'takeTimer') {
        now += next.wait;
        same((store) => store.takeTimer(now));
      } else if (next.do === 'keys') same((store) => store.keys(next.name));
      else if (next.do === 'get') same((store) => unpacked(tableOf(store, next.name).get(next.key)));
      else if (next.name) same((store) => tableOf(store, next.name)[next.do](next.key, next.value));
      else stored.save(next.do === 'age');
      if (next.do === 'restart') stored = new SqliteStore(database, 'tasks');
    }
    database.close();
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('thousands of traces wake in order with their values, are carried whole, and leave nothing on disk', () => {
  const database = new Database(':memory:');
  const keys = Array.from({ length: 40_000 }, (_, n) => `trace ${n}`);
  let store = new SqliteStore(database, 'tasks');
  const traces = () => store.packedTable('traces', encode);
  keys.forEach((id, n) => {
    traces().put(id, Buffer.from(id));
    store.setTimer('traces', id, n);
  });
  store.save();
  store = new SqliteStore(database, 'tasks');
  // One key in each segment, so that the lookups pass their limit.
  for (let n = 0; n < keys.length; n += 32) store.setTimer('traces', keys[n], n + 0.5);
  store.save();
  const saved = readStage(database, 'tasks');
  expect([[...saved.values()].length, [...saved.timers()].length]).toEqual([keys.length, keys.length]);

  const woken = [];
  for (let timer; (timer = store.takeTimer(keys.length));) {
    woken.push(String(traces().get(timer.key)));
    traces().delete(timer.key);
    if (woken.length % 999 === 0) store.save();
  }
  store.save();
  expect(woken.join()).toBe(keys.join());
  expect(database.prepare('select count(*) from segment_bodies').pluck().get()).toBe(0);
});

test('traces that are all due at once wake in order, and the first does not read the rest', () => {
  const database = new Database(':memory:');
  const keys = Array.from({ length: 2000 }, (_, n) => String((n * 7919) % 2000));
  let store = new SqliteStore(database, 'tasks');
  keys.forEach((id, n) => {
    store.setTimer('traces', id, 1);
    if (n % 1000 === 999) store.save();
  });
  let reads = 0;
  store = new SqliteStore(
    new Database(database.serialize(), { verbose: (sql) => (reads += sql.includes('directory, body from')) }),
    'tasks',
  );
  const woken = [store.takeTimer(1).key];
  expect(reads).toBe(1);
  for (let timer; (timer = store.takeTimer(1));) woken.push(timer.key);
  expect(woken).toEqual(keys.sort());
});

test('the index finds each pair, also past what it holds in memory', () => {
  const change = fc.tuple(fc.boolean(), fc.integer({ min: -20, max: 20 }), fc.integer({ min: 1, max: 3 }));
  const database = new Database(':memory:');
  const property = fc.property(fc.array(change, { maxLength: 150, size: 'max' }), (changes) => {
    const index = new HashIndex(database, 32);
    const pairs = [];
    for (const [removes, hash, id] of changes) {
      const at = pairs.findIndex((pair) => pair[0] === hash);
      if (removes && at >= 0) index.remove(...pairs.splice(at, 1)[0]);
      else index.add(...pairs[pairs.push([hash, id]) - 1]);
    }
    for (let hash = -20; hash <= 20; hash++)
      expect(index.find(hash).toSorted()).toEqual(
        pairs.flatMap(([own, id]) => (own === hash ? id : [])).sort(),
      );
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

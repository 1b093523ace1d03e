import Database from 'better-sqlite3';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MemoryStore } from '../../src/core/engine/memory-store.ts';
import { MINUTE } from '../../src/core/records/time.ts';
import { SqliteStore } from '../../src/store/sqlite-store.ts';

const name = fc.constantFrom('a', 'b');
const key = fc.constantFrom('', 'k', '__proto__', 'é\u0000x');
const value = fc.oneof(
  fc.integer(),
  fc.array(fc.string()).map((texts) => new Map(texts.map((text) => [text, new Set([text])]))),
  fc.float64Array({ noNaN: true }),
);
const step = fc.oneof(
  fc.record({ do: fc.constant('put'), name, key, value }),
  fc.record({ do: fc.constantFrom('get', 'delete'), name, key }),
  fc.record({
    do: fc.constant('setTimer'),
    name,
    key,
    wait: fc.option(fc.nat(5 * MINUTE), { nil: undefined }),
  }),
  fc.record({ do: fc.constant('takeTimer'), wait: fc.nat(2 * MINUTE) }),
  fc.record({ do: fc.constantFrom('save', 'age', 'restart') }),
);

test('the store on disk behaves as the one in memory, through saves, ageing and restarts', () => {
  const property = fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
    const database = new Database(':memory:');
    const memory = new MemoryStore();
    let stored = new SqliteStore(database, 'rules');
    let now = 0;
    const same = (act) => expect(act(stored)).toEqual(act(memory));
    for (const next of steps) {
      if (next.do === 'setTimer')
        same((store) => store.setTimer(next.name, next.key, next.wait && now + next.wait));
      else if (next.do === 'takeTimer') {
        now += next.wait;
        same((store) => store.takeTimer(now));
      } else if (next.name) same((store) => store.table(next.name)[next.do](next.key, next.value));
      else stored.save(next.do === 'age');
      if (next.do === 'restart') stored = new SqliteStore(database, 'rules');
    }
    database.close();
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

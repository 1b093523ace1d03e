import { expect, test } from 'vitest';
import { nextTurn, urgently } from '../../src/support/turns.ts';

test('other callbacks run between two pieces of bulk work, and begun work ends first', async () => {
  const order = [];
  const request = async (name) => {
    await nextTurn();
    order.push(`decode ${name}`);
    setImmediate(() => order.push('other'));
    await nextTurn(true);
    order.push(`price ${name}`);
  };
  await Promise.all([request('a'), request('b')]);
  expect(order.filter((step) => step !== 'other')).toEqual(['decode a', 'price a', 'decode b', 'price b']);
  expect(order.indexOf('other')).toBeLessThan(order.indexOf('decode b'));
});

test('urgent work that fails or never ends does not stop bulk work', async () => {
  await expect(urgently(Promise.reject(new Error('full disk')))).rejects.toThrow('full disk');
  void urgently(new Promise(() => {}));
  expect(await Promise.all([nextTurn(), nextTurn(), nextTurn()])).toHaveLength(3);
});

import { expect, test } from 'vitest';
import { free } from '../../src/support/buffers.ts';

test('a large buffer is freed at once, and the pool that small ones share is not', () => {
  const [small, neighbour] = [Buffer.from('small'), Buffer.from('neighbour')];
  const large = Buffer.concat([Buffer.alloc(Buffer.poolSize), small]);
  free(small);
  free(large);
  expect([neighbour.toString(), large.length]).toEqual(['neighbour', 0]);
});

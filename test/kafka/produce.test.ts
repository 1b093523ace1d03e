import fc from 'fast-check';
import stockRequest from 'kafkajs/src/protocol/requests/produce/v7/request.js';
import { expect, onTestFinished, test, vi } from 'vitest';
import { encodeProduce } from '../../src/kafka/produce.ts';

test('a Produce request has the very bytes that kafkajs would write', async () => {
  const now = vi.spyOn(Date, 'now').mockReturnValue(1_790_000_000_000);
  onTestFinished(() => now.mockRestore());
  const text = fc.string({ unit: 'grapheme' });
  const bytes = fc.constantFrom(0, 7, 63, 64, 8191, 8192).map((size) => Buffer.alloc(size, 'bürnline'));
  const field = fc.oneof(text, bytes, fc.constant(null));
  const record = fc.record(
    { key: field, value: field, headers: fc.dictionary(fc.constantFrom('a', 'ü'), text) },
    { requiredKeys: ['value'] },
  );
  const messages = fc.oneof(fc.array(record, { minLength: 1 }), fc.constant(Array(70).fill({ value: 'x' })));
  const partition = fc.record({ partition: fc.nat(255), firstSequence: fc.nat(), messages });
  const topic = fc.record({ topic: text, partitions: fc.array(partition, { minLength: 1, maxLength: 3 }) });
  const id = fc.constantFrom(
    {},
    { transactionalId: 'a.b', producerId: '9007199254740993', producerEpoch: 7 },
  );
  await fc.assert(
    fc.asyncProperty(fc.array(topic, { minLength: 1, maxLength: 2 }), id, async (topicData, producer) => {
      const request = { ...producer, timeout: 20_000, topicData };
      const stock = await stockRequest({ ...request, acks: -1 }).encode();
      expect(encodeProduce(request).toString('hex')).toBe(stock.buffer.toString('hex'));
    }),
    { seed: 1, numRuns: 50 },
  );
});

// Each fault of kafkajs on a real broker: first what stock kafkajs does, then what we do.
import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import kafkajs from 'kafkajs';
import { expect, onTestFinished, test } from 'vitest';
import { fetchFrom } from '../../src/kafka/reader.ts';
import { Transactions } from '../../src/kafka/transactions.ts';
import { sharedKafka, uniqueName } from '../support/kafka.ts';
import { eventually, ROOT } from '../support/process.ts';

async function stockProducer(kafka) {
  const producer = kafka.stock().producer({
    transactionalId: uniqueName('producer'),
    retry: { initialRetryTime: 50, retries: 12 },
  });
  await producer.connect();
  onTestFinished(() => producer.disconnect());
  return producer;
}

async function begin(producer, topic, ...messages) {
  const transaction = await producer.transaction();
  await transaction.send({ topic, messages });
  return transaction;
}

async function stockConsumer(kafka, topic, options = {}) {
  const consumer = kafka.stock().consumer({ groupId: uniqueName('group'), maxWaitTimeInMs: 100, ...options });
  const seen = { values: [], fetches: 0 };
  consumer.on(consumer.events.FETCH, () => seen.fetches++);
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({ eachMessage: async ({ message }) => void seen.values.push(String(message.value)) });
  onTestFinished(() => consumer.disconnect());
  return seen;
}

const valuesIn = async (kafka, topic) => (await kafka.read(topic)).map(({ value }) => value);

test('aborted transactions that overlap stay hidden', async (context) => {
  const kafka = await sharedKafka(context);
  const topic = await kafka.createTopic();
  const producers = [await stockProducer(kafka), await stockProducer(kafka)];
  const first = await begin(producers[0], topic, { value: 'first, aborted' });
  const second = await begin(producers[1], topic, { value: 'second, aborted' });
  await second.abort();
  // The order of the markers matters. A marker is written late, but before its producer's next transaction.
  await (await begin(producers[1], await kafka.createTopic(), { value: 'elsewhere' })).commit();
  await first.abort();
  await kafka.produce(topic, ['kept']);

  const stock = await stockConsumer(kafka, topic);
  await eventually(() => expect(stock.values).toEqual(['first, aborted', 'kept']));
  expect(await valuesIn(kafka, topic)).toEqual(['kept']);
});

test('a key of four zero bytes is no abort marker, and a commit after an abort counts', async (context) => {
  const kafka = await sharedKafka(context);
  const topic = await kafka.createTopic();
  const producer = await stockProducer(kafka);
  await (await begin(producer, topic, { key: Buffer.alloc(4), value: 'aborted' })).abort();
  await (await begin(producer, topic, { value: 'kept' })).commit();

  const stock = await stockConsumer(kafka, topic);
  await eventually(() => expect(stock.values).toEqual(['aborted', 'kept']));
  expect(await valuesIn(kafka, topic)).toEqual(['kept']);
});

test('reading goes on past a batch that compaction has emptied', async (context) => {
  const kafka = await sharedKafka(context);
  const configs = { 'cleanup.policy': 'compact', 'segment.ms': '100', 'min.cleanable.dirty.ratio': '0' };
  const topic = await kafka.createTopic({ configs });
  // The cleaner keeps the last batch of a producer, even once it is empty.
  const producer = kafka.stock().producer({ idempotent: true });
  await producer.connect();
  onTestFinished(() => producer.disconnect());
  await producer.send({ topic, messages: [{ key: 'a', value: 'old' }] });
  for (const key of ['a', 'b']) {
    await sleep(200);
    await kafka.produce(topic, [{ key, value: key.repeat(2000) }]);
  }
  const connection = kafka.connect();
  await eventually(async () => {
    const { records } = await fetchFrom(connection, { topic, partition: 0 }, 0, 0);
    expect(records.map(({ offset }) => offset)).not.toContain(0);
  });

  const stock = await stockConsumer(kafka, topic, { maxBytesPerPartition: 1000 });
  await eventually(() => expect(stock.fetches).toBeGreaterThan(20));
  expect(stock.values).toEqual([]);
  expect((await kafka.read(topic)).map(({ key }) => key)).toEqual(['a', 'b']);
});

test('an idle connection sets no timers', async (context) => {
  const { brokers } = await sharedKafka(context);
  const countTimers = async (preamble) => {
    const script = `${preamble}
      import kafkajs from 'kafkajs';
      const admin = new kafkajs.Kafka({ brokers: ${JSON.stringify(brokers)} }).admin();
      await admin.connect();
      const { setTimeout } = globalThis;
      let timers = 0;
      globalThis.setTimeout = (...args) => (timers++, setTimeout(...args));
      for (let turn = 0; turn < 20; turn++) await new Promise((resolve) => setTimeout(resolve, 5));
      console.log(timers);
      await admin.disconnect();`;
    const args = ['--input-type=module', '--eval', script];
    return Number((await promisify(execFile)(process.execPath, args, { cwd: ROOT })).stdout);
  };
  expect(await countTimers('')).toBeGreaterThan(10);
  expect(await countTimers("import './dist/kafka/kafkajs.js';")).toBe(0);
});

/** The broker does each call of these kinds, and its first answer to each is lost. */
function loseFirstAnswers(connection, kinds) {
  const unlost = new Set(kinds);
  const connect = connection.broker.bind(connection);
  connection.broker = async (address) => {
    const broker = await connect(address);
    const pool = broker.connectionPool;
    pool.send = async (call) => {
      const answer = await Object.getPrototypeOf(pool).send.call(pool, call);
      if (unlost.delete(call.request.apiName))
        throw new kafkajs.KafkaJSConnectionError('the answer was lost');
      return answer;
    };
    return broker;
  };
  return unlost;
}

test('a commit whose answers are lost writes each record once', async (context) => {
  const kafka = await sharedKafka(context);
  const topic = await kafka.createTopic({ partitions: 2 });
  const connection = kafka.connect();
  const unlost = loseFirstAnswers(connection, ['AddPartitionsToTxn', 'Produce', 'EndTxn']);
  const transactions = await Transactions.fence(connection, uniqueName('writer'));
  // Each of these needs a batch of its own.
  const values = ['a', 'b', 'c', 'd', 'e', 'f'].map((letter) => letter.repeat(600_000));
  const writes = values.map((value, index) => ({
    topic,
    partition: index < 4 ? 0 : 1,
    records: [{ value }],
  }));
  await transactions.commit(writes.slice(0, 5));
  await transactions.commit(writes.slice(5));

  expect([...unlost]).toEqual([]);
  await eventually(async () => {
    expect((await valuesIn(kafka, topic)).map((value) => value[0]).join('')).toBe('abcdef');
  });
});

test('fencing takes back an open transaction at once, and its writer can commit no more', async (context) => {
  const kafka = await sharedKafka(context);
  const topic = await kafka.createTopic();
  const id = uniqueName('writer');
  const writeOf = (value) => [{ topic, partition: 0, records: [{ value }] }];
  const connection = kafka.connect();
  const zombie = await Transactions.fence(connection, id);
  const coordinator = await connection.coordinator('transaction', id);
  const { endTxn } = coordinator;
  let heir;
  coordinator.endTxn = async (request) => {
    heir = await Transactions.fence(kafka.connect(), id);
    return endTxn.call(coordinator, request);
  };

  await expect(zombie.commit(writeOf('zombie'))).rejects.toThrow('INVALID_PRODUCER_EPOCH');
  await heir.commit(writeOf('heir'));
  await eventually(async () => expect(await valuesIn(kafka, topic)).toEqual(['heir']));
});

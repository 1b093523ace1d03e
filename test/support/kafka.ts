import { randomBytes } from 'node:crypto';
import kafkajs from 'kafkajs';
import { inject, onTestFinished } from 'vitest';
import { canRunKafka, javaClient, startKafka } from '../../scripts/kafka/broker.mjs';
import { countPartitions, createTopic } from '../../src/kafka/admin.ts';
import { Connection } from '../../src/kafka/connection.ts';
import { retrying } from '../../src/kafka/errors.ts';
import { fetchFrom } from '../../src/kafka/reader.ts';
import { write } from '../../src/kafka/writer.ts';
import { need } from './real-parts.ts';

const PATIENCE = 60_000;

/** For a topic, group or cluster of the test's own on a shared broker. */
export const uniqueName = (prefix) => `${prefix}-${randomBytes(4).toString('hex')}`;

function clientOf(brokers) {
  const settings = { brokers, client_id: 'test' };
  const connect = () => {
    const connection = new Connection(settings);
    onTestFinished(connection.close);
    return connection;
  };
  const connection = connect();
  return {
    brokers,
    settings,
    connect,
    /** kafkajs's own producer, consumer and admin. */
    stock: () => new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING }),

    /** Gives the name of a new topic. */
    async createTopic({ name = uniqueName('topic'), partitions = 1, configs } = {}) {
      await createTopic(connection, { name, partitions, configs });
      return name;
    },

    /** A record is a value, or `{ key, value, partition }`; the default partition is 0. */
    async produce(topic, records) {
      const writes = records
        .map((record) => (record?.value === undefined ? { value: record } : record))
        .map(({ partition = 0, ...record }) => ({ topic, partition, records: [record] }));
      await write(connection, writes, PATIENCE);
    },

    /** All that is committed, as `{ partition, offset, key, value }` with text in both; none if there is no topic. */
    read: (topic) =>
      retrying(PATIENCE, async () => {
        const all = [];
        const partitions = await countPartitions(connection, topic);
        for (let partition = 0; partition < partitions; partition++) {
          for (let fetched = { next: 0, lag: 1 }; fetched.lag > 0;) {
            fetched = await fetchFrom(connection, { topic, partition }, fetched.next, 0);
            for (const { offset, key, value } of fetched.records) {
              all.push({ partition, offset, key: key?.toString(), value: value?.toString() });
            }
          }
        }
        return all;
      }),

    async readJson(topic) {
      return (await this.read(topic)).map(({ value }) => JSON.parse(value));
    },

    /** The values that Kafka's Java consumer sees at read_committed. */
    readWithJava: (topic) => javaClient(brokers, ['read', topic]),
  };
}

/** The broker that all test files share, or the one at BURNLINE_TEST_KAFKA. Do not stop it, and use unique names. */
export async function sharedKafka(context) {
  if (process.env.BURNLINE_TEST_KAFKA) return clientOf([process.env.BURNLINE_TEST_KAFKA]);
  need(context, canRunKafka(), 'Java 17 and Maven, for a Kafka broker');
  const response = await fetch(inject('brokerStarter'));
  if (!response.ok) throw new Error(await response.text());
  return clientOf([await response.text()]);
}

/** Brokers for this test alone. Each of `nodes` has `stop()` and `start()`. */
export async function ownKafka(context, options) {
  need(context, canRunKafka(), 'Java 17 and Maven, for a Kafka broker');
  const { brokers, nodes, stop } = await startKafka(options);
  onTestFinished(stop);
  return { ...clientOf(brokers), nodes };
}

// BURNLINE_KILLS=50 gives the long form.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import {
  deliver,
  expectTotals,
  loggedEvents,
  outline,
  replayedEvents,
  reportedTotals,
  spansFile,
} from '../support/journey.ts';
import { sharedKafka, uniqueName } from '../support/kafka.ts';
import { eventually, startService } from '../support/process.ts';
import { inBatches, otlpProtobuf, retryStorm, seeded } from '../support/spans.ts';

const KILLS = Number(process.env.BURNLINE_KILLS ?? 4);
const TIMEOUT = 180_000 + KILLS * 30_000;

// Two incidents, so that kills fall before, in and after open anomalies.
const SPANS = [
  ...retryStorm({ before: 100, storm: 15, after: 105, perMinute: 4 }),
  ...retryStorm({
    before: 150,
    storm: 15,
    after: 55,
    perMinute: 4,
    agent: 'audit-agent',
    service: 'audit',
    tool: 'ocr',
  }),
].sort((a, b) => a.end - b.end);

/** Kills the service at a random moment of each share of the input, and compares the end with an undisturbed run. */
async function expectKillsToChangeNothing(config, send) {
  const random = seeded('kills');
  let service = await startService(config);
  for (const share of inBatches(SPANS, Math.ceil(SPANS.length / KILLS))) {
    const sending = send(service, share);
    await sleep(random() ** 2 * 1500);
    await service.stop('SIGKILL');
    service = await startService(config, service);
    await sending;
  }
  const file = spansFile(SPANS);
  const expected = outline(await replayedEvents(file));
  expect(expected.filter((line) => line.endsWith('resolved'))).toHaveLength(2);
  await expectTotals(service, await reportedTotals(file));
  await eventually(() => expect(outline(loggedEvents(service))).toEqual(expected));
}

test('kill -9 changes no total and no event, on OTLP', { timeout: TIMEOUT }, async () => {
  await expectKillsToChangeNothing({}, async (service, spans) => {
    for (const batch of inBatches(spans, 40)) await deliver(service, batch);
  });
});

test('kill -9 changes no total and no event, on Kafka', { timeout: TIMEOUT }, async (context) => {
  const kafka = await sharedKafka(context);
  const topic = await kafka.createTopic();
  const receiver = { brokers: kafka.brokers, topic, group_id: uniqueName('group'), session_timeout: '2s' };
  await expectKillsToChangeNothing({ receivers: { kafka: receiver } }, async (service, spans) => {
    for (const batch of inBatches(spans, 40)) await kafka.produce(topic, [otlpProtobuf(batch)]);
  });
});

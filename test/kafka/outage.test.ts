// BURNLINE_OUTAGE=300 gives the long form, in seconds.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../src/core/records/time.ts';
import {
  deliver,
  expectTotals,
  loggedEvents,
  outline,
  replayedEvents,
  reportedTotals,
  spansFile,
} from '../support/journey.ts';
import { ownKafka } from '../support/kafka.ts';
import { eventually, startService } from '../support/process.ts';
import { inBatches, otlpProtobuf, retryStorm, T0 } from '../support/spans.ts';

const OUTAGE = Number(process.env.BURNLINE_OUTAGE ?? 3) * SECOND;
const SPANS = retryStorm({ before: 100, storm: 15, after: 60, perMinute: 4 });
const MID_STORM = SPANS.findIndex(({ end }) => end > T0 + 108 * MINUTE + 20 * SECOND);

test(
  'after a broker was down, every event arrives, in order',
  { timeout: 600_000 + OUTAGE },
  async (context) => {
    const kafka = await ownKafka(context);
    const { brokers, nodes } = kafka;
    const topic = await kafka.createTopic();
    const produce = (spans) => kafka.produce(topic, inBatches(spans, 100).map(otlpProtobuf));
    const file = spansFile(SPANS);
    const expected = outline(await replayedEvents(file));
    expect(expected.at(-1)).toMatch(/resolved/);

    // One loses its input in the middle of an incident. The other has a whole incident while it cannot write.
    const [reader, writer] = await Promise.all([
      startService({
        receivers: { kafka: { brokers, topic } },
        exporters: { kafka: { brokers, topic: 'from-reader' } },
      }),
      startService({ exporters: { kafka: { brokers, topic: 'from-writer' } } }),
    ]);
    await produce(SPANS.slice(0, MID_STORM));
    await eventually(async () => {
      expect((await reader.get('/v1/report')).totals.spans).toBeGreaterThan(MID_STORM - 100);
      expect(await kafka.read('from-reader')).not.toEqual([]);
    });

    await nodes[0].stop();
    const outage = sleep(OUTAGE);
    await deliver(writer, SPANS);
    await eventually(() => expect(outline(loggedEvents(writer))).toEqual(expected));
    await outage;
    await nodes[0].start();
    await produce(SPANS.slice(MID_STORM));

    for (const output of ['from-reader', 'from-writer']) {
      // On one machine, an event whose acknowledgement was lost is written again.
      await eventually(async () => {
        const events = [...new Set(outline(await kafka.readJson(output)))];
        expect(events.slice(0, expected.length)).toEqual(expected);
      });
    }
    await expectTotals(reader, await reportedTotals(file));
    expect(reader.stderr).toMatch(/Cannot reach Kafka.*It keeps trying[^]*works again/);
    expect(reader.stderr.split('\n').length).toBeLessThan(40);
  },
);

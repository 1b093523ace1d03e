import { ROOT_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resources, tracing } from '@opentelemetry/sdk-node';
import { expect, test } from 'vitest';
import { anomalyEvent } from '../../src/core/records/events.ts';
import { MINUTE } from '../../src/core/records/time.ts';
import { loggedEvents, replayedEvents, spansFile } from '../support/journey.ts';
import { sharedKafka, uniqueName } from '../support/kafka.ts';
import { eventually, startService } from '../support/process.ts';
import { inBatches, otlpProtobuf, retryStorm, T0, traffic } from '../support/spans.ts';

const STORM = retryStorm({ before: 300, storm: 20, after: 60 });
const ONSET = T0 + 300 * MINUTE;

function expectOneIncident(events) {
  for (const event of events) anomalyEvent.parse(event);
  expect(new Set(events.map(({ subject }) => subject)).size).toBe(1);
  const [opened, resolved] = [events[0], events.at(-1)];
  expect(opened.type).toBe('burnline.anomaly.opened');
  expect(Date.parse(opened.time)).toBeGreaterThan(ONSET);
  expect(Date.parse(opened.time)).toBeLessThan(ONSET + 5 * MINUTE);
  expect(opened.data.scope.agent).toBe('invoice-agent');
  expect(opened.data.summary).toMatch(/invoice-agent.*fetch_pdf/);
  expect(opened.data.causes[0]).toMatchObject({ dimension: 'tool', value: 'fetch_pdf' });
  expect(resolved).toMatchObject({ type: 'burnline.anomaly.resolved', data: { reason: 'recovered' } });
}

const untilResolved = (read) =>
  eventually(async () => {
    const events = await read();
    expect(events.at(-1)?.type).toBe('burnline.anomaly.resolved');
    return events;
  });

/** Makes the same spans anew with the SDK, and lets its batch processor export them. */
async function exportWithSdk(spans, url) {
  const provider = new tracing.BasicTracerProvider({
    resource: resources.resourceFromAttributes({ 'service.name': 'billing' }),
    spanProcessors: [
      new tracing.BatchSpanProcessor(new OTLPTraceExporter({ url }), { maxExportBatchSize: 1000 }),
    ],
  });
  const tracer = provider.getTracer('agent');
  const started = new Map();
  for (const { spanId, parentId, name, kind, start, attributes } of spans.toReversed()) {
    const parent = parentId ? trace.setSpan(ROOT_CONTEXT, started.get(parentId)) : ROOT_CONTEXT;
    const options = {
      kind: kind - 1,
      startTime: new Date(start),
      attributes: Object.fromEntries(attributes),
    };
    started.set(spanId, tracer.startSpan(name, options, parent));
  }
  for (const batch of inBatches(spans)) {
    for (const { spanId, error, end } of batch) {
      if (error) started.get(spanId).setStatus({ code: SpanStatusCode.ERROR });
      started.get(spanId).end(new Date(end));
    }
    await provider.forceFlush();
  }
  await provider.shutdown();
}

test('a retry storm is one anomaly by replay', async () => {
  expectOneIncident(await replayedEvents(spansFile(STORM)));
});

test('a retry storm is one anomaly from the SDK over OTLP', async () => {
  const service = await startService();
  await exportWithSdk(STORM, `${service.otlp}/v1/traces`);
  const events = await untilResolved(() => loggedEvents(service));
  expectOneIncident(events);
  expect((await service.get('/v1/anomalies')).anomalies).toEqual([events.at(-1)]);
  await eventually(() => expect(service.stdout).toContain(events[0].data.summary));
});

test('a retry storm is one anomaly from topic to topic', async (context) => {
  const kafka = await sharedKafka(context);
  const [topic, output] = [await kafka.createTopic({ partitions: 3 }), await kafka.createTopic()];
  for (const partition of [0, 1, 2]) {
    const spans = STORM.filter(({ traceId }) => Number.parseInt(traceId.slice(0, 4), 16) % 3 === partition);
    await kafka.produce(
      topic,
      inBatches(spans, 100).map((batch) => ({ partition, value: otlpProtobuf(batch) })),
    );
  }
  await startService({
    receivers: {
      kafka: { brokers: kafka.brokers, topic, group_id: uniqueName('group'), initial_offset: 'earliest' },
    },
    exporters: { kafka: { brokers: kafka.brokers, topic: output } },
  });
  const events = await untilResolved(() => kafka.readJson(output));
  expectOneIncident(events);
  expect((await kafka.read(output)).map(({ key }) => key)).toEqual(events.map(({ subject }) => subject));
});

test('four times the traffic at the same cost per task is no anomaly', async () => {
  const rush = traffic({ minutes: 360, perMinute: (minute) => (minute < 300 ? 6 : 24) });
  expect(await replayedEvents(spansFile(rush))).toEqual([]);
});

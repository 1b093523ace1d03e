import { expect, test } from 'vitest';
import { MINUTE } from '../../src/core/records/time.ts';
import { act, shown, useBrowser } from '../support/browser.ts';
import { counted, rigOn } from '../support/cluster.ts';
import { sharedKafka, uniqueName } from '../support/kafka.ts';
import { eventually } from '../support/process.ts';
import { startRecorder } from '../support/routers.ts';
import { modelCall, otlpProtobuf, span, T0, task } from '../support/spans.ts';

const open = useBrowser();

const DEAR_TASK = { 'threshold/dear': { metric: 'task_cost', above: 1, severity: 'critical' } };
const dearTask = () => task({ steps: [modelCall({ input: 5_000_000 })] });
/** Lets the tasks before it settle. */
const later = (minutes) => span({ end: T0 + minutes * MINUTE });

const onEach = (instances, check) => eventually(() => Promise.all(instances.map(check)));
const totalsOf = async (instance) => (await instance.get('/v1/report')).totals;

test('any instance takes spans and actions and serves the console, and all give the same answers', async (context) => {
  const kafka = await sharedKafka(context);
  const pager = await startRecorder();
  const rig = rigOn(
    kafka,
    {},
    {
      detectors: DEAR_TASK,
      budgets: { plans: { by: ['customer'], limit_usd: 100, mode: 'enforce' } },
      exporters: { webhook: { url: pager.url } },
    },
  );
  const instances = await rig.start(2);
  const [first, second] = instances;

  // Each instance gets some of the trace, and both get one span of it.
  const spans = [...task(), ...dearTask()];
  expect((await first.send(otlpProtobuf(spans.slice(0, -1)))).status).toBe(200);
  expect((await second.send(otlpProtobuf([spans[0], spans.at(-1)]))).status).toBe(200);
  await onEach(instances, async (instance) =>
    expect(await totalsOf(instance)).toMatchObject({ tasks: 2, completed: 2, model_calls: 3, duplicates: 1 }),
  );
  await eventually(() => expect(pager.taken()).toHaveLength(1));
  const { subject } = pager.taken()[0].json;
  await onEach(instances, async (instance) =>
    expect((await instance.get('/v1/anomalies')).anomalies).toMatchObject([{ subject }]),
  );

  const expectVerdict = (action) =>
    onEach(rig.running, async (instance) =>
      expect(await instance.get('/v1/verdict?agent=support-agent')).toMatchObject({ action }),
    );
  const scope = { agent: 'support-agent' };
  // The console's journey goes from one instance to the other, as it would behind a load balancer.
  const page = await open(context, `${first.api}/anomalies/${subject}`, {
    reaches: second.api,
    allow: /status of 404/,
  });
  await act(page, 'Acknowledge', (dialog) => dialog.getByLabel('Your name').fill('on-call'));
  await page.goto(`${second.api}/anomalies/${subject}`);
  await shown(page, 'Acknowledged by on-call');
  await shown(page, 'Sent to webhook');
  await eventually(() => expect(pager.taken()).toHaveLength(2));
  expect(pager.taken().map(({ json }) => json.id)).toEqual([`${subject}-1`, `${subject}-2`]);
  const example = page.locator('section', { hasText: 'Example tasks' }).getByRole('link');
  await page.goto(first.api + (await example.getAttribute('href')));
  // The task's page waits for it to settle.
  await first.send(otlpProtobuf([later(3)]));
  await shown(page.locator('.stats'), '$12.50');
  await page.goto(`${second.api}/agent?name=invoice-agent`);
  await act(page, 'Pause');
  await page.goto(first.api);
  await shown(page, 'Paused by console');
  await act(page, 'Resume');
  await page.goto(`${second.api}/budgets`);
  await page.getByRole('button', { name: 'Change limit' }).click();
  await page.getByLabel('Limit in dollars').fill('250');
  await page.getByRole('button', { name: 'Set limit' }).click();
  await shown(page, 'Set the limit of 1 key');
  await page.goto(`${first.api}/actions`);
  await shown(page, 'from the configured limit to $250.00');
  await page.close();

  expect((await second.post('/v1/pause', { scope, verdict: 'kill' })).status).toBe(200);
  await expectVerdict('kill');

  // One that joins with an empty folder learns what stands, and says that its rules differ.
  const third = await rig.add({ detectors: { 'threshold/dear': { above: 2 } } });
  await third.start();
  await expectVerdict('kill');
  await eventually(async () => expect(await totalsOf(third)).toEqual(await totalsOf(first)));
  await onEach(rig.running, ({ log }) => expect(log).toContain('differ in detectors'));
  third.configure({});
  third.signal('SIGHUP');
  await onEach(rig.running, ({ log }) => expect(log).toContain('agree again'));
  await first.post('/v1/pause', { scope, duration: '1s', by: 'another' });
  await onEach(rig.running, async (instance) => {
    expect((await instance.get('/v1/actions')).actions[0]).toMatchObject({ by: 'another', changed: true });
    expect((await instance.get('/v1/pauses')).pauses).toMatchObject([{ verdict: 'kill' }]);
  });
  const [{ id }] = (await third.get('/v1/pauses')).pauses;
  expect(await (await third.post('/v1/resume', { id })).json()).toMatchObject({
    ended: [{ id }],
    standing: [],
  });
  await expectVerdict('none');
  expect(await third.stop()).toBe(0);
  expect(pager.taken().filter(({ json }) => json.id === `${subject}-1`)).toHaveLength(1);
});

/** The instance has had no span. */
async function expectPauseToEnd(instance) {
  const verdict = async () => (await instance.get('/v1/verdict?agent=a')).action;
  await instance.post('/v1/pause', { scope: { agent: 'a' }, by: 'first' });
  await instance.post('/v1/pause', { scope: { agent: 'a' }, verdict: 'kill', duration: '2s' });
  await eventually(async () => expect((await instance.get('/v1/actions')).actions).toHaveLength(2));
  const [{ issued_at, until }] = (await instance.get('/v1/actions')).actions;
  expect(Date.parse(until)).toBeGreaterThanOrEqual(Date.parse(issued_at) + 2000);
  await eventually(async () => expect(await verdict()).toBe('stop_spawning'));
  expect((await instance.get('/v1/pauses')).pauses).toMatchObject([{ by: 'first' }]);
}

test('a pause ends though no span has come, and a record that burnline did not write stalls no topic', async (context) => {
  const kafka = await sharedKafka(context);
  const [topic, dead_letter_topic] = [await kafka.createTopic(), uniqueName('dead')];
  const receivers = { kafka: { brokers: kafka.brokers, topic, group_id: topic, dead_letter_topic } };
  const rig = rigOn(kafka, { partitions: 1 }, { detectors: DEAR_TASK, receivers });
  const [instance] = await rig.start(1);
  await expectPauseToEnd(instance);

  const poison = [
    '',
    'text',
    Buffer.alloc(40, 0xb7),
    { key: 'source.0', value: null },
    { key: 'task-1', value: null },
  ];
  const streams = ['input', 'to-tasks', 'to-rules', 'to-anomalies', 'outputs', 'events'];
  for (const role of streams) await kafka.produce(`${rig.id}.internal.${role}`, poison);
  await kafka.produce(topic, [...poison, otlpProtobuf(task())]);
  await eventually(async () => expect(await totalsOf(instance)).toMatchObject({ tasks: 1 }));
  await eventually(async () => {
    const damaged = await counted([instance], 'burnline_dropped', 'damaged_internal_record');
    expect(damaged).toBe(streams.length * poison.length);
  });
  const letters = await kafka.readJson(dead_letter_topic);
  expect(letters.map(({ offset }) => offset)).toEqual([1, 2, 3, 4]);

  await instance.stop();
  const keyed = poison.map((record) => (record.key ? record : { key: 'v["a","b"]', value: record }));
  for (const role of ['tasks-state', 'rules-state', 'anomalies-state', 'checkpoints'])
    await kafka.produce(`${rig.id}.internal.${role}`, keyed);
  await kafka.produce(topic, [otlpProtobuf([...dearTask(), later(3)])]);
  await instance.start();
  await eventually(async () => expect(await totalsOf(instance)).toMatchObject({ tasks: 2, duplicates: 0 }));
  await eventually(async () => expect(await kafka.read(`${rig.id}.anomalies`)).toHaveLength(1));
});

test('topics with the wrong settings stop the start, and each is named', async (context) => {
  const kafka = await sharedKafka(context);
  const rig = rigOn(kafka);
  const name = (role) => `${rig.id}.internal.${role}`;
  await kafka.createTopic({ name: name('to-tasks'), partitions: 3 });
  await kafka.createTopic({ name: name('rules-state'), partitions: 2 });
  await kafka.createTopic({ name: name('events'), configs: { 'max.message.bytes': '1000' } });
  const { message } = await (await rig.add()).start().catch((error) => error);
  expect(message).toContain('It exited with 1');
  expect(message).toContain(`Topic ${name('to-tasks')} has 3 partitions, and needs 2.`);
  expect(message).toContain(`Topic ${name('rules-state')} has cleanup.policy=delete, and needs compact.`);
  expect(message).toContain(`Topic ${name('events')} has max.message.bytes=1000`);
  expect(message).not.toMatch(/^\s+at /m);
});

// Exporters and metrics in the running service.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { MINUTE, SECOND } from '../../src/core/records/time.ts';
import { burnline, eventually, freePort, startService } from '../support/process.ts';
import { startRecorder } from '../support/routers.ts';
import { modelCall, otlpJson, otlpProtobuf, T0, task, toolRun } from '../support/spans.ts';
import { ROUTING_KEY } from './harness.ts';

/** BURNLINE_TEST_OUTAGE=300 gives the five-minute form. */
const OUTAGE = Number(process.env.BURNLINE_TEST_OUTAGE ?? 2) * SECOND;

const DEAR_TASKS = {
  default: { enabled: false },
  'threshold/dear': { metric: 'task_cost', above: 1, severity: 'critical' },
};
const dearTask = (name, start, attributes = {}) =>
  task({ agent: name, taskId: name, start, steps: [modelCall({ input: 1e6, attributes })], attributes });
/** Moves stream time, so that what was open expires. */
const cheapTasks = (start) => [0, 1, 2].flatMap((index) => task({ start: start + index * MINUTE }));

const metricsOf = async ({ api }, headers) => (await fetch(`${api}/metrics`, { headers })).text();
const logOf = ({ dataDir }) =>
  readFileSync(join(dataDir, 'anomalies.jsonl'), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const isResolved = ({ type }) => type === 'burnline.anomaly.resolved';
const step = (subject, resolved) => `${subject} ${resolved ? 'resolved' : 'open'}`;

test(
  'routers that were down, across a kill -9, get every event in order and delay no other',
  { timeout: OUTAGE + 5 * MINUTE },
  async () => {
    let isDown = true;
    const healthy = await startRecorder();
    const webhookPort = await freePort();
    const pagerduty = await startRecorder(() => (isDown ? 503 : 202));
    const slack = await startRecorder(() => (isDown ? 'hang' : 200));
    const alertmanager = await startRecorder(() => (isDown ? 500 : 200));
    const config = {
      detectors: DEAR_TASKS,
      exporters: {
        'webhook/healthy': { url: healthy.url },
        webhook: { url: `http://127.0.0.1:${webhookPort}` },
        pagerduty: { url: pagerduty.url, routing_key: ROUTING_KEY },
        slack: { webhook_url: slack.url, timeout: '2s' },
        alertmanager: { endpoints: [alertmanager.url], resend_interval: '10m' },
      },
    };
    let service = await startService(config);
    await service.send(otlpJson([...dearTask('first', T0), ...cheapTasks(T0 + MINUTE)]));
    await eventually(() => expect(healthy.requests).toHaveLength(1));
    await eventually(async () =>
      expect(await metricsOf(service)).toContain('records{exporter="webhook/healthy"} 0'),
    );
    await service.stop('SIGKILL');

    service = await startService(config, service);
    expect(await metricsOf(service)).toContain('burnline_anomalies_open{severity="critical"} 1');
    await service.send(otlpJson([...dearTask('second', T0 + 4 * MINUTE), ...cheapTasks(T0 + 5 * MINUTE)]));
    await service.send(otlpJson(cheapTasks(T0 + 50 * MINUTE)));
    await eventually(() => expect(logOf(service).filter(isResolved)).toHaveLength(2));
    const events = logOf(service);
    await eventually(() => expect(healthy.requests.map(({ json }) => json)).toEqual(events));
    await sleep(OUTAGE);
    expect(await metricsOf(service)).toContain(
      `burnline_outbox_records{exporter="pagerduty"} ${events.length}`,
    );

    isDown = false;
    const webhook = await startRecorder(undefined, webhookPort);
    await eventually(async () =>
      expect(await metricsOf(service)).not.toMatch(/^burnline_outbox_records.* [1-9]/m),
    );
    const steps = events.map((event) => step(event.subject, isResolved(event)));
    expect(webhook.requests.map(({ json }) => json)).toEqual(events);
    expect(
      pagerduty.taken().map(({ json }) => step(json.dedup_key, json.event_action === 'resolve')),
    ).toEqual(steps);
    expect(
      slack.taken().map(({ body }) => step(/anomalies\/(\w+)/.exec(body)[1], body.includes('Resolved'))),
    ).toEqual(steps);
    const alerts = alertmanager.taken().flatMap(({ json }) => json);
    // Reminders repeat earlier alerts.
    expect([
      ...new Set(alerts.map(({ labels, annotations }) => step(labels.anomaly_id, annotations.reason))),
    ]).toEqual(steps);
  },
);

const PROMPT_ATTRIBUTES = `gen_ai.input.messages gen_ai.output.messages gen_ai.system_instructions
  gen_ai.prompt.0.content gen_ai.completion.0.content gen_ai.tool.call.arguments gen_ai.tool.call.result
  input.value output.value ai.prompt ai.response.text traceloop.entity.input metadata`.split(/\s+/);

test('no marker from a prompt or a secret reaches the disk, the logs, the metrics or the events', async () => {
  const [PROMPT, SECRET] = ['PROMPTMARKER', 'SECRETMARKER'];
  // It fails each event once, repeating all that it was sent, and refuses every other one for good.
  const echo = () =>
    startRecorder(({ path, headers, body }, index) => ({
      status: [500, 200, 400][index % 3],
      body: JSON.stringify([path, headers, body]),
    }));
  const routers = {
    webhook: await echo(),
    slack: await echo(),
    pagerduty: await echo(),
    alertmanager: await echo(),
  };
  const secret = '${env:TEST_SECRET}';
  const config = {
    detectors: DEAR_TASKS,
    budgets: { all: { by: ['customer'], period: 'day', limit_usd: 1000 } },
    exporters: {
      terminal: { format: 'json' },
      'terminal/tasks': { stream: 'tasks' },
      'terminal/rollups': { stream: 'rollups' },
      webhook: { url: `${routers.webhook.url}/?${secret}`, secret: `whsec_${secret}${'A'.repeat(20)}` },
      slack: { webhook_url: `${routers.slack.url}/${secret}` },
      pagerduty: { url: routers.pagerduty.url, routing_key: `${secret}${'0'.repeat(20)}` },
      alertmanager: { endpoints: [routers.alertmanager.url], headers: { authorization: secret } },
    },
    service: {
      log: { level: 'debug' },
      auth: { send: `s${secret}`, read: `r${secret}`, steer: `x${secret}` },
    },
  };
  const service = await startService(config, { env: { TEST_SECRET: SECRET } });
  const bearer = (token) => ({ authorization: `Bearer ${token}${SECRET}` });
  const messages = JSON.stringify([{ role: 'user', parts: [{ type: 'text', content: PROMPT }] }]);
  const prompts = Object.fromEntries(PROMPT_ATTRIBUTES.map((name) => [name, messages]));
  const running = task({
    steps: [modelCall({ model: 'unknown', attributes: prompts }), toolRun('x', { attributes: prompts })],
  });
  const asJson = otlpJson([...dearTask('first', T0, prompts), ...running.slice(0, -1)]);
  const asProtobuf = otlpProtobuf([
    ...dearTask('second', T0 + MINUTE, prompts),
    ...cheapTasks(T0 + 2 * MINUTE),
  ]);
  const replies = [
    await service.send(asJson, undefined, bearer('s')),
    await service.send(asProtobuf, 'application/x-protobuf', bearer('s')),
    await service.send(`{"resourceSpans": ${PROMPT}}`, undefined, bearer('s')),
    await service.send(asJson, undefined, bearer('wrong')),
  ];
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 400, 401]);
  const metrics = () => metricsOf(service, bearer('r'));
  await eventually(async () => expect((await metrics()).match(/result="rejected"/g)).toHaveLength(4));
  service.child.kill('SIGHUP');
  await eventually(() => expect(service.stderr).toContain('was reloaded'));

  const places = { metrics: await metrics() };
  // Killed, so that the journal and the write-ahead log stay to be read.
  const { stdout, stderr } = await service.stop('SIGKILL');
  for (const name of readdirSync(service.dataDir, { recursive: true })) {
    const path = join(service.dataDir, name);
    if (statSync(path).isFile()) places[name] = readFileSync(path, 'latin1');
  }
  const tested = await burnline(['exporters', 'test', '--hold', '0', ...service.configArgs], {
    env: { TEST_SECRET: SECRET },
  });
  Object.assign(places, { stdout, stderr, command: tested.stdout + tested.stderr });

  const holding = (marker) => Object.keys(places).filter((place) => places[place].includes(marker));
  expect(holding('first').length).toBeGreaterThan(3);
  expect([holding(PROMPT), holding(SECRET)]).toEqual([[], []]);
  expect(JSON.stringify(Object.values(routers))).not.toContain(PROMPT);
});

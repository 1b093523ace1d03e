// What every router must do.
import { describe, expect, test } from 'vitest';
import { eventually, freePort } from '../support/process.ts';
import { startRecorder } from '../support/routers.ts';
import { anomaly, ROUTING_KEY, routeTo } from './harness.ts';

const ROUTERS = {
  alertmanager: (url) => ({ endpoints: [url.replace('//', '//user:SECRET@')] }),
  slack: (url) => ({ webhook_url: `${url}/services/SECRET` }),
  pagerduty: (url) => ({ url, routing_key: ROUTING_KEY }),
  webhook: (url) => ({ url: `${url}/hook?token=SECRET`, headers: { authorization: 'Bearer SECRET' } }),
};

const numbered = (number) => anomaly('opened', { summary: `Number ${number}.` }, `a${number}`);
const numbersOf = (requests) => requests.map(({ body }) => Number(/Number (\d+)/.exec(body)[1]));

describe.each(Object.entries(ROUTERS))('%s', (type, settingsFor) => {
  test('delivers in order once the other side is up, and logs the outage once', async () => {
    const port = await freePort();
    const route = routeTo(type, settingsFor(`http://127.0.0.1:${port}`));
    const delivering = route.deliver(numbered(1), numbered(2));
    await eventually(() => expect(route.counted.retried).toBeGreaterThan(1));
    const server = await startRecorder(undefined, port);
    expect((await delivering).map(({ error }) => error)).toEqual([undefined, undefined]);
    expect(numbersOf(server.requests)).toEqual([1, 2]);
    expect(route.logged).toEqual([
      `Exporter ${type} failed: cannot reach 127.0.0.1:${port}: ECONNREFUSED. It keeps trying.`,
      `Exporter ${type} is sending again.`,
    ]);
  });

  test('retries a 5xx, gives up on a 400, and repeats no secret that a reply holds', async () => {
    const server = await startRecorder(({ path, headers, body }, index) => ({
      status: [503, 400, 200][index],
      body: JSON.stringify({ path, headers, body }),
    }));
    const route = routeTo(type, settingsFor(server.url));
    const dispatches = await route.deliver(numbered(1), numbered(2));
    expect(numbersOf(server.requests)).toEqual([1, 1, 2]);
    expect(dispatches.map(({ error }) => error)).toEqual([
      expect.stringContaining('400 Bad Request'),
      undefined,
    ]);
    expect(route.counted).toEqual({ sent: 1, retried: 1, rejected: 1 });
    expect(JSON.stringify([dispatches, route.logged])).not.toContain('SECRET');
  });

  test('a stop ends a request that hangs', async () => {
    const server = await startRecorder(() => 'hang');
    const route = routeTo(type, { ...settingsFor(server.url), timeout: '5m' });
    const delivering = route.deliver(numbered(1)).catch((error) => error.name);
    await eventually(() => expect(server.requests).toHaveLength(1));
    await route.stop();
    expect(await delivering).toBe('AbortError');
    expect(route.logged).toEqual([]);
  });

  test('hears nothing of a silenced anomaly', async () => {
    const server = await startRecorder();
    await routeTo(type, settingsFor(server.url)).deliver(anomaly('opened', { silenced: true }), numbered(2));
    expect(server.requests).toHaveLength(1);
    expect(numbersOf(server.requests)).toEqual([2]);
  });
});

describe('HTTP', () => {
  test('waits as long as Retry-After asks', async () => {
    const server = await startRecorder((_, index) =>
      index ? 200 : { status: 429, headers: { 'retry-after': 1 } },
    );
    await routeTo('webhook', { url: server.url }).deliver(anomaly());
    expect(server.requests[1].at - server.requests[0].at).toBeGreaterThanOrEqual(990);
  });

  test('follows no redirect', async () => {
    const server = await startRecorder((_, index) =>
      index ? 200 : { status: 307, headers: { location: '/b' } },
    );
    await routeTo('webhook', { url: `${server.url}/a` }).deliver(anomaly());
    expect(server.requests.map(({ path }) => path)).toEqual(['/a', '/a']);
  });

  test('tries again after a timeout', async () => {
    const server = await startRecorder((_, index) => (index ? 200 : 'hang'));
    const route = routeTo('webhook', { url: server.url, timeout: '500ms' });
    await route.deliver(anomaly());
    expect(route.logged[0]).toContain('no answer in 0.5s');
    expect(route.counted.sent).toBe(1);
  });

  test('sends the user and password of a URL as basic authentication', async () => {
    const server = await startRecorder();
    await routeTo('webhook', { url: server.url.replace('//', '//ops:p%40ss@') }).deliver(anomaly());
    expect(server.requests[0].headers.authorization).toBe(`Basic ${btoa('ops:p@ss')}`);
  });
});

import { expect, test } from 'vitest';
import { Webhook } from 'standardwebhooks';
import { startRecorder } from '../support/routers.ts';
import { anomaly, routeTo } from './harness.ts';

const secretOf = (text) => `whsec_${btoa(text.padEnd(32, '.'))}`;

test("the standard's own verifier accepts a request under each secret, and under no other", async () => {
  const server = await startRecorder();
  const record = anomaly('opened', { summary: 'Señor 💸' });
  await routeTo('webhook', { url: server.url, secret: [secretOf('old'), secretOf('new')] }).deliver(record);
  const [{ body, headers }] = server.requests;
  expect(headers['content-type']).toBe('application/cloudevents+json');
  expect(new Webhook(secretOf('old')).verify(body, headers)).toEqual(record.event);
  expect(new Webhook(secretOf('new')).verify(body, headers)).toEqual(record.event);
  expect(() => new Webhook(secretOf('other')).verify(body, headers)).toThrow('No matching signature');
});

test('a retry keeps its id, and the next event has another', async () => {
  const server = await startRecorder((_, index) => (index ? 204 : 401));
  await routeTo('webhook', { url: server.url }).deliver(anomaly(), anomaly('resolved'));
  const [first, again, next] = server.requests.map(({ headers }) => headers['webhook-id']);
  expect(again).toBe(first);
  expect(next).not.toBe(first);
});

test('410 turns it off', async () => {
  const server = await startRecorder(() => 410);
  const route = routeTo('webhook', { url: server.url });
  await route.deliver(anomaly(), anomaly('resolved'));
  expect(server.requests).toHaveLength(1);
  expect(route.counted.rejected).toBe(2);
});

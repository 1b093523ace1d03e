// What the end-to-end tests share: reading a service's results, and a sender that never gives up.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { burnline, eventually, scratch } from './process.ts';
import { inBatches, otlpLines, otlpProtobuf } from './spans.ts';

export const jsonLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export function loggedEvents({ dataDir }) {
  const path = join(dataDir, 'anomalies.jsonl');
  return existsSync(path) ? jsonLines(readFileSync(path, 'utf8')) : [];
}

export function spansFile(spans) {
  const path = join(scratch(), 'spans.jsonl');
  writeFileSync(path, otlpLines(spans));
  return path;
}

const answers = new Map();

/** Several tests expect the results of the same spans, so those are worked out once. */
async function answerOf(command, file) {
  const key = `${command} ${createHash('sha256').update(readFileSync(file)).digest('hex')}`;
  if (!answers.has(key)) answers.set(key, (await burnline([command, '--json', file])).stdout);
  return answers.get(key);
}

export const replayedEvents = async (file) => jsonLines(await answerOf('replay', file));

export const reportedTotals = async (file) => JSON.parse(await answerOf('report', file)).totals;

/** Sends a batch again until it is acknowledged, as an exporter with a queue does. */
export async function deliver(service, spans) {
  for (const batch of inBatches(spans)) {
    const body = otlpProtobuf(batch);
    await eventually(async () => {
      const response = await service.send(body, 'application/x-protobuf');
      await response.arrayBuffer();
      expect(response.status).toBe(200);
    });
  }
}

/** Waits until the service has these totals, and checks that it stays at them. Repeats are expected. */
export async function expectTotals(service, { ...totals }) {
  delete totals.duplicates;
  const check = async () => expect((await service.get('/v1/report')).totals).toMatchObject(totals);
  await eventually(check);
  await sleep(300);
  await check();
}

/** What must be the same however the spans came. */
export const outline = (events) => events.map(({ id, type }) => `${id} ${type}`);

import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { parseConfig } from '../../src/config/load.ts';
import { anomalyEvent } from '../../src/core/records/events.ts';
import { replay } from '../../src/hosts/replay/index.ts';
import { BIN, burnline, eventually, launch, scratch, writeConfig } from '../support/process.ts';
import { inBatches, modelCall, otlpLines, otlpProtobuf, retryStorm, task } from '../support/spans.ts';

const CAP = {
  detectors: { 'threshold/cap': { metric: 'task_cost', above: 1, severity: 'critical', action: 'kill' } },
  service: { api: { endpoint: '127.0.0.1:0' } },
};
/** Ten calls of $0.25 each: the fifth passes the cap. */
const RUNAWAY = otlpLines(
  task({
    taskId: 'job-7',
    steps: Array(10).fill(modelCall({ input: 100_000, output: 0, duration: 10_000 })),
  }),
);

test('gives the same events whatever the order, form and repetition of the files', async () => {
  const spans = retryStorm({ before: 120, storm: 10, after: 30 });
  const events = replay(spans, parseConfig({})).flatMap((output) =>
    output.kind === 'anomaly' ? [output.event] : [],
  );
  expect([events[0].type, events.at(-1).type]).toEqual([
    'burnline.anomaly.opened',
    'burnline.anomaly.resolved',
  ]);

  const folder = scratch();
  inBatches(spans.toReversed(), 2000).forEach((part, index) =>
    writeFileSync(join(folder, `part-${index}`), index % 2 ? otlpProtobuf(part) : gzipSync(otlpLines(part))),
  );
  const { stdout, stderr, code } = await burnline(['replay', folder, '-', '--json'], {
    input: otlpLines(spans.slice(500, 900)),
  });
  expect(code).toBe(0);
  expect(
    stdout
      .trim()
      .split('\n')
      .map((line) => anomalyEvent.parse(JSON.parse(line))),
  ).toEqual(events);
  expect(stderr).toMatch(/^Replayed 960 tasks .*\n1 anomaly: /);
});

test('says what shadow mode would have stopped and saved', async () => {
  const { stdout } = await burnline(['replay', '-', '-c', writeConfig(CAP)], { input: RUNAWAY });
  expect(stdout).toMatch(/opened +critical/);
  expect(stdout).toContain('Shadow mode would have stopped 1 task and saved $1.25.');
  expect(stdout).toMatch(/kill +job-7 +invoice-agent +threshold\/cap +\$1.25/);
});

test('starts no exporter and leaves nothing behind', async () => {
  const cwd = scratch();
  const config = writeConfig({ ...CAP, exporters: { file: { path: 'events.jsonl' } } });
  const { stdout, code } = await burnline(['replay', '-', '--json', '-c', config], { input: RUNAWAY, cwd });
  expect([code, stdout.includes('opened'), readdirSync(cwd)]).toEqual([0, true, []]);
});

test('serves the result read-only until it is stopped, and then removes it', async () => {
  const env = { TMPDIR: scratch() };
  const args = [BIN, 'replay', '-', '--serve', '--json', '-c', writeConfig(CAP)];
  const serving = launch(process.execPath, args, { input: RUNAWAY, env });
  const url = await eventually(() => /The replay is at (\S+)/.exec(serving.stderr)[1]);
  const get = async (path) => (await fetch(url + path)).json();
  expect((await get('/v1/report')).totals).toMatchObject({ tasks: 1, cost_usd: 2.5 });
  const [{ subject, data }] = (await get('/v1/anomalies')).anomalies;
  expect(data.url).toBe(`${url}/anomalies/${subject}`);
  const post = { method: 'POST', headers: { 'content-type': 'application/json' } };
  expect((await fetch(`${url}/v1/pause`, { ...post, body: '{"scope":{"agent":"a"}}' })).ok).toBe(false);
  expect([(await serving.stop('SIGINT')).code, readdirSync(env.TMPDIR)]).toEqual([0, []]);
});

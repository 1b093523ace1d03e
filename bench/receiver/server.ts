// One server for the benchmark. It tells its parent where it listens, and then its CPU time and spans when asked.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { gunzipSync } from 'node:zlib';
import { parseConfig } from '../../dist/config/load.js';
import { createSpanReader } from '../../dist/core/genai/index.js';
import { startReceivers } from '../../dist/receivers/index.js';
import { walk } from './load.ts';

let spans = 0;

async function startBare(): Promise<Record<string, string>> {
  const server = createServer((request, response) => {
    const chunks: Buffer[] = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => {
      const body = Buffer.concat(chunks);
      spans += walk(request.headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body);
      response.end();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { http: `http://127.0.0.1:${server.address().port}` };
}

async function startOurs(): Promise<Record<string, string>> {
  const anyPort = { endpoint: '127.0.0.1:0' };
  const config = parseConfig({ receivers: { otlp: { protocols: { http: anyPort, grpc: anyPort } } } });
  const intake = {
    wanted: createSpanReader(config.processors.genai).wanted,
    async accept(delivery) {
      spans += delivery.spans.length;
      return { rejected: 0, reasons: [] };
    },
  };
  const [receiver] = await startReceivers(config.receivers, { intake, log: console, tokens: [] });
  return receiver.addresses;
}

process.on('disconnect', () => process.exit());
process.on('message', () => {
  const { user, system } = process.cpuUsage();
  process.send({ spans, micros: user + system });
});
process.send(await (process.argv[2] === 'bare' ? startBare() : startOurs()));

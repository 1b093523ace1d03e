// The CPU time that the OTLP receiver takes to read and decode a span, beside a bare server that only walks over it.
// Usage, after a build: npm run bench:receiver [-- FORM...]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { gzipSync } from 'node:zlib';
import { otlpJson, otlpProtobuf } from '../../test/support/spans.ts';
import { call, post } from '../support/senders.ts';
import { requests } from './load.ts';

const ROUNDS = 7;
const PASSES = 5;

interface Server {
  addresses: { http: string; grpc: string };
  usage(): Promise<{ spans: number; micros: number }>;
}

const FORMS = {
  protobuf: { encode: otlpProtobuf, send: post, hasFloor: true },
  gzip: {
    encode: (spans) => gzipSync(otlpProtobuf(spans)),
    send: (addresses, body) => post(addresses, body, { headers: { 'content-encoding': 'gzip' } }),
    hasFloor: true,
  },
  grpc: { encode: otlpProtobuf, send: call, hasFloor: false },
  json: { encode: otlpJson, send: post, hasFloor: false },
};

async function start(kind: string): Promise<Server> {
  const child = fork(new URL('server.ts', import.meta.url), [kind]);
  const [addresses] = await once(child, 'message');
  return { addresses, usage: async () => (child.send(''), (await once(child, 'message'))[0]) };
}

async function microsPerSpan(
  server: Server,
  send: Function,
  bodies: unknown[],
  spans: number,
): Promise<number> {
  const before = await server.usage();
  for (let pass = 0; pass < PASSES; pass++) for (const body of bodies) await send(server.addresses, body);
  const after = await server.usage();
  if (after.spans - before.spans !== PASSES * spans) throw new Error('The server did not see every span.');
  return (after.micros - before.micros) / (PASSES * spans);
}

function describe(figures: number[]): string {
  const sorted = figures.toSorted((a, b) => a - b).map((figure) => figure.toFixed(2));
  return `${sorted[ROUNDS >> 1]} µs (${sorted[0]} to ${sorted.at(-1)})`;
}

const [ours, bare] = await Promise.all([start('ours'), start('bare')]);
for (const withPrompts of [false, true]) {
  const load = requests(withPrompts);
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(FORMS)) {
    const { encode, send, hasFloor } = FORMS[name];
    const bodies = load.map((spans) => encode(spans));
    const runs = (hasFloor ? [ours, bare] : [ours]).map((server) => ({ server, figures: [] }));
    // The first round only warms up.
    for (let round = 0; round <= ROUNDS; round++)
      for (const { server, figures } of runs)
        figures.push(await microsPerSpan(server, send, bodies, load.flat().length));
    const [own, floor] = runs.map(({ figures }) => describe(figures.slice(1)));
    console.log(
      `${name}, ${withPrompts ? '4 KB prompts' : 'lean'}: ${own} a span${floor ? `; bare server ${floor}` : ''}`,
    );
  }
}
process.exit();

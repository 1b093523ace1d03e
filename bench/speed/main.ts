// npm run bench [PART...] [--runs N] [--spans N]. The method is in docs/performance.md.
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { USUAL } from './load.ts';
import { beside } from './parts/beside.ts';
import { growth } from './parts/growth.ts';
import { idle, soak } from './parts/long-run.ts';
import { pace } from './parts/pace.ts';
import { ways } from './parts/ways.ts';

const PARTS = { beside, pace, ways, growth, idle, soak };

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    runs: { type: 'string', default: '3' },
    spans: { type: 'string', default: String(USUAL.spans) },
  },
});
const unknown = positionals.find((name) => !(name in PARTS));
if (unknown) throw new Error(`There is no part ${unknown}. Choose from ${Object.keys(PARTS).join(', ')}.`);

console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node.js ${process.version}`);
for (const name of positionals.length > 0 ? positionals : ['beside'])
  await PARTS[name]({ runs: Number(values.runs), spans: Number(values.spans) });

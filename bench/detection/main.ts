// The scoreboard: simulated fleets with known incidents, through replay, for the default and three other rule sets.

import { parseArgs } from 'node:util';
import { loadConfig, parseConfig } from '../../src/config/load.ts';
import { playDirect } from './direct.ts';
import { Scrape, STRATEGIES } from './grafana.ts';
import { play } from './play.ts';
import { byKind, mistakes, overview } from './print.ts';
import { alarmsOf, type Card, joinCards, mark } from './score.ts';
import { loadShapes } from './shapes.ts';
import { createWorld, ORIGIN } from './world.ts';

const USAGE =
  'Usage: npm run bench:detection -- [--seeds 101,102] [--days 14] [--data FOLDER] [--rough] [--direct] [--only-default] [--mistakes]';

const { values } = parseArgs({
  options: {
    // Seeds below 100 are for tuning.
    seeds: { type: 'string', default: '101' },
    days: { type: 'string', default: '14' },
    data: { type: 'string', default: '../shared/data' },
    'only-default': { type: 'boolean', default: false },
    direct: { type: 'boolean', default: false },
    rough: { type: 'boolean', default: false },
    mistakes: { type: 'boolean', default: false },
  },
});
const seeds = values.seeds.split(',').map(Number);
const days = Number(values.days);
if (![...seeds, days].every(Number.isInteger) || days < 3) {
  console.error(`Seeds are whole numbers, and so are the days, which are at least 3.\n${USAGE}`);
  process.exit(2);
}

const shapes = loadShapes(values.data);
const configs = new Map([['default', parseConfig({})]]);
if (!values['only-default']) configs.set('pipelines/minimal.yaml', loadConfig(['pipelines/minimal.yaml']));

const cards = new Map<string, Card[]>();
for (const seed of seeds) {
  const world = createWorld(seed, shapes, days, values.rough);
  const scrape = new Scrape(ORIGIN, days * 24 * 60);
  const events = (values.direct ? playDirect : play)(world, [...configs.values()], (task) =>
    scrape.add(task),
  );
  const alarms = new Map([...configs.keys()].map((name, index) => [name, alarmsOf(events[index] ?? [])]));
  if (!values['only-default'])
    for (const [name, strategy] of Object.entries(STRATEGIES))
      alarms.set(`Grafana ${name}`, scrape.alarms(strategy));
  for (const [name, raised] of alarms) cards.set(name, [...(cards.get(name) ?? []), mark(world, raised)]);
  console.error(`Seed ${seed}: ${world.incidents.length} incidents.`);
  if (values.mistakes)
    for (const line of mistakes(mark(world, alarms.get('default') ?? []))) console.error(`  ${line}`);
}

const totals = new Map([...cards].map(([name, ofSeeds]) => [name, joinCards(ofSeeds)]));
const own = totals.get('default')!;
console.log(
  `Seeds ${seeds.join(', ')}, ${days} days each, ${values.direct ? 'direct' : 'through replay'}, with ${shapes.source}.`,
);
console.log(`${own.outcomes.length} incidents in ${own.agentWeeks} agent-weeks.\n`);
console.log(`${overview(totals)}\n\nThe default, by kind of incident:\n\n${byKind(own)}`);

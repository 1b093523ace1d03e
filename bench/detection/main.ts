// The scoreboard: simulated fleets with known incidents. See docs/scoreboard.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { Command, InvalidArgumentError } from 'commander';
import { loadCheckout, THIS_CHECKOUT } from './checkout.ts';
import { breakdown, mistakes, overview, paired } from './print.ts';
import { run } from './run.ts';
import type { Card } from './score.ts';
import { loadShapes } from './shapes.ts';
import { createWorld } from './world.ts';

interface Results {
  about: string;
  /** For each set of rules, a card for each seed. */
  cards: Record<string, Card[]>;
}

const list = (text: string): string[] => text.split(',');
const atLeast = (least: number) => (text: string) => {
  if (!/^\d+$/.test(text) || Number(text) < least)
    throw new InvalidArgumentError(`Expected a whole number, ${least} or more.`);
  return Number(text);
};
function seedsIn(text: string): number[] {
  return list(text).flatMap((range) => {
    const [first = 0, last = first] = range.split('-').map(atLeast(0));
    if (last < first) throw new InvalidArgumentError('A range names its lower seed first.');
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}

const program = new Command('npm run bench -- detection')
  .option('--seeds <list>', 'such as 701,703 or 701-710; those up to 620 are for tuning', seedsIn, [701])
  .option('--days <n>', 'the length of each run', atLeast(3), 14)
  .option('--wide', 'the wide fleet, with its harder incidents')
  .option('--rough', 'agents with habits that make a baseline harder to learn')
  .option('--agents <list>', 'only the agents whose names begin so', list)
  .option('--per-kind <n>', 'incidents of each kind in a fleet', atLeast(0))
  .option('--data <folder>', 'public logs to resample', '../shared/data')
  .option('--rules <list>', 'each is default, grafana or a config file', list, ['default'])
  .option('--spans', 'send spans through the whole core')
  .option('--checkout <folder>', 'score the code of another checkout')
  .option('--save <file>', 'write the results as JSON, after each seed')
  .option('--load <file>', 'print saved results and run nothing')
  .option('--against <file>', 'pair the first set of rules with the first in saved results')
  .option('--mistakes', 'list each miss, wrong event, repeat and false alarm');
const options = program.parse().opts<{
  seeds: number[];
  days: number;
  wide?: boolean;
  rough?: boolean;
  agents?: string[];
  perKind?: number;
  data: string;
  rules: string[];
  spans?: boolean;
  checkout?: string;
  save?: string;
  load?: string;
  against?: string;
  mistakes?: boolean;
}>();

const read = (file: string): Results => JSON.parse(readFileSync(file, 'utf8')) as Results;

async function simulate(): Promise<Results> {
  const shapes = loadShapes(options.data);
  const checkout = options.checkout ? await loadCheckout(options.checkout) : THIS_CHECKOUT;
  const fleet = `${options.wide ? 'wide' : 'basic'}${options.rough ? ', rough' : ''}`;
  const results: Results = {
    about: `The ${fleet} fleet, ${options.days} days, as ${options.spans ? 'spans' : 'tasks'}, with ${shapes.source}.`,
    cards: {},
  };
  for (const seed of options.seeds) {
    const before = process.cpuUsage();
    const world = createWorld({ ...options, seed }, shapes);
    for (const [name, card] of run(world, { ...options, checkout })) (results.cards[name] ??= []).push(card);
    const { user, system } = process.cpuUsage(before);
    console.error(
      `Seed ${seed}: ${world.incidents.length} incidents, ${((user + system) / 1e6).toFixed(1)} s of CPU.`,
    );
    if (options.save) writeFileSync(options.save, JSON.stringify(results));
  }
  return results;
}

const earlier = options.against === undefined ? undefined : Object.values(read(options.against).cards)[0];
const { about, cards } = options.load ? read(options.load) : await simulate();
const [first = [], ...others] = Object.values(cards);
const incidents = first.flatMap(({ outcomes }) => outcomes).length;
const weeks = first.reduce((sum, { agentWeeks }) => sum + agentWeeks, 0);
if (options.mistakes) console.log(`${first.flatMap(mistakes).join('\n')}\n`);
console.log(about);
console.log(
  `Seeds ${first.map(({ seed }) => seed).join(', ')}: ${incidents} incidents in ${weeks.toFixed(1)} agent-weeks.\n`,
);
console.log(`${overview(cards)}\n`);
if (others.length > 0) console.log(`For ${Object.keys(cards)[0]}:\n`);
console.log(`${breakdown(first, 'kind')}\n\n${breakdown(first, 'agent')}`);
if (earlier) console.log(`\n${paired(earlier, first)}`);

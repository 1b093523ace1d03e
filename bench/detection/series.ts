// What many active series cost: the memory of their state, and the CPU that judging one minute of them takes.
import { parseArgs } from 'node:util';
import { parseConfig } from '../../src/config/load.ts';
import type { Stamped } from '../../src/core/engine/stage.ts';
import { Prices } from '../../src/core/pricing/index.ts';
import type { Fact } from '../../src/core/records/facts.ts';
import { MINUTE, SECOND } from '../../src/core/records/time.ts';
import { createDice } from './dice.ts';
import { createJudge, factsOf } from './direct.ts';
import type { Step, Task } from './tasks.ts';
import { ORIGIN } from './world.ts';

const { values } = parseArgs({
  options: {
    agents: { type: 'string', default: '1000' },
    customers: { type: 'string', default: '100' },
    // Each customer of each agent ends one task in this many minutes, until the minutes that are measured.
    every: { type: 'string', default: '20' },
    hours: { type: 'string', default: '2' },
  },
});
const [agents, customers, every, hours] = [values.agents, values.customers, values.every, values.hours].map(
  Number,
) as [number, number, number, number];
const MEASURED_MINUTES = 5;
/** The service hands the core its input at least this often. */
const STEP = SECOND;

const config = parseConfig({});
const prices = new Prices(config.processors.genai.prices);
const judge = createJudge(config);
const dice = createDice('series');
const states = new Map<string, string>();
let serial = 0;

function factsAt(series: number, end: number): Stamped<Fact>[] {
  const [agent, customer] = [series % agents, Math.floor(series / agents)];
  const call = (): Step => {
    const input = Math.round((2000 + 50 * (customer % 100)) * dice.noise(0.3));
    return {
      role: 'model',
      model: 'gpt-4.1',
      input,
      cached: input >> 1,
      output: Math.round(300 * dice.noise(0.4)),
      start: end,
      end,
    };
  };
  const steps: Step[] = [
    ...Array.from({ length: dice.whole(2, 6) }, call),
    { role: 'tool', name: 'search', error: dice.chance(0.02), start: end, end },
  ];
  const task = {
    agent: { name: `agent-${agent}`, service: `service-${agent}` },
    customer: `customer-${customer}`,
    version: '1',
    start: end - 10 * SECOND,
    end,
    failed: dice.chance(0.05),
    steps,
  };
  return factsOf(task as Task, (++serial).toString(16).padStart(32, '0'), prices, 0);
}

/** One task for each series, spread over `length`. Gives the CPU-seconds that judging them took. */
function round(from: number, length: number): number {
  const [count, steps] = [agents * customers, length / STEP];
  let cpu = 0;
  for (let step = 0, series = 0; step < steps; step++) {
    const facts: Stamped<Fact>[] = [];
    for (; series < (count * (step + 1)) / steps; series++)
      facts.push(...factsAt(series, from + step * STEP));
    const before = process.cpuUsage();
    const outputs = judge(facts, from + (step + 1) * STEP - 1);
    const { user, system } = process.cpuUsage(before);
    cpu += (user + system) / 1e6;
    for (const output of outputs)
      if (output.kind === 'series') states.set(`${output.detector} ${output.scope.agent}`, output.state);
  }
  return cpu;
}

globalThis.gc?.();
const emptyHeap = process.memoryUsage().heapUsed;
let now = ORIGIN;
for (; now < ORIGIN + hours * 60 * MINUTE; now += every * MINUTE) round(now, every * MINUTE);
const minutes = Array.from({ length: MEASURED_MINUTES }, (_, minute) => round(now + minute * MINUTE, MINUTE));
globalThis.gc?.();

const mib = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;
const judged = [...states.values()].filter((state) => state !== 'insufficient_data').length;
console.log(
  `${agents} agents × ${customers} customers, each with a task a minute. ${judged} of ${states.size} published series are past learning.`,
);
console.log(`CPU-seconds for each minute: ${minutes.map((cpu) => cpu.toFixed(2)).join(', ')}`);
console.log(
  `State ${mib(process.memoryUsage().heapUsed - emptyHeap)}, peak resident ${mib(process.resourceUsage().maxRSS * 1024)}`,
);

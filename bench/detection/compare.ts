// How often the interval of `burnline compare` holds a known change, on the tasks of the simulated fleets.
import { parseArgs } from 'node:util';
import { parseConfig } from '../../src/config/load.ts';
import { Prices } from '../../src/core/pricing/index.ts';
import { DAY, floorTo } from '../../src/core/records/time.ts';
import { type ComparedTask, compareTasks } from '../../src/core/rollup/comparison.ts';
import { sumsOf } from '../../src/core/rollup/sums.ts';
import { createDice, type Dice } from './dice.ts';
import { factsOf } from './direct.ts';
import { loadShapes } from './shapes.ts';
import { createWorld, ORIGIN, type World } from './world.ts';

const { values } = parseArgs({
  options: {
    seeds: { type: 'string', default: '151,152,153,154,155,156' },
    data: { type: 'string', default: '../shared/data' },
  },
});
const CHANGE = 0.12;
const DAYS = 7;

/** Each design cuts an agent's tasks into trials, and makes one side of each dearer. */
type Design = (tasks: ComparedTask[], dice: Dice) => ComparedTask[][];

function consecutive(size: number, isAfter: (index: number, dice: Dice) => boolean): Design {
  const stride = Math.max(size, 400);
  return (tasks, dice) =>
    Array.from({ length: Math.floor(tasks.length / stride) }, (_, trial) =>
      tasks
        .slice(trial * stride, trial * stride + size)
        .map((task, at) => (isAfter(at, dice) ? dearer(task) : task)),
    );
}

const DESIGNS: Record<string, Design> = {
  'side by side, 50 and 50 tasks': consecutive(100, (_, dice) => dice.chance(0.5)),
  'side by side, 600 and 600': consecutive(1200, (_, dice) => dice.chance(0.5)),
  'a canary, 1,020 and 180': consecutive(1200, (_, dice) => dice.chance(0.15)),
  'one after the other, 50 and 50': consecutive(100, (index) => index >= 50),
  'one after the other, 600 and 600': consecutive(1200, (index) => index >= 600),
  'one day and the next'(tasks) {
    const ofDay = (day: number): ComparedTask[] =>
      tasks.filter(({ end }) => floorTo(end, DAY) === ORIGIN + day * DAY);
    return Array.from({ length: DAYS - 1 }, (_, day) => [...ofDay(day), ...ofDay(day + 1).map(dearer)]);
  },
};

const prices = new Prices(parseConfig({}).processors.genai.prices);

function tasksByAgent(world: World): ComparedTask[][] {
  const tasks = new Map(world.fleet.map((agent) => [agent, [] as ComparedTask[]]));
  for (let minute = 0; minute < world.days * 24 * 60; minute++)
    for (const task of world.tasksOf(minute)) {
      const { record } = factsOf(task, '', prices, 0).at(-1)!;
      if (record.kind !== 'task') continue;
      const { end, dimensions } = record;
      tasks.get(task.agent)!.push({ side: 0, end, weight: 1, dimensions, sums: sumsOf(record), slices: [] });
    }
  return [...tasks.values()];
}

function dearer({ sums, ...task }: ComparedTask): ComparedTask {
  const [freshCost, cacheReadCost, outputCost] = [sums.freshCost, sums.cacheReadCost, sums.outputCost].map(
    (cost) => cost * (1 + CHANGE),
  ) as [number, number, number];
  return { ...task, side: 1, sums: { ...sums, freshCost, cacheReadCost, outputCost } };
}

const shapes = loadShapes(values.data);
const results = new Map(
  Object.keys(DESIGNS).map((name) => [name, [] as { holds: boolean; width: number }[]]),
);
for (const seed of values.seeds.split(',').map(Number)) {
  const dice = createDice('compare', seed);
  const agents = [false, true].flatMap((wide) =>
    tasksByAgent(createWorld({ seed, days: DAYS, wide, perKind: 0 }, shapes)),
  );
  for (const [name, design] of Object.entries(DESIGNS))
    for (const tasks of agents)
      for (const trial of design(tasks, dice)) {
        const { change } = compareTasks(() => trial, ['customer']);
        if (!change) continue;
        results
          .get(name)!
          .push({ holds: change.low <= CHANGE && CHANGE <= change.high, width: change.high - change.low });
      }
}
for (const [name, trials] of results) {
  const held = trials.filter(({ holds }) => holds).length / trials.length;
  const width = trials.map((trial) => trial.width).sort((a, b) => a - b)[trials.length >> 1]!;
  console.log(
    `${name}: held in ${(100 * held).toFixed(1)}% of ${trials.length} trials, median width ${(100 * width).toFixed(0)} points`,
  );
}

// Plays the script: each task as a list of steps with times.
import { DAY, HOUR, MINUTE, SECOND } from '../../src/core/records/time.ts';
import { createDice, type Dice } from './dice.ts';
import type { Agent } from './fleet.ts';
import type { Conditions, Happening } from './script.ts';

export type Step = { start: number; end: number } & (
  | { role: 'model'; model: string; input: number; cached: number; output: number }
  | { role: 'tool'; name: string; error: boolean }
  | { role: 'agent'; name: string; steps: Step[] }
);

export interface Task {
  agent: Agent;
  customer: string;
  version: string;
  start: number;
  end: number;
  failed: boolean;
  steps: Step[];
}

/** The part of a task's size that shows in its calls and prompts. The rest is the context that its calls add. */
const SHOWN = 0.9;
const MAX_CONTEXT = 180_000;
const SMALL_MODEL = 'gpt-5-nano';

/** What a customer's next task inherits. */
interface Habit {
  size: number;
  drift: number;
}

function playTask(
  agent: Agent,
  now: Conditions,
  habits: Map<string, Habit>,
  start: number,
  dice: Dice,
  single?: Happening,
): Task {
  const customer = dice.weighted(now.customers);
  const habit = habits.get(customer.name) ?? { size: 1, drift: 1 };
  habits.set(customer.name, habit);
  if (!dice.chance(agent.streaks)) habit.size = agent.drawSize(dice);
  const size = single?.single && 'size' in single.single ? single.single.size : habit.size;
  const longer = customer.size * now.size * (now.tail && dice.chance(now.tail.share) ? now.tail.size : 1);
  const prompt =
    agent.inputTokens *
    customer.prompt *
    now.prompt *
    habit.drift *
    size ** (SHOWN - agent.sizeInCalls) *
    dice.noise(0.15);
  const cacheShare = dice.chance(agent.coldShare)
    ? 0
    : Math.min(0.97, agent.cacheShare * dice.noise(0.08)) * now.cache;
  let time = start;
  const after = (seconds: number): number => (time += Math.round(seconds * SECOND * dice.noise(0.4)));

  const call = (turn: number, scale = 1): Step => {
    const input = Math.round(
      Math.min(
        MAX_CONTEXT,
        scale * prompt * (1 + agent.contextGrowth * Math.min(turn, 30)) * dice.noise(0.1),
      ),
    );
    const output = Math.ceil(agent.outputTokens * now.output * dice.noise(0.6));
    const cached = Math.round(input * cacheShare * (turn === 0 ? 0.5 : 1));
    const model = dice.chance(agent.smallModelShare) ? SMALL_MODEL : now.model;
    return { role: 'model', model, input, cached, output, start: time, end: after(agent.secondsPerCall) };
  };
  const tool = (name: string, error: boolean): Step => ({
    role: 'tool',
    name,
    error,
    start: time,
    end: after(0.8),
  });
  const subagent = (name: string): Step => {
    const began = time;
    const steps = Array.from({ length: dice.whole(1, 4) }, (_, turn) => call(turn, 0.8));
    return { role: 'agent', name, steps, start: began, end: (time += 20) };
  };

  const steps = [call(0)];
  const finish = (failed: boolean): Task => ({
    agent,
    customer: customer.name,
    version: now.version,
    start,
    end: time + 20,
    failed,
    steps,
  });
  if (now.outage && dice.chance(now.outage)) return finish(true);
  if (single?.single && 'loopOn' in single.single) {
    const error = dice.chance(0.5);
    while (time < single.end) steps.push(tool(single.single.loopOn, error), call(steps.length / 2));
    return finish(true);
  }
  const calls = dice.round(agent.calls * longer * size ** agent.sizeInCalls);
  for (let turn = 1; turn < calls; turn++) {
    const { name } = dice.weighted(agent.tools);
    const { errorRate, retries } =
      now.storm?.tool === name ? now.storm : { errorRate: agent.toolErrorRate, retries: 2 };
    for (let attempt = 0, error = true; error && attempt <= retries; attempt++) {
      error = dice.chance(errorRate);
      steps.push(tool(name, error), call(steps.length / 2));
    }
  }
  if (dice.chance(agent.subagentChance)) steps.push(subagent('helper'));
  for (let left = dice.count(now.fanOut ?? 0, 0); left > 0; left--) steps.push(subagent('worker'));
  // Long tasks fail more often.
  return finish(dice.chance(agent.failureRate * Math.min(3, size ** 0.3)));
}

/** Gives the tasks of one agent that start in each minute, from `origin` on. */
export function createPlayer(
  agent: Agent,
  script: readonly Happening[],
  origin: number,
  seed: number,
): (minute: number) => Task[] {
  const dice = createDice('tasks', seed, agent.name);
  const own = script.filter((happening) => happening.agent === agent);
  // Size, prompt and output each wander, and forget where they were in about three hours.
  const memory = Math.exp(-MINUTE / (3 * HOUR));
  const wander = (drift: number, sigma: number): number =>
    drift ** memory * dice.noise(sigma * Math.sqrt(1 - memory ** 2));
  const habits = new Map<string, Habit>();
  let drifts = [1, 1, 1];
  return (minute) => {
    const from = origin + minute * MINUTE;
    drifts = drifts.map((drift) => wander(drift, agent.wander));
    if (agent.customerWander > 0)
      for (const habit of habits.values()) habit.drift = wander(habit.drift, agent.customerWander);
    const conditionsAt = (time: number): Conditions => {
      const [size = 1, prompt = 1, output = 1] = drifts;
      const swing = 1 + agent.dailySwing * Math.sin((2 * Math.PI * time) / DAY);
      const now = {
        traffic: 1,
        customers: agent.customers,
        version: '1.0.0',
        model: agent.model.name,
        size: size * swing,
        prompt,
        output,
        cache: 1,
      };
      for (const { start, end, apply } of own) if (start <= time && time < end) apply?.(now, time);
      return now;
    };
    const rate = agent.tasksPerMinute * agent.arrivals[Math.floor(minute / 10)]! * conditionsAt(from).traffic;
    const starts = Array.from(
      { length: dice.count(rate, agent.burst) },
      () => from + Math.floor(dice.random() * MINUTE),
    );
    const singles = own.filter(({ single, start }) => single && start >= from && start < from + MINUTE);
    return [
      ...starts.map((start) => playTask(agent, conditionsAt(start), habits, start, dice)),
      ...singles.map((single) =>
        playTask(agent, conditionsAt(single.start), habits, single.start, dice, single),
      ),
    ];
  };
}

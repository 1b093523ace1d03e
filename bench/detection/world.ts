import { createDice } from './dice.ts';
import { type Agent, createFleet, roughen } from './fleet.ts';
import { type Happening, type Incident, writeScript } from './script.ts';
import type { Shapes } from './shapes.ts';
import { createPlayer, type Task } from './tasks.ts';

/** A Monday. */
export const ORIGIN = Date.parse('2026-03-02T00:00:00Z');

export interface World {
  fleet: Agent[];
  incidents: Incident[];
  harmless: Happening[];
  days: number;
  /** The tasks that start in a minute. Ask for each minute once, in order. */
  tasksOf(minute: number): Task[];
}

export function createWorld(seed: number, shapes: Shapes, days: number, isRough = false): World {
  const dice = createDice('fleet', seed);
  const fleet = createFleet(dice, shapes, days).map((agent) => (isRough ? roughen(agent, dice) : agent));
  const { incidents, harmless } = writeScript(fleet, createDice('script', seed), ORIGIN, days);
  const players = fleet.map((agent) => createPlayer(agent, [...harmless, ...incidents], ORIGIN, seed));
  return { fleet, incidents, harmless, days, tasksOf: (minute) => players.flatMap((play) => play(minute)) };
}

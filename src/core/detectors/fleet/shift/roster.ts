// Which of an agent's customers have a level of their own. The rest share one, as `(other)`.
import { OTHER } from '../../../records/dimensions.ts';
import { DAY } from '../../../records/time.ts';
import { type Figures, zeros } from './gauges.ts';

/** Running means of a customer's latest residuals, from which the wander is learned. */
export interface Trail {
  seenAt: number;
  count: Figures;
  near: Figures;
  far: Figures;
}

export interface Roster {
  trails: Map<string, Trail>;
  /** Tasks of the customers that found no place, since the round began. */
  waiting: Map<string, number>;
  roundTasks: number;
}

const MANY_CUSTOMERS = 30;
const ROUND_TASKS = 200;
/** A customer with this many tasks in a round takes the place of the one that has been away longest. */
const TASKS_TO_ENTER = 6;
const FORGET_AFTER = 35 * DAY;

export function emptyRoster(): Roster {
  return { trails: new Map(), waiting: new Map(), roundTasks: 0 };
}

/** Judging costs more with each customer, so an agent with many is judged less often. */
export function isWide({ trails }: Roster): boolean {
  return trails.size > MANY_CUSTOMERS;
}

function emptyTrail(seenAt: number): Trail {
  return { seenAt, count: zeros(), near: zeros(), far: zeros() };
}

function hasPlace({ trails, waiting }: Roster, customer: string, limit: number): boolean {
  if (trails.has(customer) || trails.size - Number(trails.has(OTHER)) < limit) return true;
  const tasks = (waiting.get(customer) ?? 0) + 1;
  waiting.set(customer, tasks);
  if (tasks < TASKS_TO_ENTER) return false;
  const [absent] = [...trails].filter(([name]) => name !== OTHER).sort(([, a], [, b]) => a.seenAt - b.seenAt);
  if (absent) trails.delete(absent[0]);
  waiting.delete(customer);
  return true;
}

/** The name under which a customer's task counts, and that name's trail. */
export function enrol(
  roster: Roster,
  customer: string,
  time: number,
  limit: number,
): [name: string, trail: Trail] {
  if (++roster.roundTasks > ROUND_TASKS) {
    roster.roundTasks = 0;
    roster.waiting.clear();
    for (const [name, { seenAt }] of roster.trails)
      if (time - seenAt > FORGET_AFTER) roster.trails.delete(name);
  }
  const name = hasPlace(roster, customer, limit) ? customer : OTHER;
  let trail = roster.trails.get(name);
  if (!trail) roster.trails.set(name, (trail = emptyTrail(time)));
  trail.seenAt = Math.max(trail.seenAt, time);
  return [name, trail];
}

// Tasks larger than any before. One is a runaway; several at once are an incident of their agent, and are not learned.
import { MINUTE } from '../../../records/time.ts';
import type { Glimpse } from './measures.ts';

interface Large {
  at: number;
  /** Set once it has ended, unless it has been part of a crowd. */
  lesson: Glimpse | undefined;
}

export interface Crowd {
  /** The one seen longest ago comes first. */
  tasks: Map<string, Large>;
  /** When the present crowd formed. */
  since: number | undefined;
}

const MEMORY = 20 * MINUTE;
const CROWD_SIZE = 3;

export function noteLarge(crowd: Crowd, key: string, lesson: Glimpse | undefined, now: number): void {
  crowd.tasks.delete(key);
  crowd.tasks.set(key, { at: now, lesson });
  if (crowd.tasks.size < CROWD_SIZE) return;
  crowd.since ??= now;
  for (const [other, large] of crowd.tasks) {
    large.lesson = undefined;
    if (crowd.tasks.size > CROWD_SIZE) crowd.tasks.delete(other);
  }
}

/** Forgets the tasks that are no longer recent, and gives those that turned out to be alone. */
export function disperse(crowd: Crowd, now: number): Glimpse[] {
  const lessons: Glimpse[] = [];
  for (const [key, { at, lesson }] of crowd.tasks) {
    if (now - at < MEMORY) break;
    crowd.tasks.delete(key);
    if (lesson) lessons.push(lesson);
  }
  if (crowd.tasks.size < CROWD_SIZE - 1) crowd.since = undefined;
  return lessons;
}

// A busy agent that ends no task for far longer than it ever has at this hour, while other input still arrives.
import type { Scope } from '../../records/dimensions.ts';
import type { Firing } from '../../records/signals.ts';
import { floorTo, HOUR, MINUTE, SECOND } from '../../records/time.ts';
import { formatCount, formatDuration } from '../../rollup/wording.ts';
import { type LocalClock, slotOf, twinOf } from './calendar.ts';
import { type Member, nameOf } from './member.ts';
import type { LimitSettings } from './settings.ts';

/** What an hour of the day has been like. */
type Habit = [tasksPerHour: number, longestPause: number, silences: number];

export interface Pace {
  /** The time of the latest task, and the pulse's clock then. */
  heardAt: number;
  listened: number;
  /** The running mean of the time between tasks. */
  meanPause: number;
  /** The hour being counted, in local time, and what it has had so far. */
  hour: number;
  tasks: number;
  longestPause: number;
  habits: Map<number, Habit>;
  /** The most tasks that a harmless pause has lacked, at any hour. Traffic that comes in waves has deep lulls. */
  deepestLull: number;
  /** The present silence has been reported. */
  isReported: boolean;
  /** When the signal was sent, while it stands. */
  firedAt: number | undefined;
}

const MIN_SILENCE = 10 * MINUTE;
/** An agent whose silence would take longer to be sure of is not busy. */
const MAX_SILENCE = 2 * HOUR;
/** By chance, none of this many expected tasks comes once in 500 million times. */
const MISSED_TASKS = 20;
const MEAN_OF = 30;
/** A lull counts as no deeper than the first, and fades by half in a week. */
const [MAX_LULL, KEPT_EACH_HOUR] = [25, 0.996];

export function emptyPace(): Pace {
  return {
    heardAt: 0,
    listened: 0,
    meanPause: 0,
    hour: 0,
    tasks: 0,
    longestPause: 0,
    habits: new Map(),
    deepestLull: 0,
    isReported: false,
    firedAt: undefined,
  };
}

function closeHour(pace: Pace): void {
  if (pace.tasks === 0) return;
  pace.deepestLull *= KEPT_EACH_HOUR;
  const slot = slotOf(pace.hour, 24);
  const [tasks, pause, silences] = pace.habits.get(slot) ?? [pace.tasks, 0, 0];
  pace.habits.set(slot, [
    (tasks + pace.tasks) / 2,
    Math.max(0.85 * pause, pace.longestPause),
    0.85 * silences,
  ]);
}

/** Counts a task that ended. */
export function hear(pace: Pace, now: number, listened: number, localOf: LocalClock): void {
  const pause = pace.heardAt === 0 ? 0 : Math.min(MAX_SILENCE, listened - pace.listened);
  const habit = pace.habits.get(slotOf(pace.hour, 24));
  // A silence that was reported is learned only when it comes again at the same hour.
  const isIncident = pace.isReported && habit !== undefined && ++habit[2] < 1.2;
  if (!isIncident) {
    if (pause > pace.deepestLull * pace.meanPause) {
      const missed = (pause / HOUR) * (expectationOf(pace, { factor: 1 })?.tasksPerHour ?? 0);
      pace.deepestLull = Math.max(pace.deepestLull, Math.min(MAX_LULL, missed));
    }
    pace.longestPause = Math.max(pace.longestPause, pause);
    pace.meanPause += (pause - pace.meanPause) / MEAN_OF;
  }
  const hour = floorTo(localOf(now), HOUR);
  if (hour !== pace.hour) {
    closeHour(pace);
    Object.assign(pace, { hour, tasks: 0, longestPause: 0 });
  }
  pace.tasks += 1;
  pace.heardAt = now;
  pace.listened = listened;
  pace.isReported = false;
}

export interface Expectation {
  tasksPerHour: number;
  /** How long a silence may last. */
  limit: number;
}

/** From the quietest of the hours around the latest task. There is none unless all have been busy on earlier days. */
export function expectationOf(
  pace: Pace,
  { factor }: Pick<LimitSettings, 'factor'>,
): Expectation | undefined {
  let tasksPerHour = HOUR / Math.max(1, pace.meanPause);
  let pause = pace.longestPause;
  const missed = Math.max(MISSED_TASKS, factor * pace.deepestLull);
  // The other kind of day stands in for one not seen yet, once that day has shown that the agent works on it.
  const isSameKind = (local: number): boolean => slotOf(local, 1) === slotOf(pace.hour - 2 * HOUR, 1);
  for (let local = pace.hour; local <= pace.hour + MAX_SILENCE + HOUR; local += HOUR) {
    const slot = slotOf(local, 24);
    const habit =
      pace.habits.get(slot) ?? (isSameKind(local) ? pace.habits.get(twinOf(slot, 24)) : undefined);
    if (!habit) return undefined;
    tasksPerHour = Math.min(tasksPerHour, habit[0]);
    pause = Math.max(pause, habit[1]);
    const limit = Math.max(MIN_SILENCE, factor * pause, (missed / tasksPerHour) * HOUR);
    if (local - pace.hour >= limit) return limit <= MAX_SILENCE ? { tasksPerHour, limit } : undefined;
  }
  return undefined;
}

/** When to look again, given how much silence has been heard. It is too late once the hours looked at have passed. */
export function nextLook(
  pace: Pace,
  { limit }: Expectation,
  silence: number,
  now: number,
): number | undefined {
  const due = now + Math.max(MINUTE, limit - silence);
  return due - pace.heardAt <= limit + HOUR ? due : undefined;
}

export function silenceSignal(
  member: Member<LimitSettings>,
  source: { series: string; scope: Scope },
  pace: Pace,
  { tasksPerHour }: Expectation,
  silence: number,
): Firing {
  const missed = (tasksPerHour * silence) / HOUR;
  return member.fire({
    ...source,
    about: 'agent',
    onset: floorTo(pace.heardAt, SECOND),
    oneOff: false,
    severity: tasksPerHour >= 300 ? 'critical' : 'warning',
    reading: {
      detector: member.id,
      metric: 'task_rate',
      direction: 'drop',
      observed: 0,
      expected: tasksPerHour / 60,
      score: Math.round(10 * Math.sqrt(2 * missed)) / 10,
      samples: 0,
      window_s: Math.round(silence / SECOND),
    },
    summary: `${nameOf(source.scope)} has ended no task for ${formatDuration(silence)}, while other input still arrives. About ${formatCount(missed)} would be usual at this hour.`,
    rank: 15,
    factors: [],
    causes: [],
    excessUsd: undefined,
    exemplars: [],
  });
}

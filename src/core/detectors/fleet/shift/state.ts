// What is stored of an agent beside its baseline.
import type { Scope } from '../../../records/dimensions.ts';
import type { Severity } from '../../../records/events.ts';
import type { SeriesState } from '../../../records/outputs.ts';
import type { Signal } from '../../../records/signals.ts';
import type { Member } from '../member.ts';
import type { FleetSettings, ShiftSettings } from '../settings.ts';
import type { LocalClock } from '../calendar.ts';
import type { Lead } from './account.ts';
import type { Baseline } from './baseline.ts';
import type { Bucket } from './bucket.ts';
import type { Handover } from './handover.ts';
import { emptyRoster, type Roster } from './roster.ts';
import type { Likeness, Routine } from './routines.ts';
import type { Sample } from './sample.ts';

/** A gauge that stands away from its baseline. */
export interface Standing extends Lead {
  shift: number;
  score: number;
  /** The highest so far. Absent until the signal has been sent. */
  severity: Severity | undefined;
}

/** A stretch in which at least one gauge stands away. The baseline learns nothing from it. */
export interface Episode {
  onset: number;
  openedAt: number;
  toldAt: number;
  lead: Standing;
  /** No customer has been named yet. */
  mayNarrow: boolean;
  standing: Map<number, Standing>;
  /** For gauges that are back, when: their earlier tasks are not held against them again. */
  returned: Map<number, number>;
  /** The excess of the buckets that have left the window. */
  pastExcessUsd: number;
  /** Absent after a fault or with a new version, which no routine has. */
  likeness: Likeness | undefined;
  /** Set while the episode passes for this routine. */
  routine: Routine | undefined;
  /** Set while it may be a batch: only tasks have grown, at an hour that is new or was dear before. It needs a rush. */
  batch: { rateBefore: number; isDearHour: boolean; isRush: boolean } | undefined;
}

export interface Recent {
  /** The end of the latest task. */
  clock: number;
  /** The first few tasks, until they seed a baseline. */
  seeds: Sample[];
  isReady: boolean;
  /** A change has been accepted, so the baseline is younger than the agent and needs no `min_history`. */
  isRelearning: boolean;
  handover: Handover | undefined;
  /** Oldest first. */
  buckets: Bucket[];
  roster: Roster;
  /** For gauges past their threshold that have not fired yet, since when. */
  pending: Map<number, number>;
  /** The latest version, model or sub-agent that the baseline did not know, and the bucket in which it first came. */
  debut: { key: string; at: number } | undefined;
  episode: Episode | undefined;
  routines: Routine[];
}

export function emptyRecent(): Recent {
  return {
    clock: 0,
    seeds: [],
    isReady: false,
    isRelearning: false,
    handover: undefined,
    buckets: [],
    roster: emptyRoster(),
    pending: new Map(),
    debut: undefined,
    episode: undefined,
    routines: [],
  };
}

export function hasDebutSince({ debut }: Recent, time: number): boolean {
  return debut !== undefined && debut.at >= time;
}

/** One agent, while it is being handled. */
export interface Watch {
  series: string;
  scope: Scope;
  now: number;
  recent: Recent;
  /** Replaced or marked as changed only when it learns, since it is stored on its own. */
  baseline: Baseline | undefined;
  hasLearned: boolean;
  fleet: FleetSettings;
  /** By gauge; absent where a member is off for this agent. */
  members: readonly (Member<ShiftSettings> | undefined)[];
  localOf: LocalClock;
  emit(signal: Signal): void;
  publish(state: SeriesState): void;
}

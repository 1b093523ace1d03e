// What is stored of one series beside its baseline, and what it is evaluated with.
import type { Scope } from '../../records/dimensions.ts';
import type { Severity } from '../../records/events.ts';
import type { SeriesState } from '../../records/outputs.ts';
import type { Signal } from '../../records/signals.ts';
import type { Model } from '../model/baseline.ts';
import type { Bucket } from '../model/bucket.ts';
import type { LocalClock } from '../model/calendar.ts';
import { type Customers, emptyCustomers } from '../model/customers.ts';
import type { Sample } from '../model/sample.ts';
import type { Direction, Group } from '../model/score.ts';
import { zeros } from '../model/stats.ts';
import { emptyTraffic, type Traffic } from '../model/traffic.ts';
import type { LearnedDetector, SetSettings, ShiftSettings } from '../rules/presets.ts';
import type { Routine } from './routines.ts';

/** A response that has moved away from its baseline. */
export interface Shift {
  index: number;
  direction: Direction;
  group: Group | undefined;
  from: number;
  size: number;
  score: number;
  /** Its latest tasks have looked healthy. */
  hasEased: boolean;
  /** The id under which it was last sent, when it first was, and its highest severity. */
  sent: { rule: string; at: number; severity: Severity } | undefined;
}

/** A period in which at least one shift is firing. The baseline learns nothing from it. */
export interface Incident {
  onset: number;
  openedAt: number;
  sentAt: number;
  /** By response. */
  shifts: Map<number, Shift>;
  /** The response that explains the incident, and the one that did until a second fault joined. */
  lead: number;
  earlierLead: number | undefined;
  /** When each recovered response recovered. Its earlier tasks are not scanned again. */
  returned: Map<number, number>;
  /** It has eased or ended, and come back. */
  isIntermittent: boolean;
  /** The excess of the buckets that have left the window. */
  pastExcessUsd: number;
  /** What would be stored of it as a routine. Absent after a fault or with a new version, which no routine has. */
  pattern: Pick<Routine, 'cost' | 'responses'> | undefined;
  /** Set while it matches this routine. */
  routine: Routine | undefined;
  /** The tasks an hour before it, and whether it looks like a scheduled batch. */
  usualRate: number;
  isBatch: boolean;
}

export interface Series {
  /** What its numbers mean. A reload that changes this starts it afresh. */
  shape: string;
  scope: Scope;
  /** The end of the latest task, and the stream time at which that was judged. */
  clock: number;
  activeAt: number;
  /** The first few tasks, until they seed a baseline. */
  seeds: Sample[];
  /** The baseline has covered `min_history`. */
  hasHistory: boolean;
  /** Oldest first. */
  buckets: Bucket[];
  customers: Customers;
  /** The latest versions, each with the bucket in which it came, and its latest task. */
  versions: Map<string, { from: number; to: number }>;
  /** The latest version, model or sub-agent that the baseline did not know, and the bucket in which it came. */
  changeMarker: { key: string; at: number } | undefined;
  /** For each response and direction, an upper bound on the squared score of its windows. */
  bounds: number[];
  /** For responses past their threshold that have not fired yet, since when. */
  pending: Map<number, number>;
  incident: Incident | undefined;
  /** When the last incident ended. */
  closedAt: number;
  routines: Routine[];
  traffic: Traffic;
  /** The metric of each detector whose state has been published, those states, and when. */
  published: { metrics: Map<string, string>; states: string; at: number };
}

export function emptySeries(scope: Scope, shape: string): Series {
  return {
    shape,
    scope,
    clock: 0,
    activeAt: 0,
    seeds: [],
    hasHistory: false,
    buckets: [],
    customers: emptyCustomers(),
    versions: new Map(),
    changeMarker: undefined,
    bounds: [...zeros(), ...zeros()],
    pending: new Map(),
    incident: undefined,
    closedAt: 0,
    routines: [],
    traffic: emptyTraffic(),
    published: { metrics: new Map(), states: '', at: 0 },
  };
}

export interface Evaluation {
  key: string;
  now: number;
  series: Series;
  /** Absent until the first tasks have seeded it. */
  model: Model | undefined;
  /** The baseline has changed. It is stored on its own, and only then. */
  hasTrained: boolean;
  settings: SetSettings;
  /** What `false_alarms_per_week` allows each of the agent's series. */
  threshold: number;
  /** By response; absent where none watches this series. */
  detectors: readonly (LearnedDetector<ShiftSettings> | undefined)[];
  localOf: LocalClock;
  emit(signal: Signal): void;
  publish(state: SeriesState): void;
}

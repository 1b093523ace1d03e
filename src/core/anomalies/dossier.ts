// All that is known of one subject (an agent, a task or a budget's key), and its transitions.
import { type Cleared, type Firing } from '../records/signals.ts';
import { HOUR } from '../records/time.ts';
import { announce, type Anomaly, finalStatement, firstStatement, restate, updateDueAt } from './anomaly.ts';
import { commonScope, contentOf, type Labels } from './content.ts';
import type { AnomalyEvent } from '../records/events.ts';
import type { Scope } from '../records/dimensions.ts';
import type { AnomaliesSettings } from './settings.ts';
import {
  byWeight,
  escalates,
  latestOf,
  type Notice,
  quietUntil,
  type Standing,
  withFiring,
} from './standing.ts';
import { digest, signalKey } from './subject.ts';

const MAX_SIGNALS = 32;
const MAX_NOTICES = 128;
/** A resolved anomaly is remembered for longer than a settled task can be revised, so that it is not told twice. */
const REMEMBERED_FOR = 2 * HOUR;

export interface Dossier {
  key: string;
  /** The set of subjects that it counts toward while it has signals. */
  family: string;
  /** For a task that is filed under its trace: the id that it turned out to have. */
  taskId: string | undefined;
  signals: Map<string, Standing>;
  notices: Map<string, Notice>;
  anomaly: Anomaly | undefined;
  /** Why the last signal left. */
  reason: Cleared['reason'];
  /** The next anomaly begins no earlier, so it has another id. */
  earliestOnset: number;
}

export interface Surroundings {
  now: number;
  settings: AnomaliesSettings;
  consoleUrl: string;
  labelsFor(scope: Scope): Labels;
  isSilenced(scope: Scope): boolean;
}

export function emptyDossier(key: string, family: string): Dossier {
  return {
    key,
    family,
    taskId: undefined,
    signals: new Map(),
    notices: new Map(),
    anomaly: undefined,
    reason: 'recovered',
    earliestOnset: -Infinity,
  };
}

export function addFiring(dossier: Dossier, firing: Firing, { now, settings }: Surroundings): void {
  const { signals, notices } = dossier;
  const key = signalKey(firing);
  const earlier = signals.get(key);
  const isHeard = dossier.anomaly && earlier && earlier.quietUntil <= now;
  const quiet = isHeard ? 0 : quietUntil(firing, notices.get(key));
  if (firing.oneOff && quiet > now) return;
  signals.set(key, {
    ...withFiring(earlier, firing, now + settings.resolve_after),
    cleared: false,
    leavesAt: firing.oneOff ? now + settings.expire_after : Infinity,
    reason: 'expired',
    quietUntil: quiet,
  });
  if (signals.size <= MAX_SIGNALS) return;
  const weakest = [...signals.values()]
    .sort((a, b) => Number(a.cleared) - Number(b.cleared) || byWeight(a, b))
    .pop();
  if (weakest) signals.delete(signalKey(weakest.firing));
}

export function clearSignal(
  dossier: Dossier,
  key: string,
  reason: Cleared['reason'],
  leavesAt: number,
): void {
  const [standing, notice] = [dossier.signals.get(key), dossier.notices.get(key)];
  if (notice && standing?.firing.about !== 'task') notice.onset = undefined;
  if (standing)
    Object.assign(standing, { cleared: true, reason, leavesAt: Math.min(standing.leavesAt, leavesAt) });
}

/** Its signals stay, unheard, until they clear, begin anew or grow worse. */
export function acceptAll(dossier: Dossier): void {
  for (const standing of dossier.signals.values()) standing.quietUntil = Infinity;
  dossier.reason = 'accepted';
}

/** Brings the dossier up to now. Gives the event that this calls for, if any. */
export function advance(dossier: Dossier, surroundings: Surroundings): AnomalyEvent | undefined {
  const { now, consoleUrl, settings } = surroundings;
  ageSignals(dossier, now);
  const [lead, ...others] = [...dossier.signals.values()]
    .filter((signal) => signal.quietUntil <= now)
    .sort(byWeight);
  if (!lead) return resolve(dossier, surroundings);
  const signals = [lead, ...others] as const;
  const active = signals.filter(({ cleared }) => !cleared).map(({ firing }) => firing);
  // While all of its signals linger, an anomaly is on its way out, and the order in which they leave is no news.
  if (active.length > 0) {
    const anomaly = (dossier.anomaly ??= open(dossier, signals, now));
    const labels = [anomaly.scope, ...active.map(({ scope }) => scope)].map(surroundings.labelsFor);
    const ranked = [...active.map((firing) => firing.labels), ...labels].reverse();
    const silenced = active.every(({ scope }) => surroundings.isSilenced(scope));
    restate(
      anomaly,
      contentOf(signals, anomaly.scope),
      Object.fromEntries(ranked.flatMap(Object.entries)),
      silenced,
    );
    for (const signal of signals) if (!signal.cleared) note(dossier, latestOf(signal), now);
  }
  const { anomaly } = dossier;
  if (!anomaly || (anomaly.events > 0 && updateDueAt(anomaly, settings.resolve_after) > now))
    return undefined;
  return announce(anomaly, now, consoleUrl);
}

/** When `advance` next has something to do, or the dossier can go. */
export function nextChangeAt(
  { signals, notices, anomaly }: Dossier,
  { now, settings }: Surroundings,
): number {
  if (signals.size === 0)
    return Math.max(now + REMEMBERED_FOR, ...[...notices.values()].map(({ cooldownEnds }) => cooldownEnds));
  const times = [...signals.values()].flatMap((signal) => [
    signal.leavesAt,
    signal.quietUntil,
    signal.milder?.at ?? 0,
  ]);
  if (anomaly) times.push(updateDueAt(anomaly, settings.resolve_after));
  return Math.min(...times.filter((time) => time > now));
}

function ageSignals(dossier: Dossier, now: number): void {
  for (const [key, standing] of dossier.signals) {
    if (standing.leavesAt <= now) {
      dossier.signals.delete(key);
      if (standing.quietUntil <= now) dossier.reason = standing.reason;
    } else if (standing.milder && standing.milder.at <= now) {
      standing.firing = standing.milder.firing;
      standing.milder = undefined;
    }
  }
}

function open(dossier: Dossier, signals: readonly [Standing, ...Standing[]], now: number): Anomaly {
  const [lead, ...others] = signals;
  const scope = commonScope([lead.firing, ...others.map(({ firing }) => firing)]);
  const earliest = Math.min(...signals.map(({ firing }) => firing.onset));
  const onset = Math.floor(Math.max(earliest, dossier.earliestOnset));
  const said = firstStatement(contentOf(signals, scope));
  const id = digest(dossier.key, onset);
  return { id, scope, onset, peak: 'info', routed: false, events: 0, lastEventAt: now, said, current: said };
}

function note({ notices }: Dossier, firing: Firing, now: number): void {
  const key = signalKey(firing);
  const earlier = notices.get(key);
  if (earlier?.onset === firing.onset && !escalates(firing, earlier)) return;
  const { severity, action, onset, cooldown } = firing;
  notices.delete(key);
  notices.set(key, { severity, action, onset, cooldownEnds: now + cooldown });
  const [oldest] = notices.keys();
  if (notices.size > MAX_NOTICES && oldest !== undefined) notices.delete(oldest);
}

function resolve(dossier: Dossier, { now, consoleUrl }: Surroundings): AnomalyEvent | undefined {
  const { anomaly } = dossier;
  if (!anomaly) return undefined;
  dossier.anomaly = undefined;
  dossier.earliestOnset = Math.max(now, anomaly.onset + 1);
  anomaly.current = finalStatement(anomaly);
  return announce(anomaly, now, consoleUrl, dossier.reason);
}

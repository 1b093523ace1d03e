import type { AnomalyEvent } from '../../src/core/records/events.ts';
import { MINUTE } from '../../src/core/records/time.ts';
import type { Incident } from './script.ts';
import type { World } from './world.ts';

/** The first event of an anomaly at `warning` or above. */
export interface Alarm {
  time: number;
  /** An agent, or the service of a task that has not named its agent. */
  owner: string | undefined;
  factor?: string | undefined;
  cause?: string | undefined;
  summary?: string;
}

export interface Outcome {
  incident: Incident;
  alarms: Alarm[];
}

export interface Card {
  outcomes: Outcome[];
  falseAlarms: Alarm[];
  agentWeeks: number;
}

/** An alarm this long after an incident has ended still belongs to it, since tasks take time to end. */
const GRACE = 30 * MINUTE;

export function alarmsOf(events: readonly AnomalyEvent[]): Alarm[] {
  const alarms = new Map<string, Alarm>();
  for (const { subject, time, data } of events) {
    if (data.severity === 'info' || alarms.has(subject)) continue;
    const [cause] = data.causes;
    alarms.set(subject, {
      time: Date.parse(time),
      owner: data.scope.agent ?? data.scope.service,
      factor: data.factors[0]?.factor,
      cause: cause && `${cause.dimension}=${cause.value}`,
      summary: data.summary,
    });
  }
  return [...alarms.values()];
}

export function mark({ incidents, fleet, days }: World, alarms: readonly Alarm[]): Card {
  const belongs = ({ time, owner }: Alarm, { agent, start, end }: Incident): boolean =>
    (owner === agent.name || owner === agent.service) && time >= start && time <= end + GRACE;
  return {
    outcomes: incidents.map((incident) => ({
      incident,
      alarms: alarms.filter((alarm) => belongs(alarm, incident)),
    })),
    falseAlarms: alarms.filter((alarm) => !incidents.some((incident) => belongs(alarm, incident))),
    agentWeeks: (fleet.length * days) / 7,
  };
}

export function isExplained({ incident, alarms: [first] }: Outcome): boolean {
  return (
    first?.factor === incident.factor && (incident.cause === undefined || first?.cause === incident.cause)
  );
}

export interface Figures {
  incidents: number;
  found: number;
  /** In minutes, among the incidents found, slow drift aside unless there is nothing else. */
  medianDelay: number;
  anomaliesPerIncident: number;
  explained: number;
}

export function figuresOf(outcomes: readonly Outcome[]): Figures {
  const found = outcomes.filter(({ alarms }) => alarms.length > 0);
  const sudden = found.filter(({ incident }) => incident.kind !== 'slow drift');
  const delays = (sudden.length > 0 ? sudden : found)
    .map(({ incident, alarms }) => (alarms[0]!.time - incident.start) / MINUTE)
    .sort((a, b) => a - b);
  return {
    incidents: outcomes.length,
    found: found.length / outcomes.length,
    medianDelay: (delays[(delays.length - 1) >> 1]! + delays[delays.length >> 1]!) / 2,
    anomaliesPerIncident: found.reduce((sum, { alarms }) => sum + alarms.length, 0) / found.length,
    explained: found.filter(isExplained).length / found.length,
  };
}

export function joinCards(cards: readonly Card[]): Card {
  return {
    outcomes: cards.flatMap(({ outcomes }) => outcomes),
    falseAlarms: cards.flatMap(({ falseAlarms }) => falseAlarms),
    agentWeeks: cards.reduce((sum, { agentWeeks }) => sum + agentWeeks, 0),
  };
}

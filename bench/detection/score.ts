// Holds the alarms of a run against its incidents. The results are plain data, so that runs can be saved and paired.
import type { AnomalyEvent } from '../../src/core/records/events.ts';
import { DAY, MINUTE } from '../../src/core/records/time.ts';
import type { Excess } from './excess.ts';
import type { Agent } from './fleet.ts';
import type { Incident } from './script.ts';
import { isYoung } from './wide-fleet.ts';
import type { World } from './world.ts';

/** What one event said. */
export interface Statement {
  time: number;
  factor?: string | undefined;
  causes: string[];
  summary: string;
}

/** An anomaly, from its first event at `warning` or above. */
export interface Alarm {
  time: number;
  /** An agent, or else the service or the customer that it is about. */
  owner: string | undefined;
  /** For an alarm about one task: when that began. */
  taskStart?: number | undefined;
  /** Its opening and its updates, where they are at `warning` or above. */
  events: Statement[];
  acceptedAt?: number;
}

export interface Outcome {
  seed: number;
  kind: string;
  agent: string;
  start: number;
  end: number;
  tasksPerMinute: number;
  isSudden: boolean;
  truth: string;
  /** Minutes to the first alarm. A missed incident has none. */
  delay?: number;
  /** When each of its anomalies opened. */
  anomalies: number[];
  /** Its first event has the right main factor, and the right first cause if there is one. */
  isExplained: boolean;
  events: (Statement & { isRight: boolean })[];
  /** It became the new normal after it was over. */
  isWronglyAccepted: boolean;
  excessUsd: number;
  excessBeforeAlarmUsd: number;
}

export interface Card {
  seed: number;
  outcomes: Outcome[];
  falseAlarms: { time: number; owner: string | undefined; summary: string; during: string[] }[];
  agentWeeks: number;
}

/** An alarm this long after an incident has ended still belongs to it, since tasks take time to end. */
const GRACE = 30 * MINUTE;

export function alarmsOf(events: readonly AnomalyEvent[]): Alarm[] {
  const alarms = new Map<string, Alarm>();
  for (const { type, subject, data, ...event } of events) {
    const time = Date.parse(event.time);
    let alarm = alarms.get(subject);
    if (alarm && data.reason === 'accepted') alarm.acceptedAt = time;
    if (data.severity === 'info' || type === 'burnline.anomaly.resolved') continue;
    const { agent, service, customer, task_id, trace_id } = data.scope;
    const taskStart = (task_id ?? trace_id) ? Date.parse(data.started_at) : undefined;
    if (!alarm)
      alarms.set(subject, (alarm = { time, owner: agent ?? service ?? customer, taskStart, events: [] }));
    alarm.events.push({
      time,
      factor: data.factors[0]?.factor,
      causes: data.causes.map(({ dimension, value }) => `${dimension}=${value}`),
      summary: data.summary,
    });
  }
  return [...alarms.values()];
}

const isOwner = (owner: string | undefined, { agent, adds }: Pick<Incident, 'agent' | 'adds'>): boolean =>
  owner === agent.name || owner === agent.service || (!!adds?.customer && owner === adds.customer.name);
const isDuring = (time: number, { start, end }: Pick<Incident, 'start' | 'end'>): boolean =>
  time >= start && time <= end + GRACE;
/** A task keeps the fault that it began with, and may run for hours after the incident. */
const isOfItsTask = ({ taskStart = NaN }: Alarm, { apply, start, end }: Incident): boolean =>
  apply !== undefined && taskStart >= start && taskStart < end;
const hasFactor = ({ factor }: Statement, incident: Incident): boolean =>
  factor !== undefined && (factor === incident.factor || factor === incident.otherFactor);
const names = (event: Statement, incident: Incident): boolean =>
  incident.cause ? event.causes.includes(incident.cause) : hasFactor(event, incident);

/** It has the main factor and the cause of an incident that has begun, and blames nothing that is innocent. */
function isRight(event: Statement, incidents: readonly Incident[]): boolean {
  const begun = incidents.filter(({ start }) => start <= event.time);
  const guilty = begun.flatMap(({ cause, otherCause }) => [cause, otherCause]);
  return (
    begun.some((incident) => hasFactor(event, incident) && names(event, incident)) &&
    event.causes.every((cause) => guilty.includes(cause))
  );
}

/** A young agent counts only for as long as it runs. */
function weeksOf(agent: Agent, days: number): number {
  return isYoung(agent) ? (agent.arrivals.filter(Boolean).length * 10 * MINUTE) / (7 * DAY) : days / 7;
}

export function mark(world: World, alarms: readonly Alarm[], excess: Excess): Card {
  const { seed, incidents, harmless, fleet, days } = world;
  const incidentOf = new Map(
    alarms.map((alarm) => {
      const fitting = incidents.filter(
        (one) => isOwner(alarm.owner, one) && (isDuring(alarm.time, one) || isOfItsTask(alarm, one)),
      );
      return [alarm, fitting.findLast((one) => alarm.events[0] && names(alarm.events[0], one)) ?? fitting[0]];
    }),
  );

  const outcomes = incidents.map((incident): Outcome => {
    const { kind, agent, start, end } = incident;
    const together = incidents.filter((one) => one.agent === agent && one.start < end && start < one.end);
    const own = alarms.filter((alarm) => incidentOf.get(alarm) === incident);
    // Where incidents overlap, an update of the other's anomaly finds this one by naming it.
    const mention = alarms
      .filter((alarm) => !own.includes(alarm) && together.some((one) => one === incidentOf.get(alarm)))
      .flatMap(({ events }) => events)
      .find((event) => isDuring(event.time, incident) && names(event, incident));
    const timely = own.find(({ time }) => isDuring(time, incident));
    const foundAt = Math.min(timely?.time ?? Infinity, mention?.time ?? Infinity);
    const first = mention?.time === foundAt ? mention : timely?.events[0];
    const isFirstCause = (cause: string | undefined): boolean => first?.causes[0] === cause;
    const excessUsd = excess.until(incident, Infinity);
    return {
      seed,
      kind,
      agent: agent.name,
      start,
      end,
      tasksPerMinute: agent.tasksPerMinute,
      isSudden: !incident.isGradual,
      truth: [incident.factor, incident.cause].filter(Boolean).join(', '),
      ...(foundAt < Infinity && { delay: (foundAt - start) / MINUTE }),
      anomalies: own.map(({ time }) => time),
      isExplained:
        !!first &&
        hasFactor(first, incident) &&
        (!incident.cause ||
          isFirstCause(incident.cause) ||
          isFirstCause(incident.otherCause ?? incident.cause)),
      events: own.flatMap(({ events }) =>
        events.map((event) => ({ ...event, isRight: isRight(event, together) })),
      ),
      isWronglyAccepted: own.some(({ acceptedAt = 0 }) => acceptedAt > end + GRACE),
      excessUsd,
      excessBeforeAlarmUsd: Math.min(excessUsd, excess.until(incident, foundAt)),
    };
  });

  const falseAlarms = alarms
    .filter((alarm) => !incidentOf.get(alarm))
    .map(({ time, owner, events }) => ({
      time,
      owner,
      summary: events[0]?.summary ?? '',
      during: harmless
        .filter(
          (one) =>
            isOwner(owner, one) && isDuring(time, { ...one, end: Math.min(one.end, one.start + DAY / 2) }),
        )
        .map(({ kind }) => kind),
    }));
  return {
    seed,
    outcomes,
    falseAlarms,
    agentWeeks: fleet.reduce((sum, agent) => sum + weeksOf(agent, days), 0),
  };
}

// Single tasks that loop, fan out, burn, overrun or are mispriced. A running task may not have named its agent
// yet, so this operator is keyed by service.
import type { Context, Operator } from '../../../engine/operator.ts';
import { keyOf } from '../../../records/dimensions.ts';
import type { SettledTask, TaskProgress } from '../../../records/facts.ts';
import type { Signal } from '../../../records/signals.ts';
import { DAY, HOUR, MINUTE } from '../../../records/time.ts';
import { compileWhere } from '../../../where.ts';
import { isHistory } from '../calendar.ts';
import { clearing, memberOf } from '../member.ts';
import type { FleetMembers, FleetSettings } from '../settings.ts';
import { type Crowd, disperse, noteLarge } from './crowd.ts';
import { Kinds } from './kinds.ts';
import { type Glimpse, glimpseOf, isTiny, MEASURES, PRICE } from './measures.ts';
import { type Breach, runawaySignal } from './report.ts';

/** A task waits this long past its limit, in case it is only the first of many. */
const HOLD = MINUTE;
/** In a crowd the agent's own anomaly tells the story, so a task must be this far past its limit, and wait longer. */
const [CROWD_MARGIN, CROWD_HOLD] = [3, 5 * MINUTE];
/** Of one service in an hour, unless there is an action to take. */
const MAX_REPORTS = 3;
const MAX_SUSPECTS = 1000;
/** A running task that nothing has been heard of for this long is let go. */
const LOST_AFTER = 2 * HOUR;
const FORGET_AFTER = 35 * DAY;

interface Suspect {
  task: Glimpse;
  since: number;
  seenAt: number;
  /** The member whose signal stands, if it has been sent. */
  reportedBy: string | undefined;
}

interface Service {
  agents: Set<string>;
  suspects: Map<string, Suspect>;
  crowd: Crowd;
  /** When the latest tasks were reported. */
  reports: number[];
  mispricedAt: number;
  activeAt: number;
  /** When the timer is due. */
  dueAt: number;
}

export function createRunawayWatch(
  fleet: FleetSettings,
  builtIn: FleetMembers,
): Operator<SettledTask | TaskProgress, Glimpse, Signal> {
  const isWatched = compileWhere(fleet.where);
  const members = MEASURES.map(({ id }) => memberOf(id, builtIn, fleet));

  function release({ task, reportedBy }: Suspect, context: Context<Signal>): void {
    if (reportedBy)
      context.emit(clearing(reportedBy, { series: task.key, about: 'task', scope: task.scope }, 'expired'));
  }

  function isDue(service: Service, { task, since }: Suspect, breach: Breach, now: number): boolean {
    if (breach.member.settings.action !== 'none') return true;
    service.reports = service.reports.filter((time) => now - time < HOUR);
    if (service.reports.length >= MAX_REPORTS) return false;
    // One wrong price is one piece of news, however many tasks paid it.
    if (breach.index === PRICE && now - service.mispricedAt < HOUR) return false;
    if (service.crowd.since === undefined)
      return now - since >= HOLD || (breach.index === PRICE && !task.isRunning);
    const isFarPast = (task.values[breach.index] ?? 0) >= CROWD_MARGIN * breach.limit;
    return task.isRunning && isFarPast && now - since >= CROWD_HOLD && service.reports.length === 0;
  }

  function review(service: Service, kinds: Kinds, suspect: Suspect, context: Context<Signal>): void {
    const { task, reportedBy } = suspect;
    const breaches = kinds.breachesOf(task);
    const breach =
      breaches.find(({ member }) =>
        reportedBy ? member.id === reportedBy : member.settings.action !== 'none',
      ) ?? (reportedBy ? undefined : breaches[0]);
    if (breach && (reportedBy || isDue(service, suspect, breach, context.now))) {
      // A signal that stands is sent once more when its task ends, with the final figures.
      context.emit({
        ...runawaySignal(task, breach, fleet, context.now),
        oneOff: !task.isRunning && !reportedBy,
      });
      if (!reportedBy) service.reports = [...service.reports, context.now].slice(-MAX_REPORTS);
      if (breach.index === PRICE) service.mispricedAt = context.now;
      if (task.isRunning) suspect.reportedBy = breach.member.id;
      else if (!reportedBy) service.suspects.delete(task.key);
    }
    if (context.now - suspect.seenAt < (task.isRunning ? LOST_AFTER : reportedBy ? 0 : HOLD)) return;
    release(suspect, context);
    service.suspects.delete(task.key);
  }

  function save(service: Service, context: Context<Signal>): void {
    const dueAt = service.suspects.size > 0 ? context.now + HOLD : service.activeAt + FORGET_AFTER;
    if (dueAt < service.dueAt) context.wakeAt((service.dueAt = dueAt));
    context.store.table<Service>('fleet.runaway').put(context.key, service);
  }

  return {
    name: 'fleet.runaway',
    reads: ['task', 'progress'],
    route(record, send) {
      const isFresh = record.kind === 'task' ? record.revision === 1 && !record.retracted : !isTiny(record);
      if (!isFresh || !isWatched(record.dimensions)) return;
      send(keyOf(record.dimensions, ['service', 'environment']), glimpseOf(record));
    },
    receive(task, context) {
      const { key, now, store } = context;
      const service = store.table<Service>('fleet.runaway').get(key) ?? newService();
      const kinds = new Kinds(store, key, service.agents, members, fleet);
      const known = service.suspects.get(task.key);
      service.activeAt = now;
      for (const lesson of disperse(service.crowd, now)) kinds.learn(lesson, now);

      if (task.isMerged) {
        if (known) release(known, context);
        service.suspects.delete(task.key);
        return save(service, context);
      }
      if (!task.isRunning && !known && isHistory(task.end, now)) {
        kinds.learn(task, now);
        return save(service, context);
      }
      const isLarge = kinds.isLarge(task);
      const breaches = kinds.breachesOf(task);
      const isLasting = now - (service.crowd.since ?? now) > fleet.accept_after;
      if (isLarge) noteLarge(service.crowd, task.key, task.isRunning ? undefined : task, now);
      if (known || (breaches.length > 0 && service.suspects.size < MAX_SUSPECTS)) {
        // The scope of a signal that stands may not change.
        const scope = known?.reportedBy ? known.task.scope : task.scope;
        const suspect = {
          since: now,
          reportedBy: undefined,
          ...known,
          task: { ...task, scope },
          seenAt: now,
        };
        service.suspects.set(task.key, suspect);
        if (!suspect.reportedBy || !task.isRunning) review(service, kinds, suspect, context);
      }
      if (!task.isRunning && (!isLarge || isLasting)) kinds.learn(task, now);
      save(service, context);
    },
    wake(context) {
      const services = context.store.table<Service>('fleet.runaway');
      const service = services.get(context.key);
      if (!service) return;
      const kinds = new Kinds(context.store, context.key, service.agents, members, fleet);
      for (const suspect of service.suspects.values()) review(service, kinds, suspect, context);
      service.dueAt = Infinity;
      if (context.now < service.activeAt + FORGET_AFTER) return save(service, context);
      kinds.forget();
      services.delete(context.key);
    },
  };
}

function newService(): Service {
  return {
    agents: new Set(),
    suspects: new Map(),
    crowd: { tasks: new Map(), since: undefined },
    reports: [],
    mispricedAt: 0,
    activeAt: 0,
    dueAt: Infinity,
  };
}

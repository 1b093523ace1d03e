import type { Table } from '../engine/store.ts';
import { pick, type Scope, scopeKey } from '../records/dimensions.ts';
import type { AnomalyEvent } from '../records/events.ts';
import type { Firing, Signal } from '../records/signals.ts';
import {
  addFiring,
  advance,
  type Dossier,
  emptyDossier,
  nextChangeAt,
  type Surroundings,
} from './dossier.ts';
import { Roster } from './roster.ts';
import { subjectKey, without } from './subject.ts';
import type { Turn } from './turn.ts';

/** The subjects whose number is limited together: one agent's tasks, one budget's keys, or all agents. */
function familyOf({ about, scope }: Firing): Scope {
  return pick(
    scope,
    { task: ['agent', 'environment'], budget: ['budget', 'environment'], agent: ['environment'] }[about],
  );
}

function serviceKey(scope: Scope): string {
  return scopeKey(pick(scope, ['service', 'environment']));
}

/** Stands for every signal of one rule that found no room. */
function stormOf(firing: Firing, limit: number, now: number): Firing {
  const scope = familyOf(firing);
  const what = {
    task: scope.agent === undefined ? 'tasks' : `tasks of ${scope.agent}`,
    budget: `keys of budget ${scope.budget}`,
    agent: 'agents',
  }[firing.about];
  const summary = `More than ${limit} ${what} have anomalies at once, so the rest share this one. One of them: ${firing.summary}`;
  return { ...firing, series: '', scope, onset: now, oneOff: true, summary };
}

/** Finds, keeps and counts the dossiers. Those that a turn touches are advanced once, at its end. */
export class Dossiers {
  readonly #turn: Turn;
  readonly #surroundings: Surroundings;
  readonly #table: Table<Dossier>;
  readonly #keysById: Table<string>;
  /** The agents that have an open anomaly. */
  readonly #agentsByService: Table<string[]>;
  readonly #familySizes: Table<number>;
  /** The dossiers that have signals. */
  readonly #roster: Roster;
  readonly #touched = new Map<string, Dossier>();

  constructor(turn: Turn, surroundings: Surroundings) {
    this.#turn = turn;
    this.#surroundings = surroundings;
    this.#table = turn.store.table('dossiers');
    this.#keysById = turn.store.table('dossiers.ids');
    this.#agentsByService = turn.store.table('dossiers.services');
    this.#familySizes = turn.store.table('dossiers.families');
    this.#roster = new Roster(turn.store, 'dossiers.roster');
  }

  get isEmpty(): boolean {
    return this.#roster.isEmpty;
  }

  /** The caller may change the dossier. */
  touch(key: string): Dossier | undefined {
    const dossier = this.#peek(key);
    if (dossier) this.#touched.set(key, dossier);
    return dossier;
  }

  touchAll(): Dossier[] {
    return this.#roster.keys().flatMap((key) => this.touch(key) ?? []);
  }

  touchOpen(anomalyId: string): Dossier | undefined {
    const key = this.#keysById.get(anomalyId);
    return key === undefined ? undefined : this.touch(key);
  }

  /** A running task is often known by its trace until its root brings the id. It stays one anomaly. */
  keyOf(signal: Signal): string {
    const { about, scope, series } = signal;
    const key = subjectKey(signal);
    if (about !== 'task' || scope.task_id === undefined || this.#peek(key)) return key;
    const byTrace = this.#peek(subjectKey({ about, series, scope: without(scope, 'task_id') }));
    return byTrace && (byTrace.taskId ?? scope.task_id) === scope.task_id ? byTrace.key : key;
  }

  /** Whether it is one more task of an incident that has been told. A task with no root yet goes by its service. */
  isKnownSymptom(firing: Firing): boolean {
    const { symptom, action, scope } = firing;
    if (!symptom || action !== 'none' || this.#roster.has(this.keyOf(firing))) return false;
    const agents = this.#agentsByService.get(serviceKey(scope)) ?? [];
    const isNamed = scope.agent !== undefined && scope.agent !== scope.service;
    const keys = [subjectKey({ ...firing, about: 'agent' }), ...(isNamed ? [] : agents)];
    return keys.some((key) => (this.#peek(key)?.anomaly?.peak ?? 'info') !== 'info');
  }

  add(key: string, firing: Firing): void {
    const { max_open, max_open_tasks } = this.#surroundings.settings;
    const limit = firing.about === 'task' ? max_open_tasks : max_open;
    const family = `${firing.about} ${scopeKey(familyOf(firing))}`;
    if (this.#roster.has(key) || (this.#familySizes.get(family) ?? 0) < limit)
      this.#file(key, family, firing);
    else this.#file(`storm ${family}`, 'storms', stormOf(firing, limit, this.#turn.now));
  }

  wake(key: string): void {
    if (this.#roster.has(key)) this.touch(key);
    else this.#table.delete(key);
  }

  flush(): void {
    for (const key of [...this.#touched.keys()].sort()) {
      const dossier = this.#touched.get(key);
      if (!dossier) continue;
      const event = advance(dossier, this.#surroundings);
      if (event) this.#turn.publish({ kind: 'anomaly', event });
      if (event && event.type !== 'burnline.anomaly.updated') this.#index(key, event);
      if (dossier.signals.size === 0 && this.#roster.has(key)) {
        this.#roster.remove(key);
        this.#count(dossier.family, -1);
      }
      this.#table.put(key, dossier);
      this.#turn.setAlarm('anomaly', key, nextChangeAt(dossier, this.#surroundings));
    }
    this.#touched.clear();
  }

  #peek(key: string): Dossier | undefined {
    return this.#touched.get(key) ?? this.#table.get(key);
  }

  #file(key: string, family: string, firing: Firing): void {
    const dossier = this.#peek(key) ?? emptyDossier(key, family);
    this.#touched.set(key, dossier);
    dossier.taskId ??= firing.scope.task_id;
    addFiring(dossier, firing, this.#surroundings);
    if (this.#roster.has(key)) return;
    this.#roster.add(key);
    this.#count(dossier.family, 1);
  }

  #index(key: string, { type, subject, data: { scope } }: AnomalyEvent): void {
    const isOpen = type === 'burnline.anomaly.opened';
    if (isOpen) this.#keysById.put(subject, key);
    else this.#keysById.delete(subject);
    if (scope.service === undefined || key !== subjectKey({ about: 'agent', scope, series: '' })) return;
    const others = this.#agentsByService.get(serviceKey(scope))?.filter((agent) => agent !== key) ?? [];
    if (isOpen || others.length > 0)
      this.#agentsByService.put(serviceKey(scope), isOpen ? [...others, key] : others);
    else this.#agentsByService.delete(serviceKey(scope));
  }

  #count(family: string, change: number): void {
    const size = (this.#familySizes.get(family) ?? 0) + change;
    if (size > 0) this.#familySizes.put(family, size);
    else this.#familySizes.delete(family);
  }
}

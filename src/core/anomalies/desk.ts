import { type Breaker, Breakers } from '../budgets/breakers.ts';
import type { TaskNews } from '../budgets/task-news.ts';
import type { Mode } from '../records/events.ts';
import type { Scope } from '../records/dimensions.ts';
import { toNanos } from '../records/money.ts';
import type { Cleared, Firing, Signal } from '../records/signals.ts';
import type { CoreSettings } from '../settings.ts';
import type { Labels } from './content.ts';
import { clearSignal } from './dossier.ts';
import { Dossiers } from './dossiers.ts';
import { Holds } from './holds.ts';
import { Shadows } from './shadows.ts';
import { Silences } from './silences.ts';
import { amend } from './standing.ts';
import { signalKey, stoppedBy } from './subject.ts';
import type { AlarmKind, Turn } from './turn.ts';
import { Verdicts } from './verdicts.ts';

/** A fall in these is what a verdict is meant to bring about. */
const TRAFFIC_METRICS = ['task_rate', 'spend'];
const MAX_SHADOW_IDS = 10;

/** What is made once from the settings. */
export interface Setup {
  settings: CoreSettings;
  labelsFor: (scope: Scope) => Labels;
  breakers: ReadonlyMap<string, Breaker>;
}

/** The parts of the stage for one moment, and how signals, tasks and alarms pass among them. */
export class Desk {
  readonly turn: Turn;
  readonly dossiers: Dossiers;
  readonly holds: Holds;
  readonly silences: Silences;
  readonly breakers: Breakers;
  readonly #verdicts: Verdicts;
  readonly #shadows: Shadows;
  readonly #settings: CoreSettings['processors']['anomalies'];

  constructor(turn: Turn, { settings, labelsFor, breakers }: Setup) {
    this.turn = turn;
    this.#settings = settings.processors.anomalies;
    this.#verdicts = new Verdicts(turn);
    this.#shadows = new Shadows(turn);
    this.holds = new Holds(turn, this.#verdicts, this.#shadows);
    this.silences = new Silences(turn);
    this.dossiers = new Dossiers(turn, {
      now: turn.now,
      settings: this.#settings,
      consoleUrl: settings.consoleUrl,
      labelsFor,
      isSilenced: (scope) => this.silences.cover(scope),
    });
    // A breaker's trial has shown the recovery, so its signal need not linger.
    this.breakers = new Breakers(turn, breakers, (signal) =>
      signal.kind === 'firing' ? this.#fire(signal) : this.#clear(signal, 0),
    );
  }

  takeSignal(signal: Signal): void {
    if (signal.kind === 'cleared') {
      const canReturn =
        signal.reason === 'recovered' || (signal.about === 'task' && signal.reason === 'expired');
      this.#clear(signal, canReturn ? this.#settings.resolve_after : 0);
    } else if (this.#isOurOwnSilence(signal) || this.dossiers.isKnownSymptom(signal)) return;
    else this.#fire(signal);
    this.breakers.hearSignal(signal);
  }

  takeTask(task: TaskNews): void {
    if (task.state === 'ended') {
      const tallied = new Set<string>();
      for (const { subject, stop } of this.#shadows.judge(task).sort((a, b) => b.stop.saved - a.stop.saved)) {
        this.turn.publish(stop);
        const anomaly = task.revision === 1 && !tallied.has(subject) && this.dossiers.touch(subject)?.anomaly;
        tallied.add(subject);
        if (!anomaly) continue;
        const { tasks, saved, ids } = anomaly.current.shadow;
        const id = task.taskId ?? task.traceId ?? task.key;
        const shadow = {
          tasks: tasks + 1,
          saved: saved + stop.saved,
          ids: [...ids, id].slice(0, MAX_SHADOW_IDS),
        };
        anomaly.current = { ...anomaly.current, shadow };
      }
    }
    this.breakers.hearTask(task);
  }

  wake(kind: AlarmKind, key: string): void {
    if (kind === 'anomaly') this.dossiers.wake(key);
    else if (kind === 'hold') this.holds.release(key);
    else if (kind === 'verdict') this.#verdicts.forget(key);
    else if (kind === 'shadow') this.#shadows.prune(key);
    else if (kind === 'breaker') this.breakers.wake(key);
    else {
      this.silences.prune();
      this.dossiers.touchAll();
    }
  }

  /** After a reload: a rule that is gone will never clear its signals, and one put in shadow must stop nobody from now on. */
  reconcile(modes: ReadonlyMap<string, Mode | undefined>): void {
    for (const [holder, hold] of this.holds) {
      if (!hold.signal) continue;
      if (!modes.has(hold.signal.rule)) this.holds.release(holder);
      else if (modes.get(hold.signal.rule) === 'shadow') this.holds.set(holder, { ...hold, mode: 'shadow' });
    }
    for (const dossier of this.dossiers.touchAll()) {
      for (const [key, standing] of dossier.signals) {
        const { rule } = standing.firing;
        if (!modes.has(rule)) clearSignal(dossier, key, 'expired', 0);
        else if (modes.get(rule) === 'shadow') amend(standing, { mode: 'shadow' });
      }
    }
    this.breakers.reconcile();
  }

  /** Verdicts go first, so that whoever reads an event finds its verdict in force. */
  flush(): void {
    this.#verdicts.flush();
    this.dossiers.flush();
  }

  #isOurOwnSilence({ reading, scope }: Firing): boolean {
    return (
      reading.direction === 'drop' &&
      TRAFFIC_METRICS.includes(reading.metric) &&
      this.#verdicts.mayHaveSilenced(scope)
    );
  }

  #fire(firing: Firing): void {
    const { rule, about, action, mode, summary, exemplars } = firing;
    const [holder, subject] = [signalKey(firing), this.dossiers.keyOf(firing)];
    this.holds.renew(holder, {
      signal: { rule, subject, isBudget: about === 'budget' },
      scopes: stoppedBy(firing),
      action,
      mode,
      reason: summary,
      breaker: firing.breaker,
      until: firing.oneOff ? this.turn.now + this.#settings.expire_after : Infinity,
      spent: about === 'task' && exemplars[0] ? toNanos(exemplars[0].cost_usd) : undefined,
      lifted: false,
    });
    this.dossiers.add(subject, this.holds.get(holder)?.lifted ? { ...firing, action: 'none' } : firing);
  }

  #clear(cleared: Cleared, linger: number): void {
    const { now } = this.turn;
    const holder = signalKey(cleared);
    const hold = this.holds.get(holder);
    // A task that looks ended may only be quiet, or be tried again under the same id.
    if (hold && cleared.about === 'task' && cleared.reason === 'expired')
      this.holds.set(holder, { ...hold, until: now + this.#settings.expire_after });
    else this.holds.release(holder);
    const dossier = this.dossiers.touch(this.dossiers.keyOf(cleared));
    if (dossier) clearSignal(dossier, holder, cleared.reason, now + linger);
    if (dossier?.anomaly && cleared.summary) dossier.anomaly.lastWord = cleared.summary;
  }
}

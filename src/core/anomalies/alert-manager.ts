import type { Scope } from '../records/dimensions.ts';
import type { Mode } from '../records/events.ts';
import { toNanos } from '../records/money.ts';
import type { Cleared, Firing, Signal } from '../records/signals.ts';
import { signalKey, stoppedBy } from '../records/subjects.ts';
import { floorTo, formatTime, SECOND } from '../records/time.ts';
import { clearSignal } from './alert.ts';
import { Alerts } from './alerts.ts';
import { type Breaker, Breakers } from './breakers.ts';
import type { Labels } from './content.ts';
import { type Evaluation, outputTime, type TimerKind } from './evaluation.ts';
import { Interventions } from './interventions.ts';
import type { AnomaliesConfig } from './settings.ts';
import { ShadowVerdicts } from './shadows.ts';
import { amendFiring } from './signal-state.ts';
import { type Stop, Stops } from './stops.ts';
import type { TaskUpdate } from './task-updates.ts';
import { Verdicts } from './verdicts.ts';

/** A verdict is meant to lower these metrics, so a drop under one is no anomaly. */
const TRAFFIC_METRICS = ['task_rate', 'spend'];
const MAX_SHADOW_IDS = 10;

/** What is made once from the settings. */
export interface AlertSetup {
  settings: AnomaliesConfig;
  labelsFor: (scope: Scope) => Labels;
  breakers: ReadonlyMap<string, Breaker>;
}

/**
 * Handles one moment of the anomalies stage. A firing signal is added to the alert of its subject, and its action
 * becomes a stop. `flush` then publishes the verdicts and events that have changed.
 */
export class AlertManager {
  readonly evaluation: Evaluation;
  readonly alerts: Alerts;
  readonly stops: Stops;
  readonly interventions: Interventions;
  readonly breakers: Breakers;
  readonly #verdicts: Verdicts;
  readonly #shadows: ShadowVerdicts;
  readonly #settings: AnomaliesConfig['processors']['anomalies'];

  constructor(evaluation: Evaluation, { settings, labelsFor, breakers }: AlertSetup) {
    this.evaluation = evaluation;
    this.#settings = settings.processors.anomalies;
    this.#verdicts = new Verdicts(evaluation);
    this.#shadows = new ShadowVerdicts(evaluation);
    this.stops = new Stops(evaluation, this.#verdicts, this.#shadows);
    this.interventions = new Interventions(evaluation, this.#verdicts, () => this.alerts.invalidate());
    this.alerts = new Alerts(evaluation, {
      now: outputTime(evaluation),
      settings: this.#settings,
      consoleUrl: settings.consoleUrl,
      labelsFor,
      isSilenced: (subjects) => this.interventions.isSilenced(subjects),
    });
    // A breaker's trial has already shown the recovery, so its signal clears without waiting.
    this.breakers = new Breakers(evaluation, breakers, (signal) =>
      signal.kind === 'firing' ? this.#fire(signal) : this.#clear(signal, 0),
    );
  }

  takeSignal(signal: Signal): void {
    if (signal.kind === 'cleared') {
      const canReturn =
        signal.reason === 'recovered' || (signal.about === 'task' && signal.reason === 'expired');
      this.#clear(signal, canReturn && !signal.final ? this.#settings.resolve_after : 0);
    } else if (this.#isDropFromVerdict(signal) || this.alerts.isKnownSymptom(signal)) return;
    else this.#fire(signal);
    this.breakers.onSignal(signal);
  }

  takeTask(task: TaskUpdate): void {
    if (task.state === 'ended') {
      const tallied = new Set<string>();
      for (const { subject, stop } of this.#shadows.judge(task).sort((a, b) => b.stop.saved - a.stop.saved)) {
        this.evaluation.publish(stop);
        const anomaly = task.revision === 1 && !tallied.has(subject) && this.alerts.touch(subject)?.anomaly;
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
    this.breakers.onTask(task);
  }

  wake(kind: TimerKind, key: string): void {
    if (kind === 'anomaly') this.alerts.wake(key);
    else if (kind === 'hold') this.stops.release(key);
    else if (kind === 'verdict') this.#verdicts.forget(key);
    else if (kind === 'shadow') this.#shadows.prune(key);
    else if (kind === 'breaker') this.breakers.wake(key);
    else this.interventions[kind].review(key);
  }

  /**
   * Runs after a reload, or when wall time has gone back. It clears the signals of rules that were removed, and lifts
   * the stops of rules that were put in shadow mode.
   */
  reconcile(modes: ReadonlyMap<string, Mode | undefined>): void {
    for (const [stopKey, stop] of this.stops) {
      if (!modes.has(stop.signal.rule)) this.stops.release(stopKey);
      else if (modes.get(stop.signal.rule) === 'shadow') this.stops.set(stopKey, { ...stop, mode: 'shadow' });
    }
    for (const alert of this.alerts.touchAll()) {
      for (const [key, state] of alert.signals) {
        const { rule } = state.firing;
        if (!modes.has(rule)) clearSignal(alert, key, 'expired', 0);
        else if (modes.get(rule) === 'shadow') amendFiring(state, { mode: 'shadow' });
      }
    }
    this.breakers.reconcile();
    this.interventions.pause.reviewAll();
    this.interventions.silence.reviewAll();
  }

  /** Call it after their end has been published. */
  forgetVerdicts(isAbout: (scope: Scope) => boolean): void {
    this.#verdicts.forgetWhere(isAbout);
  }

  /** Verdicts go first, so that whoever reads an event finds its verdict in force. */
  flush(): void {
    this.#verdicts.flush();
    this.alerts.flush();
  }

  #isDropFromVerdict({ reading, scope }: Firing): boolean {
    return (
      reading.direction === 'drop' &&
      TRAFFIC_METRICS.includes(reading.metric) &&
      this.#verdicts.mayHaveReducedTraffic(scope)
    );
  }

  #fire({ reason, ...firing }: Firing): void {
    const { rule, about, action, mode, summary, exemplars } = firing;
    const [stopKey, subject] = [signalKey(firing), this.alerts.keyOf(firing)];
    const time = formatTime(floorTo(outputTime(this.evaluation), SECOND));
    const stop: Stop = {
      signal: { rule, subject, isBudget: about === 'budget' },
      scopes: stoppedBy(firing),
      // A limit of 0 bars its key in every environment.
      ...(about === 'budget' &&
        firing.scope.environment === undefined &&
        firing.budget?.limit_usd !== 0 && { lacksEnvironment: true }),
      action,
      mode,
      reason: reason ?? `${summary} (As of ${time}.)`,
      breaker: firing.breaker,
      until: firing.oneOff ? this.evaluation.now + this.#settings.expire_after : Infinity,
      spent: about === 'task' && exemplars[0] ? toNanos(exemplars[0].cost_usd) : undefined,
      ...(about === 'task' && { onset: firing.onset }),
      lifted: false,
    };
    this.stops.renew(stopKey, stop, reason === undefined);
    this.alerts.add(subject, this.stops.get(stopKey)?.lifted ? { ...firing, action: 'none' } : firing);
  }

  #clear(cleared: Cleared, keepFor: number): void {
    const { now } = this.evaluation;
    const stopKey = signalKey(cleared);
    const stop = this.stops.get(stopKey);
    // A task that looks ended may only be quiet, or be tried again under the same id.
    if (stop && cleared.about === 'task' && cleared.reason === 'expired')
      this.stops.set(stopKey, { ...stop, until: now + this.#settings.expire_after });
    else this.stops.release(stopKey);
    const alert = this.alerts.touch(this.alerts.keyOf(cleared));
    if (alert) clearSignal(alert, stopKey, cleared.reason, now + keepFor);
    if (alert?.anomaly && cleared.summary)
      Object.assign(alert.anomaly, { lastWord: cleared.summary, lastBudget: cleared.budget });
  }
}

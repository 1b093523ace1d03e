// The operator behind `shift`, `surge` and silence: ended task → response → baseline → score → signal.
import { type Context, type Operator, ROW_SEPARATOR } from '../engine/operator.ts';
import type { Command } from '../records/commands.ts';
import { keyOf, OTHER, pick, type Scope, scopeKey } from '../records/dimensions.ts';
import type { SettledTask } from '../records/facts.ts';
import type { Signal } from '../records/signals.ts';
import { foldsInto } from '../records/subjects.ts';
import { DAY, floorTo, MINUTE, SECOND } from '../records/time.ts';
import { engineTables } from '../stored/detectors.ts';
import type { Fraction } from './measures/metric.ts';
import { modelOf } from './model/baseline.ts';
import { createLocalClock, isHistory } from './model/calendar.ts';
import { emptyInbox, addToInbox, samplesIn } from './model/inbox.ts';
import type { Response } from './model/responses.ts';
import { partsOf, type Sample, sampleOf } from './model/sample.ts';
import type {
  FactorSettings,
  LearnedDetector,
  SetSettings,
  ShiftSettings,
  SurgeSettings,
} from './rules/presets.ts';
import { end, hasLasted, judge, minRecoveryOf } from './shift/incident.ts';
import { ingest } from './shift/ingest.ts';
import { isSuspect } from './shift/scan.ts';
import { emptySeries, type Evaluation, type Series } from './shift/state.ts';
import { publishStates, shiftStatuses } from './shift/states.ts';
import { thresholdFor } from './shift/threshold.ts';
import { livenessOf } from './volume/liveness.ts';
import { endSilence, noteArrival, judgeSilence } from './volume/silence.ts';
import { surgeStatus } from './volume/surge-report.ts';
import { endSurge, judgeSurge } from './volume/surge.ts';

/** Detectors that share their series and baselines: the built-in set, or one rule of the user's own. */
export interface DetectorSet {
  /** Of the operator and its tables. */
  name: string;
  /** The metric and dimensions that a series depends on. A stored series with another shape starts afresh. */
  shape: string;
  settings: SetSettings;
  timeZone: string;
  /** The dimensions that it needs, of which one may vary inside a task. */
  dimensions: readonly string[];
  maxSeries: number;
  /** The series of some work: `undefined` if `where` leaves it out, `orphan` if it lacks a value it must have. */
  scopeOf(task: SettledTask): Scope | 'orphan' | undefined;
  responses: readonly Response[];
  /** The metric that the cost of a task does not give. */
  fractionOf(task: SettledTask): Fraction;
  /** One for each of `responses`, in that order. */
  shifts: readonly (LearnedDetector<ShiftSettings> | undefined)[];
  surge?: LearnedDetector<SurgeSettings> | undefined;
  silence?: LearnedDetector<FactorSettings> | undefined;
}

type Message = { scope: Scope | 'orphan'; service: string | undefined; sample: Sample } | { accept: Scope };

/** An agent's series live together, so that their number can be limited however many shards there are. */
const PARTITION_BY = ['agent', 'environment'];
const JUDGE_EVERY = 10 * SECOND;
/** Judging costs more with each customer, so a series with more is judged each minute, or when its inbox is full. */
const [MANY_CUSTOMERS, FULL_INBOX] = [30, 500];
const [FORGET_AFTER, FORGET_YOUNG_AFTER] = [35 * DAY, 7 * DAY];

export function createEngine(set: DetectorSet): Operator<SettledTask | Command, Message, Signal> {
  const { name, settings, responses } = set;
  const tables = engineTables(name);
  const localOf = createLocalClock(set.timeZone);
  const isByAgent = set.maxSeries === 1;

  /** Past the limit, new values share one series. */
  function findSeries(given: Scope, { key: partition, store }: Context<Signal>): [key: string, scope: Scope] {
    if (isByAgent) return [partition, given];
    const index = store.table(tables.index);
    const keys = index.get(partition) ?? new Set();
    const keyFor = (scope: Scope): string => `${partition}${ROW_SEPARATOR}${scopeKey(scope)}`;
    const others = Object.keys(given).filter((dimension) => !PARTITION_BY.includes(dimension));
    const hasRoom = keys.has(keyFor(given)) || keys.size < set.maxSeries;
    const scope = hasRoom
      ? given
      : { ...given, ...Object.fromEntries(others.map((other) => [other, OTHER])) };
    if (!keys.has(keyFor(scope))) index.put(partition, keys.add(keyFor(scope)));
    return [keyFor(scope), scope];
  }

  function endAll(evaluation: Evaluation, reason: 'accepted' | 'expired'): void {
    const { model, series } = evaluation;
    if (model && series.incident) end(evaluation, model, series.incident, reason);
    endSurge(evaluation, reason);
    endSilence(evaluation, reason);
  }

  function forget(evaluation: Evaluation, { store }: Context<Signal>): void {
    const { key } = evaluation;
    endAll(evaluation, 'expired');
    publishStates(evaluation, []);
    store.table(tables.series).delete(key);
    store.table(tables.baselines).delete(key);
  }

  /** Does whatever is due for one series, and sets its timer for the next thing that will be. */
  function evaluate(key: string, context: Context<Signal>, accept?: Scope): void {
    const { store, now } = context;
    const inbox = store.table(tables.inbox).get(key);
    const series =
      store.table<Series>(tables.series).get(key) ?? (inbox && emptySeries(inbox.scope, set.shape));
    if (!series) return;
    const nextMinute = floorTo(series.activeAt, MINUTE) + MINUTE;
    const mayWait = inbox && !accept && inbox.size < FULL_INBOX && now < nextMinute;
    if (mayWait && series.customers.known.size > MANY_CUSTOMERS && !isSuspect(series))
      return store.setTimer(name, key, nextMinute);
    const baseline = store.table(tables.baselines).get(key);
    const [partition = key] = key.split(ROW_SEPARATOR);
    const index = store.table(tables.index);
    const siblings = isByAgent ? undefined : index.get(partition);
    const ifWatching = <Detector extends LearnedDetector>(detector?: Detector): Detector | undefined =>
      detector?.watches(series.scope) ? detector : undefined;
    const evaluation: Evaluation = {
      key,
      now,
      series,
      model: baseline && modelOf(baseline, responses),
      hasTrained: false,
      settings,
      threshold: thresholdFor(settings.false_alarms_per_week / (siblings?.size ?? 1)),
      detectors: set.shifts.map(ifWatching),
      localOf,
      emit: (signal) => context.emit(signal),
      publish: (state) => context.publish(state),
    };
    if (series.shape !== set.shape) {
      forget(evaluation, context);
      return evaluate(key, context);
    }

    const { inputTime, gapEndedAt } = livenessOf(store);
    if (inbox) {
      store.table(tables.inbox).delete(key);
      // A task that was cut off by downtime, or by the end of a file, did not fail.
      const known = samplesIn(inbox).filter((sample) => !sample.abandoned || sample.end > gapEndedAt);
      const live = known.filter((sample) => !sample.abandoned && !isHistory(sample.end, now));
      if (live.length > 0) noteArrival(evaluation, live.length, inputTime);
      series.activeAt = now;
      ingest(evaluation, known, responses);
    } else if (evaluation.model && series.incident) judge(evaluation, evaluation.model, false);

    const { model } = evaluation;
    const expiresAt = series.activeAt + 1.5 * settings.accept_after;
    if (accept && foldsInto(accept, series.scope)) endAll(evaluation, 'accepted');
    else if (model && series.incident && hasLasted(evaluation, model, series.incident))
      end(evaluation, model, series.incident, 'accepted');
    else if (model && series.incident && now >= expiresAt) end(evaluation, model, series.incident, 'expired');

    const forgetAt = Math.max(
      expiresAt + DAY,
      series.activeAt + (series.hasHistory ? FORGET_AFTER : FORGET_YOUNG_AFTER),
    );
    if (now >= forgetAt) {
      if (siblings?.delete(key) && siblings.size > 0) index.put(partition, siblings);
      else index.delete(partition);
      return forget(evaluation, context);
    }
    const surge = ifWatching(set.surge);
    const recoveryAt = series.activeAt + (series.incident ? minRecoveryOf(series.incident) : 0);
    const times = [
      judgeSurge(evaluation, surge),
      judgeSilence(evaluation, ifWatching(set.silence), inputTime),
      publishStates(evaluation, [
        ...shiftStatuses(evaluation),
        ...(surge ? [surgeStatus(evaluation, surge)] : []),
      ]),
      series.incident && (now < recoveryAt ? recoveryAt : expiresAt),
    ];
    store.setTimer(name, key, Math.min(forgetAt, ...times.map((time) => time ?? Infinity)));
    store.table<Series>(tables.series).put(key, series);
    if (evaluation.hasTrained && model) store.table(tables.baselines).put(key, model.baseline);
  }

  return {
    name,
    reads: ['task', 'command'],
    route(record, send) {
      if (record.kind === 'command') {
        if (record.action === 'accept') send(keyOf(record.scope, PARTITION_BY), { accept: record.scope });
        return;
      }
      if (record.revision > 1 || record.retracted) return;
      for (const part of partsOf(record, set.dimensions)) {
        const scope = set.scopeOf(part);
        if (!scope) continue;
        const sample = sampleOf(part, responses, set.fractionOf(part));
        send(scope === 'orphan' ? '' : keyOf(scope, PARTITION_BY), {
          scope,
          service: part.dimensions.service,
          sample,
        });
      }
    },
    receive(message, context) {
      const { store, now } = context;
      if ('accept' in message) {
        const keys = isByAgent ? [context.key] : (store.table(tables.index).get(context.key) ?? []);
        for (const key of keys) evaluate(key, context, message.accept);
        return;
      }
      if (message.scope === 'orphan') return context.publish({ kind: 'dropped', reason: 'orphan', count: 1 });
      const [key, scope] = findSeries(message.scope, context);
      // Tasks wait apart, so that an arrival does not rewrite the series.
      const inboxes = store.table(tables.inbox);
      const service = scope.agent === undefined ? {} : pick({ service: message.service }, ['service']);
      const inbox = inboxes.get(key) ?? emptyInbox({ ...scope, ...service });
      addToInbox(inbox, message.sample);
      inboxes.put(key, inbox);
      if (inbox.size === FULL_INBOX) store.setTimer(name, key, now + 1);
      else if (inbox.size === 1) store.setTimer(name, key, floorTo(now, JUDGE_EVERY) + JUDGE_EVERY);
    },
    wake: (context) => evaluate(context.key, context),
  };
}

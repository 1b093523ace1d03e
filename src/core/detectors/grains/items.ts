// Rules on single calls and tasks, ended or running.
import type { Context, Operator } from '../../engine/operator.ts';
import type { Control } from '../../records/commands.ts';
import type { Scope } from '../../records/dimensions.ts';
import type { Signal } from '../../records/signals.ts';
import { MINUTE } from '../../records/time.ts';
import type { CoreSettings } from '../../settings.ts';
import { explainItem, profileOf } from '../explain/items.ts';
import { addToUsual } from '../explain/usual.ts';
import { compileGate, measureItem, optionsOf } from '../measures/measure.ts';
import type { Rule } from '../rule.ts';
import { acceptChange, assess, type Evidence, follow, learn, reportJudgement } from '../series/judge.ts';
import { note, routeControl } from '../series/notices.ts';
import {
  findSeries,
  fold,
  homeOf,
  openSeries,
  rest,
  save,
  type Series,
  seriesKey,
  staleAt,
} from '../series/series.ts';
import { seriesFiring } from '../signals.ts';
import type { Assessment } from '../types/detector.ts';
import { emptyBucket } from './bucket.ts';
import { createTaskSignals, findingOf, type Judged, runKey } from './task-signal.ts';

interface Measured {
  kind: 'measured';
  item: Judged;
  scope: Scope;
  value: number | undefined;
  /** It is only learned from, or has not reached the rule's `at_least`. */
  silent: boolean;
}

type Message = Measured | Control | { kind: 'orphan' };

export const READS = {
  call: ['call'],
  ended_task: ['task'],
  running_task: ['progress', 'task'],
  window: [],
} as const;

/** Whether a running task is known well enough for `where`. One that excludes an agent must wait for its name. */
export function isPlaced({ settings }: Rule, item: Judged): boolean {
  if (item.kind === 'task') return !item.retracted;
  const isKnown = (name: string): boolean => item.dimensions[name] !== undefined;
  return item.kind === 'call' || Object.keys(settings.where).every(isKnown);
}

export function slim(item: Judged): Judged {
  return item.kind === 'task' ? { ...item, nodes: [] } : item;
}

export function evidenceOf(item: Judged, value: number): Evidence {
  const teaches = item.kind === 'call' || (item.kind === 'task' && item.revision === 1);
  return { value, samples: 1, start: item.end, end: item.end, lowerBound: item.kind === 'progress', teaches };
}

export function createItemRule(rule: Rule, core: CoreSettings): Operator<Judged | Control, Message, Signal> {
  const { settings, metric } = rule;
  const options = optionsOf(settings);
  const hasReached = compileGate(settings);
  const signals = createTaskSignals(rule, core);
  // A plain cap remembers nothing but the tasks that passed it, so it spreads by task.
  const hasSeries = rule.keep.count > 0 || settings.for !== undefined || settings.cooldown !== undefined;
  // Until its root arrives a task may have no agent, and is held against the tasks of its service.
  const byService = rule.grain === 'running_task' && rule.learns && rule.by.includes('agent');

  function route(item: Judged, send: (key: string, message: Message) => void): void {
    const scope = isPlaced(rule, item) ? rule.scopeOf(item.dimensions) : undefined;
    if (scope === 'orphan' && item.kind !== 'progress') send('', { kind: 'orphan' });
    if (!scope || scope === 'orphan') return;
    const value = measureItem(metric, item, options);
    const measured: Measured = {
      kind: 'measured',
      item: slim(item),
      scope,
      value,
      silent: !hasReached(item),
    };
    if (!hasSeries) return send(JSON.stringify(runKey(item)), measured);
    const { agent, ...others } = scope;
    const { service } = item.dimensions;
    const ofService = byService && service !== undefined ? { ...others, service } : undefined;
    const own = agent === undefined ? (ofService ?? scope) : scope;
    send(homeOf(own), { ...measured, scope: own });
    if (ofService && own !== ofService && item.kind === 'task')
      send(homeOf(ofService), { ...measured, scope: ofService, silent: true });
  }

  /** With a `cooldown`, a series tells of one task at a time. A stop or a graver tier never waits. */
  function isCoolingDown(series: Series, item: Judged, tier: number, context: Context<Signal>): boolean {
    if (settings.cooldown === undefined || signals.has(item, context)) return false;
    const { noticed } = series;
    const stops = rule.detector.tiers[tier]?.action !== 'none';
    if (!stops && noticed && tier <= noticed.tier && context.now - noticed.time < settings.cooldown)
      return true;
    series.noticed = { time: context.now, tier };
    return false;
  }

  function tellOfSeries(
    series: Series,
    item: Judged,
    evidence: Evidence,
    assessment: Assessment,
    context: Context<Signal>,
  ): void {
    const breach = follow(rule, series, evidence, assessment, context);
    const finding = findingOf(item, { ...assessment, breach }, series.history.length);
    if (!finding || !series.incident || context.now - series.incident.sentAt < MINUTE) return;
    series.incident.sentAt = context.now;
    context.emit(seriesFiring(rule, series, finding, explainItem(rule, item, false, finding, series)));
  }

  function judgeInSeries({ item, scope, value, silent }: Measured, context: Context<Signal>): void {
    const isRunning = item.kind === 'progress';
    if (value === undefined || (isRunning && item.over)) return signals.tell(item, undefined, context);
    const evidence = evidenceOf(item, value);
    if (settings.for && !evidence.teaches) return;
    const known = isRunning ? findSeries(rule, seriesKey(fold(rule, scope, context)), context) : undefined;
    if (isRunning && !known && rule.learns) return;
    const series = known ?? openSeries(rule, scope, context);
    acceptChange(rule, series, context);
    const assessment = silent ? undefined : assess(rule, series.history, evidence);
    const noticed = series.noticed;
    if (settings.for && assessment) tellOfSeries(series, item, evidence, assessment, context);
    else {
      const finding = findingOf(item, assessment, Math.max(1, series.history.length));
      const mayStop = !byService || scope.agent !== undefined;
      if (!finding || !isCoolingDown(series, item, finding.tier, context))
        signals.tell(item, finding, context, { series, mayStop });
      learn(rule, series, evidence);
    }
    if (known && series.noticed === noticed) return;
    if (evidence.teaches && !assessment?.breach && !series.incident && rule.learns)
      addToUsual(series, { ...emptyBucket(0), profile: profileOf(item) });
    if (!isRunning) reportJudgement(rule, series, evidence, assessment ?? quietly(series, evidence), context);
    Object.assign(series, { seenAt: context.now, service: item.dimensions.service });
    save(rule, series, staleAt(rule, series), context);
  }

  /** The baseline can be read also after an item that was not judged. */
  function quietly(series: Series, evidence: Evidence): Assessment | undefined {
    const assessment = assess(rule, series.history, evidence);
    return assessment && { ...assessment, breach: undefined };
  }

  function judgeAlone({ item, value, silent }: Measured, context: Context<Signal>): void {
    const assessment = value === undefined || silent ? undefined : assess(rule, [], evidenceOf(item, value));
    signals.tell(item, findingOf(item, assessment, 1), context);
  }

  return {
    name: rule.id,
    reads: [...READS[rule.grain], ...(settings.for ? (['command'] as const) : [])],
    route: (record, send) =>
      record.kind === 'command' || record.kind === 'gap' ? routeControl(record, send) : route(record, send),
    receive(message, context) {
      if (message.kind === 'orphan') context.publish({ kind: 'dropped', reason: 'orphan', count: 1 });
      else if (message.kind !== 'measured') note(rule, message, context);
      else if (hasSeries) judgeInSeries(message, context);
      else judgeAlone(message, context);
    },
    wake(context) {
      const series = signals.wake(context) ? undefined : findSeries(rule, context.key, context);
      if (series) rest(rule, Object.assign(series, { dueAt: Infinity }), context);
    },
  };
}

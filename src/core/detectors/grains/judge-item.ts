// Judges one call or task against its series.
import type { Context } from '../../engine/operator.ts';
import type { Signal } from '../../records/signals.ts';
import { MINUTE } from '../../records/time.ts';
import { explainItem, profileOf } from '../explain/items.ts';
import { addToUsual } from '../explain/usual.ts';
import type { Rule } from '../rule.ts';
import { acceptChange, assess, type Evidence, follow, learn, reportJudgement } from '../series/judge.ts';
import { openSeries, save, type Series, staleAt } from '../series/series.ts';
import { seriesFiring } from '../signals.ts';
import type { Assessment } from '../types/detector.ts';
import { emptyBucket } from './bucket.ts';
import { candidatesFor, mostLenient } from './candidates.ts';
import { awaitsRoot, evidenceOf, findingOf, type Judged, type Measured } from './judged.ts';
import type { TaskSignals } from './task-signal.ts';

/** A streak's figures are sent again this often. */
const REFRESH = MINUTE;

/** With a `cooldown`, a series tells of one task at a time. A stop or a graver tier never waits. */
function takeTurn({ settings, detector }: Rule, series: Series, tier: number, now: number): boolean {
  if (settings.cooldown === undefined) return true;
  const { noticed } = series;
  const isRepeat = noticed && tier <= noticed.tier && now - noticed.time < settings.cooldown;
  if (isRepeat && detector.tiers[tier]?.action === 'none') return false;
  series.noticed = { time: now, tier };
  return true;
}

/** With `for`, it is the series that fires, not the task. */
function followStreak(
  rule: Rule,
  series: Series,
  item: Judged,
  evidence: Evidence,
  assessment: Assessment,
  context: Context<Signal>,
): void {
  const breach = follow(rule, series, evidence, assessment, context);
  const finding = findingOf(item, { ...assessment, breach }, series.history.length);
  if (!finding || !series.incident || context.now - series.incident.sentAt < REFRESH) return;
  series.incident.sentAt = context.now;
  context.emit(seriesFiring(rule, series, finding, explainItem(rule, item, false, finding, series)));
}

export function judgeInSeries(
  rule: Rule,
  signals: TaskSignals,
  { item, scope, value, silent, mayStop }: Measured,
  context: Context<Signal>,
): void {
  const isRunning = item.kind === 'progress';
  if (value === undefined || (isRunning && item.over))
    return signals.tell(item, undefined, { mayStop }, context);
  const evidence = evidenceOf(item, value);
  if (rule.settings.for && !evidence.teaches) return;
  const candidates = awaitsRoot(item) && !rule.settings.for ? candidatesFor(rule, item, scope, context) : [];
  const known = isRunning || candidates.length > 1 ? mostLenient(rule, candidates, evidence) : undefined;
  if (isRunning && !known && rule.learns) return;
  const series = known ?? openSeries(rule, scope, context);
  acceptChange(rule, series, context);
  const { noticed } = series;
  const samples = series.history.length;
  const scored = assess(rule, series.history, evidence);
  const assessment = scored && silent ? { ...scored, breach: undefined } : scored;

  if (rule.settings.for && assessment && !silent)
    followStreak(rule, series, item, evidence, assessment, context);
  else {
    const finding = findingOf(item, assessment, samples);
    const isSure = candidates.every(({ history }) => history.length >= rule.minHistory);
    if (!finding || signals.has(item, context) || takeTurn(rule, series, finding.tier, context.now))
      signals.tell(item, finding, { series, mayStop: mayStop && isSure }, context);
    if (!known && !series.incident) learn(rule, series, evidence);
  }

  // Progress is frequent, and nearly always leaves its series as it was.
  if (known && series.noticed === noticed) return;
  if (rule.learns && !known && evidence.teaches && !assessment?.breach && !series.incident)
    addToUsual(series, { ...emptyBucket(0), profile: profileOf(item) });
  if (!isRunning) reportJudgement(rule, series, { observed: value, ...assessment, samples }, context);
  Object.assign(series, { seenAt: context.now, service: item.dimensions.service });
  save(rule, series, staleAt(rule, series), context);
}

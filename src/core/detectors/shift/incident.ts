// The life of an incident: shifts join it, return one by one, or are accepted as the new baseline.
import { HOUR, MINUTE } from '../../records/time.ts';
import { per } from '../../rollup/sums.ts';
import { type Model, restart, trainSeason } from '../model/baseline.ts';
import { type Bucket, since, tasksIn } from '../model/bucket.ts';
import { TUNING } from '../model/constants.ts';
import { COST, INPUT, type Response, TAIL } from '../model/responses.ts';
import { evidenceOf } from '../model/score.ts';
import { at, TASKS } from '../model/stats.ts';
import { rateBefore } from '../model/traffic.ts';
import { findShifts, limitsOf } from './detect.ts';
import { attribute, NOTABLE_SCORE } from './explain.ts';
import { recoveryOf } from './recovery.ts';
import { isDue, isWithin, remember } from './routines.ts';
import { clear, signal } from './signals.ts';
import type { Evaluation, Incident, Shift } from './state.ts';

/** A factor that moves this much later than the lead is another fault. */
const SECOND_FAULT_AFTER = 15 * MINUTE;

export const minRecoveryOf = ({ isIntermittent }: Incident): number =>
  isIntermittent ? TUNING.minRecoveryAfterRelapse : TUNING.minRecovery;

/** Gives nothing while it waits to learn whether one customer alone has changed. */
function open({ series, localOf, now }: Evaluation, model: Model, lead: Shift): Incident | undefined {
  const { baseline } = model;
  const { buckets, clock, traffic } = series;
  const { causes, undecided } = attribute(model, series, lead);
  const rate = rateBefore(traffic, localOf(lead.from), traffic.weight * tasksIn(since(buckets, lead.from)));
  const candidate = baseline.customers.get(undecided ?? '');
  const others = 1 - per(candidate ? at(candidate, TASKS) : 0, at(baseline.all, TASKS));
  // It is worth the wait only if the others will have ended a few tasks by then.
  const isWorthWaiting =
    undecided !== undefined && (others * rate * TUNING.maxUndecided) / HOUR >= 3 * traffic.weight;
  if (isWorthWaiting && clock - Math.min(...series.pending.values()) < TUNING.maxUndecided) return undefined;
  return {
    onset: lead.from,
    openedAt: now,
    sentAt: -Infinity,
    shifts: new Map(),
    lead: lead.index,
    earlierLead: undefined,
    returned: new Map(),
    isIntermittent: lead.from - series.closedAt < HOUR,
    pastExcessUsd: 0,
    pattern: causes.some(({ dimension }) => dimension === 'version') ? undefined : { cost: 0, responses: 0 },
    routine: series.routines.findLast((routine) =>
      [lead.from, clock].some((time) => isDue(routine, localOf(time))),
    ),
    usualRate: Math.min(rate, traffic.usual.average) / traffic.weight,
    isBatch: false,
  };
}

function join(model: Model, incident: Incident, shift: Shift): void {
  const { isFault, size, factor } = model.responses[shift.index] as Response;
  const lead = incident.shifts.get(incident.lead);
  incident.shifts.set(shift.index, shift);
  if (isFault || shift.group?.isNew) incident.pattern = undefined;
  if (!lead || shift.direction < 0) return;
  // Longer tasks have longer contexts, which a young baseline has not yet learned to allow for.
  const isByLength =
    shift.index === INPUT &&
    model.responses[lead.index]?.size === 'whole' &&
    model.baseline.summary.tasks < TUNING.markerTasks;
  const isSecond =
    !isByLength &&
    factor !== undefined &&
    factor !== model.responses[lead.index]?.factor &&
    shift.from > lead.from + SECOND_FAULT_AFTER &&
    shift.from > incident.openedAt;
  // The tail explains least, so any other response replaces it as the lead.
  const isBetter = lead.sent?.severity === 'info' || lead.index === TAIL;
  if (isSecond && !isBetter && size !== 'whole') incident.earlierLead = lead.index;
  if (isBetter || (isSecond && size !== 'whole')) incident.lead = shift.index;
}

/** Clears the shifts that are over. Gives whether the lead is still firing, so that its figures should be sent. */
function clearRecovered(evaluation: Evaluation, model: Model, incident: Incident): boolean {
  const { series, now } = evaluation;
  const { shifts, lead } = incident;
  let isLeadFiring = false;
  let leadRecoveredAt: number | undefined;
  for (const shift of [...shifts.values()].sort(
    (a, b) => Number(b.index === lead) - Number(a.index === lead),
  )) {
    const limits = limitsOf(evaluation, model, shift.index);
    const recovery =
      limits &&
      recoveryOf(
        model,
        since(series.buckets, shift.from),
        shift,
        limits.minShift,
        now - minRecoveryOf(incident),
      );
    // A response that moved less would take longer to prove its recovery, so it recovers with the lead.
    const isSparse = shift.index === TAIL && model.responses[lead]?.size === 'whole';
    const followsLead =
      leadRecoveredAt !== undefined &&
      !isSparse &&
      evidenceOf(model, since(series.buckets, leadRecoveredAt), shift).score < NOTABLE_SCORE;
    const hasReturned = followsLead || recovery?.state === 'recovered';
    if (recovery?.state === 'recovered' && shift.index === lead) leadRecoveredAt = recovery.from;
    if (hasReturned)
      incident.returned.set(
        shift.index,
        recovery?.state === 'recovered' && recovery.from > shift.from ? recovery.from : series.clock,
      );
    if (hasReturned || !recovery || recovery.state === 'absent') {
      shifts.delete(shift.index);
      clear(evaluation, shift, hasReturned ? 'recovered' : 'expired');
    } else if (recovery.state === 'easing') shift.hasEased = true;
    else {
      incident.isIntermittent ||= shift.hasEased && shift.index === lead;
      Object.assign(shift, { size: recovery.whole.shift, score: recovery.whole.score });
      isLeadFiring ||= shift.index === lead;
    }
  }
  if (shifts.has(lead)) return isLeadFiring;
  const [strongest] = [...shifts.values()].sort((a, b) => b.direction - a.direction || b.score - a.score);
  const next = shifts.get(incident.earlierLead ?? -1) ?? strongest;
  Object.assign(incident, { lead: next?.index ?? lead, earlierLead: lead });
  return false;
}

/** The tasks of a routine or a batch show what their time of day is like. Those of any other incident teach nothing. */
export function learnIfScheduled(
  evaluation: Evaluation,
  model: Model,
  { routine, isBatch }: Incident,
  buckets: readonly Bucket[],
): void {
  if (!routine && !isBatch) return;
  for (const bucket of buckets) trainSeason(model, bucket);
  evaluation.hasTrained = true;
}

function close(evaluation: Evaluation, model: Model, incident: Incident): void {
  const { series, localOf } = evaluation;
  const { onset, pattern, routine, isBatch } = incident;
  if (pattern) {
    const seen = {
      ...pattern,
      local: localOf(onset),
      length: series.clock - onset,
      isSure: isBatch,
    };
    series.routines = remember(series.routines, seen, routine);
  }
  learnIfScheduled(evaluation, model, incident, since(series.buckets, onset));
  series.buckets = series.buckets.filter(({ start }) => start < onset);
  for (const { count } of series.customers.known.values()) count.fill(0);
  series.pending.clear();
  series.incident = undefined;
  series.closedAt = series.clock;
}

function matchRoutine({ series }: Evaluation, model: Model, incident: Incident): void {
  const { pattern, routine, shifts, onset } = incident;
  if (!pattern) return void (incident.routine = undefined);
  const cost = evidenceOf(model, since(series.buckets, onset), { index: COST, direction: 1 });
  if (Math.abs(cost.shift) > Math.abs(pattern.cost)) pattern.cost = cost.shift;
  const [strongest] = [...shifts.values()].sort((a, b) => b.score - a.score);
  if (strongest && model.responses[strongest.index]?.size !== 'whole')
    pattern.responses |= 1 << strongest.index;
  const hasRelease = (series.changeMarker?.at ?? 0) >= onset;
  if (routine && (hasRelease || !isWithin(routine, pattern.responses, cost, series.clock - onset)))
    incident.routine = undefined;
}

/** Judges the series after new tasks. With none, it only checks whether a recovery has lasted long enough. */
export function judge(evaluation: Evaluation, model: Model, hasNewTasks: boolean): void {
  const { series } = evaluation;
  const isLeadFiring = series.incident !== undefined && clearRecovered(evaluation, model, series.incident);
  if (series.incident?.shifts.size === 0) return close(evaluation, model, series.incident);
  const found = hasNewTasks ? findShifts(evaluation, model) : [];
  const incident = (series.incident ??= found[0] && open(evaluation, model, found[0]));
  if (!incident) return;
  for (const shift of found) {
    series.pending.delete(shift.index);
    join(model, incident, shift);
  }
  matchRoutine(evaluation, model, incident);
  const isUnsent = [...incident.shifts.values()].some(({ sent }) => !sent);
  if (!incident.routine && (isUnsent || (isLeadFiring && series.clock - incident.sentAt >= MINUTE)))
    signal(evaluation, model, incident);
}

/** Whether to accept the change as the new baseline. It must be old enough, and the latest tasks must still have it. */
export function hasLasted({ series, settings, now }: Evaluation, model: Model, incident: Incident): boolean {
  const lead = incident.shifts.get(incident.lead);
  const isGoodNews = [...incident.shifts.values()].every(
    ({ direction, sent }) => direction < 0 && (sent?.severity ?? 'info') === 'info',
  );
  // An improvement that has lasted longer than the whole history is accepted at once.
  if (
    isGoodNews &&
    series.clock - incident.onset > Math.max(2 * HOUR, model.baseline.to - model.baseline.from)
  )
    return true;
  if (!lead || now < incident.openedAt + settings.accept_after) return false;
  const latest = evidenceOf(
    model,
    since(series.buckets, incident.openedAt + 0.75 * settings.accept_after),
    lead,
  );
  return latest.tasks >= TUNING.recoveryTasks && latest.score >= 2 && latest.shift >= lead.size / 2;
}

/** Ends an incident that has not recovered. An accepted change is learned afresh from the tasks that follow. */
export function end(
  evaluation: Evaluation,
  model: Model,
  incident: Incident,
  reason: 'accepted' | 'expired',
): void {
  const { series } = evaluation;
  for (const shift of incident.shifts.values()) clear(evaluation, shift, reason);
  close(evaluation, model, { ...incident, pattern: undefined, routine: undefined, isBatch: false });
  if (reason === 'expired') return;
  const accepted = [...incident.shifts.keys()].map((index) => model.responses[index]?.metric);
  // Faults that had no part in the change are judged throughout.
  restart(
    model,
    (index) => model.responses[index]?.isFault === true && !accepted.includes(model.responses[index]?.metric),
    series.clock,
  );
  series.buckets = [];
  evaluation.hasTrained = true;
}

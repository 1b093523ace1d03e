// Sends an incident's shifts to the alert life cycle.
import { omissionsOf } from '../../records/omissions.ts';
import type { Cleared } from '../../records/signals.ts';
import { HOUR, MINUTE, SECOND } from '../../records/time.ts';
import { excessUsd } from '../../rollup/explain.ts';
import { clearing, learnedFiring } from '../explain/signals.ts';
import type { Model } from '../model/baseline.ts';
import { dearestOf, MAX_EXEMPLARS, rateBetween, since } from '../model/bucket.ts';
import { isInverse, type Response } from '../model/responses.ts';
import { evidenceOf } from '../model/score.ts';
import { compare, metricOf } from './compare.ts';
import { attribute, NOTABLE_SCORE } from './explain.ts';
import { higherOf, severityOf } from './severity.ts';
import type { Evaluation, Incident, Series, Shift } from './state.ts';
import { summaryOf } from './summary.ts';

const [LEAD_RANK, OTHER_RANK] = [20, 10];
/** A few tasks can arrive together by chance, so a rush is confirmed only once it has lasted this long. */
const [SURE_RUSH, MAX_BATCH] = [30 * MINUTE, 4 * HOUR];

/** A detector's id can change while its signal stands, so the signal is cleared under both. */
export function clear(
  { key, series, detectors, emit }: Evaluation,
  { index, sent }: Shift,
  reason: Cleared['reason'],
): void {
  for (const rule of new Set(sent && [sent.rule, detectors[index]?.id ?? sent.rule]))
    emit(clearing(rule, { series: key, about: 'agent', scope: series.scope }, reason));
}

function mayBeBatch(
  { buckets, clock }: Series,
  model: Model,
  { batch, onset }: Incident,
  lead: Shift,
): boolean {
  if (!batch) return false;
  if (!batch.isRush || clock - onset <= SURE_RUSH) {
    const start = Math.max(onset, buckets[0]?.start ?? onset);
    const minutes = Math.max(2, (clock + 1 - start) / MINUTE);
    const tasks = rateBetween(buckets, start, start + minutes * MINUTE) * minutes;
    const usual = batch.usualRate * minutes;
    // It takes less to stay a rush than to become one, so that a batch does not flap.
    const [times, errors] = batch.isRush ? [1.3, 2.5] : [1.5, 3];
    batch.isRush = tasks >= Math.max(times * usual, usual + errors * Math.sqrt(usual));
  }
  // On a quiet agent a recovery shows late, so the later tasks must show that the change goes on.
  const goesOn =
    clock - onset >= MAX_BATCH &&
    evidenceOf(model, since(buckets, onset + MAX_BATCH - HOUR), lead).score > NOTABLE_SCORE;
  return batch.isRush && !goesOn;
}

/** Sends a signal for each shift. All are about the same tasks, so their figures agree. */
export function signal(evaluation: Evaluation, model: Model, incident: Incident): void {
  const { key, series, detectors, settings } = evaluation;
  const lead = incident.shifts.get(incident.lead);
  if (!lead) return;
  // A fault that has ended has no part in the explanation of one that goes on.
  const lastRecoveredAt = Math.max(
    ...[...incident.returned].map(([index, time]) => (index === incident.earlierLead ? time : 0)),
  );
  const from =
    since(series.buckets, lastRecoveredAt).length > 0 ? Math.max(lead.from, lastRecoveredAt) : lead.from;
  const isSecond = incident.shifts.has(incident.earlierLead ?? -1);
  const attribution = attribute(model, series, { ...lead, from }, isSecond);
  const { factors, causes, before, after, group, window } = attribution;
  const isNewSubagent =
    (series.changeMarker?.at ?? 0) >= incident.onset &&
    causes.some(({ dimension }) => dimension === 'subagent');
  if (isNewSubagent || group?.isNew) incident.batch = undefined;
  const isBatch = mayBeBatch(series, model, incident, lead);
  const failures = factors[0]?.factor === 'completion' ? window.flatMap(({ failure }) => failure ?? []) : [];
  const earlier = compare(
    model,
    since(series.buckets, incident.onset).filter(({ start }) => start < from),
    group,
  );
  const excess =
    incident.pastExcessUsd + excessUsd(earlier.before.sums, earlier.after.sums) + attribution.excessUsd;
  const omissions = omissionsOf(after.summary);
  incident.sentAt = series.clock;

  for (const shift of incident.shifts.values()) {
    const [detector, response] = [detectors[shift.index], model.responses[shift.index] as Response];
    if (!detector) continue;
    // From now on only this group's tasks can show a recovery.
    if (shift.group?.value !== group?.value && (shift === lead || !isSecond))
      Object.assign(shift, { group, size: attribution.evidenceOf(shift.index, shift.direction).shift });
    const judged = isBatch ? 'info' : severityOf(model, shift, attribution, settings);
    if (shift.sent?.rule !== detector.id) clear(evaluation, shift, 'recovered');
    shift.sent = {
      rule: detector.id,
      at: shift.sent?.at ?? series.clock,
      severity: higherOf(shift.sent?.severity ?? judged, judged),
    };
    const summary = summaryOf(
      model,
      shift,
      attribution,
      series.scope,
      isSecond ? model.responses[incident.earlierLead ?? -1] : undefined,
    );
    evaluation.emit(
      learnedFiring(detector, {
        series: key,
        about: 'agent',
        scope: series.scope,
        onset: shift.from,
        severity: shift.sent.severity,
        reading: {
          metric: response.metric,
          direction: shift.direction > 0 === isInverse(response) ? 'drop' : 'spike',
          observed: metricOf(model, shift.index, after) ?? null,
          expected: metricOf(model, shift.index, before) ?? 0,
          score: shift.score,
          samples: after.sums.tasks,
          window_s: (attribution.hours * HOUR) / SECOND,
          ...(group && { scope: { ...series.scope, [group.dimension]: group.value } }),
        },
        summary:
          isBatch && shift.direction > 0
            ? `${summary} It came with a rush of tasks, so it may be a scheduled batch.`
            : summary,
        rank: shift === lead ? LEAD_RANK : OTHER_RANK,
        factors,
        causes,
        excessUsd: excess,
        exemplars:
          failures.length > 0
            ? failures.slice(-MAX_EXEMPLARS)
            : dearestOf(window.flatMap(({ dearest }) => dearest)),
        ...(omissions && { omissions }),
      }),
    );
  }
}

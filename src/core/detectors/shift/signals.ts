// Sends an incident's shifts to the alert life cycle.
import { omissionsOf } from '../../records/omissions.ts';
import type { Cleared } from '../../records/signals.ts';
import { HOUR, SECOND } from '../../records/time.ts';
import { excessUsd } from '../../rollup/explain.ts';
import { clearing, learnedFiring } from '../explain/signals.ts';
import type { Model } from '../model/baseline.ts';
import { dearestOf, MAX_EXEMPLARS, since } from '../model/bucket.ts';
import { isInverse, type Response } from '../model/responses.ts';
import { isBatch } from './batch.ts';
import { compare, metricOf } from './compare.ts';
import { attribute } from './explain.ts';
import { higherOf, severityOf } from './severity.ts';
import type { Evaluation, Incident, Shift } from './state.ts';
import { summaryOf } from './summary.ts';

const [LEAD_RANK, OTHER_RANK] = [20, 10];

/** A detector's id can change while its signal stands, so the signal is cleared under both. */
export function clear(
  { key, series, detectors, emit }: Evaluation,
  { index, sent }: Shift,
  reason: Cleared['reason'],
): void {
  for (const rule of new Set(sent && [sent.rule, detectors[index]?.id ?? sent.rule]))
    emit(clearing(rule, { series: key, about: 'agent', scope: series.scope }, reason));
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
  const batches = [...incident.shifts.values()].filter((shift) =>
    isBatch(evaluation, model, incident, shift, attribution),
  );
  incident.isBatch = batches.includes(lead);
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
    const judged = batches.includes(shift) ? 'info' : severityOf(model, shift, attribution, settings);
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
        summary: batches.includes(shift) ? `${summary} It may be a scheduled batch.` : summary,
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

import { SEVERITIES, type Severity } from '../../../records/events.ts';
import { HOUR, SECOND } from '../../../records/time.ts';
import { nameOf } from '../member.ts';
import { accountFor } from './account.ts';
import type { Baseline } from './baseline.ts';
import { GAUGES } from './gauges.ts';
import { read } from './readings.ts';
import type { Episode, Watch } from './state.ts';
import { severityOf, summaryOf } from './verdict.ts';

const LEAD_RANK = 20;
const OTHER_RANK = 10;
/** A first run that lasts longer is no batch. */
const MAX_FIRST_RUN = 4 * HOUR;

function higherOf(a: Severity | undefined, b: Severity): Severity {
  return a && SEVERITIES.indexOf(a) > SEVERITIES.indexOf(b) ? a : b;
}

/** Sends a signal for each gauge that stands. All are about the same tasks, so their figures agree. */
export function tell(watch: Watch, baseline: Baseline, episode: Episode): void {
  const { recent, series, scope } = watch;
  const account = accountFor(baseline, recent.buckets, episode.lead);
  const { factors, causes, exemplars, before, after, customer } = account;
  const isFirstRun = episode.isFirstRun && recent.clock - episode.onset < MAX_FIRST_RUN;
  episode.toldAt = recent.clock;
  episode.lead.customer = customer;
  for (const standing of episode.standing.values()) {
    const gauge = GAUGES[standing.index];
    const member = watch.members[standing.index];
    if (!gauge || !member) continue;
    const isLead = standing.index === episode.lead.index;
    // From now on only that customer's tasks can show a recovery.
    if (isLead && standing.customer !== customer) {
      standing.customer = customer;
      standing.shift = account.evidenceOf(standing.index, standing.direction).shift;
    }
    const move = { gauge, ...standing };
    const summary = summaryOf(move, account, nameOf(scope));
    standing.severity = higherOf(
      standing.severity,
      isFirstRun ? 'info' : severityOf(move, account, watch.fleet),
    );
    watch.emit(
      member.fire({
        series,
        about: 'agent',
        scope,
        onset: standing.from,
        oneOff: false,
        severity: standing.severity,
        reading: {
          detector: gauge.id,
          metric: gauge.metric,
          direction: standing.direction > 0 === !gauge.inverse ? 'spike' : 'drop',
          observed: read(gauge, after) ?? null,
          expected: read(gauge, before) ?? 0,
          score: Math.round(10 * standing.score) / 10,
          samples: after.sums.tasks,
          window_s: Math.round((account.hours * HOUR) / SECOND),
        },
        summary: isFirstRun
          ? `${summary} It came with a rush at an hour not seen before, so it may be a scheduled batch.`
          : summary,
        rank: isLead ? LEAD_RANK : OTHER_RANK,
        factors,
        causes,
        excessUsd: episode.pastExcessUsd + account.excessUsd,
        exemplars,
      }),
    );
  }
}

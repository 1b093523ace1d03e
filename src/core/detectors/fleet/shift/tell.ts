import { SEVERITIES, type Severity } from '../../../records/events.ts';
import { HOUR, MINUTE, SECOND } from '../../../records/time.ts';
import { nameOf } from '../member.ts';
import { accountFor } from './account.ts';
import type { Baseline } from './baseline.ts';
import { GAUGES } from './gauges.ts';
import { isRush } from './holds.ts';
import { read } from './readings.ts';
import { type Episode, hasDebutSince, type Watch } from './state.ts';
import { severityOf, summaryOf } from './verdict.ts';

const LEAD_RANK = 20;
const OTHER_RANK = 10;
const SURE_RUSH = 30 * MINUTE;
const MAX_BATCH = 4 * HOUR;

function higherOf(a: Severity | undefined, b: Severity): Severity {
  return a && SEVERITIES.indexOf(a) > SEVERITIES.indexOf(b) ? a : b;
}

/** Sends a signal for each gauge that stands. All are about the same tasks, so their figures agree. */
export function tell(watch: Watch, baseline: Baseline, episode: Episode): void {
  const { recent, series, scope } = watch;
  const account = accountFor(baseline, recent.buckets, episode.lead, episode.mayNarrow);
  const { factors, causes, exemplars, before, after, customer } = account;
  if (causes.some(({ dimension }) => dimension === 'subagent') && hasDebutSince(recent, episode.onset))
    episode.batch = undefined;
  const { onset, batch } = episode;
  const age = recent.clock - onset;
  // A few tasks can bunch by chance, so a rush is believed for good only once it has lasted.
  if (batch && !(batch.isRush && age > SURE_RUSH))
    batch.isRush = isRush(recent.buckets, onset, recent.clock, batch.rateBefore);
  const mayBeBatch = batch?.isRush ? age < MAX_BATCH : batch?.isDearHour === true && age < SURE_RUSH;
  episode.toldAt = recent.clock;
  // Once a customer has been named, the story may widen again but not move on to another.
  episode.mayNarrow &&= customer === undefined;
  episode.lead.customer = customer;
  for (const standing of episode.standing.values()) {
    const gauge = GAUGES[standing.index];
    const member = watch.members[standing.index];
    if (!gauge || !member) continue;
    const isLead = standing.index === episode.lead.index;
    // From now on only that customer's tasks can show a recovery.
    if (standing.customer !== customer) {
      standing.customer = customer;
      standing.shift = account.evidenceOf(standing.index, standing.direction).shift;
    }
    const move = { gauge, ...standing };
    const summary = summaryOf(move, account, nameOf(scope));
    standing.severity = higherOf(
      standing.severity,
      mayBeBatch ? 'info' : severityOf(move, account, watch.fleet),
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
        summary: mayBeBatch
          ? `${summary} ${batch?.isRush ? 'It came with a rush of tasks' : 'This hour has been dear before'}, so it may be a scheduled batch.`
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

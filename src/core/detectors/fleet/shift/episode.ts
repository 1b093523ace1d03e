// The life of an episode: gauges join it, return one by one, or are accepted as the new baseline.
import type { Cleared } from '../../../records/signals.ts';
import { MINUTE } from '../../../records/time.ts';
import { clearing } from '../member.ts';
import { type Account, accountFor } from './account.ts';
import { type Baseline, learnHour, seedBaseline } from './baseline.ts';
import { Lens } from './evidence.ts';
import { GAUGES } from './gauges.ts';
import { isTooSoon, surgeSince } from './holds.ts';
import { emptyRoster } from './roster.ts';
import { findRoutine, hasOverrun, isWithin, remember } from './routines.ts';
import { courseOf, findHit, minShift } from './search.ts';
import { hasSeen } from './seasons.ts';
import type { Episode, Standing, Watch } from './state.ts';
import { tell } from './tell.ts';

/** A return must have lasted this long. */
const MIN_RETURN = 3 * MINUTE;
/** How long a signal may wait to learn whether one customer alone has changed. */
const MAX_UNDECIDED = 3 * MINUTE;
const RETELL_AFTER = MINUTE;

/** For each gauge, whether any new task lay above its level, and whether any lay below. */
export interface Stirred {
  up: boolean[];
  down: boolean[];
}

function findNew({ recent, members }: Watch, baseline: Baseline, stirred: Stirred): Standing[] {
  const { buckets, episode, pending, clock } = recent;
  const found: Standing[] = [];
  GAUGES.forEach((gauge, index) => {
    const settings = members[index]?.settings;
    if (!settings || episode?.standing.has(index)) return;
    const since = episode?.returned.get(index);
    const window = since === undefined ? buckets : buckets.filter(({ start }) => start >= since);
    const waitingSince = pending.get(index);
    pending.delete(index);
    for (const direction of gauge.twoSided ? ([1, -1] as const) : ([1] as const)) {
      // A score cannot rise on tasks that all point the other way.
      if (waitingSince === undefined && !(direction > 0 ? stirred.up : stirred.down)[index]) continue;
      const hit = findHit(
        new Lens(baseline, index, direction),
        window,
        settings,
        baseline.digest.customers.size,
      );
      if (!hit) continue;
      pending.set(index, waitingSince ?? clock);
      if (
        clock - (waitingSince ?? clock) < settings.for ||
        isTooSoon(gauge, direction, hit.from, clock, buckets, baseline)
      )
        continue;
      const { from, customer, shift, score } = hit;
      found.push({ index, direction, from, customer, shift, score, severity: undefined });
      break;
    }
  });
  // Harm leads good news, and lost completions lead all.
  const urgency = ({ index, direction }: Standing): number =>
    direction + Number(GAUGES[index]?.factor === 'completion');
  return found.sort((a, b) => urgency(b) - urgency(a) || b.score - a.score);
}

function open(
  { recent, localOf, now }: Watch,
  baseline: Baseline,
  lead: Standing,
  account: Account,
): Episode {
  const local = localOf(lead.from);
  const isPlain = account.causes.every(({ dimension }) => dimension === 'customer');
  const hasVersion = account.causes.some(({ dimension }) => dimension === 'version');
  return {
    onset: lead.from,
    openedAt: now,
    toldAt: -Infinity,
    lead: { ...lead },
    standing: new Map(),
    returned: new Map(),
    pastExcessUsd: 0,
    shifts: hasVersion ? undefined : new Map(),
    routine: findRoutine(recent.routines, local, lead.index, lead.direction * lead.shift),
    isFirstRun:
      isPlain &&
      !recent.isRelearning &&
      !hasSeen(baseline.seasons, local + 30 * MINUTE) &&
      surgeSince(recent.buckets, lead.from, recent.clock) >= 1.8,
  };
}

function join(episode: Episode, standing: Standing): void {
  const { index, direction, from } = standing;
  const lead = episode.standing.get(episode.lead.index);
  const isFault = GAUGES[index]?.fault === true;
  episode.standing.set(index, standing);
  if (isFault) episode.shifts = undefined;
  if (!GAUGES[index]?.sized) episode.isFirstRun = false;
  const isWorse =
    direction > 0 && lead && (lead.severity === 'info' || (isFault && from > lead.from + 30 * MINUTE));
  if (!lead || isWorse) {
    episode.lead = { ...standing };
    episode.pastExcessUsd = 0;
  }
}

function clear(
  watch: Watch,
  episode: Episode,
  { index, severity }: Standing,
  reason: Cleared['reason'],
): void {
  episode.standing.delete(index);
  const id = GAUGES[index]?.id;
  if (id && severity) watch.emit(clearing(id, { ...watch, about: 'agent' }, reason));
}

/** Gives whether the lead still stands as it did, so that its figures are worth telling again. */
function follow(watch: Watch, baseline: Baseline, episode: Episode): boolean {
  const { buckets, clock } = watch.recent;
  let isLeadStanding = false;
  let leadReturn: number | undefined;
  const inOrder = [...episode.standing.values()].sort(
    (a, b) => Number(b.index === episode.lead.index) - Number(a.index === episode.lead.index),
  );
  for (const standing of inOrder) {
    const { index, direction, customer } = standing;
    const settings = watch.members[index]?.settings;
    const lens = new Lens(baseline, index, direction);
    const since = (time: number): typeof buckets => buckets.filter(({ start }) => start >= time);
    const course =
      settings &&
      courseOf(lens, since(standing.from), standing, minShift(lens.gauge, settings), clock - MIN_RETURN);
    // A gauge that moved less than the lead would take longer to prove its return.
    const followsLead =
      leadReturn !== undefined && lens.weighOf(lens.sweep(since(leadReturn)), customer).score < 3;
    if (course?.state === 'back' || followsLead) {
      if (course?.state === 'back' && index === episode.lead.index) leadReturn = course.from;
      episode.returned.set(index, clock);
      clear(watch, episode, standing, 'recovered');
    } else if (!course || course.state === 'unseen') clear(watch, episode, standing, 'expired');
    else if (course.state === 'standing') {
      standing.shift = course.whole.shift;
      standing.score = course.whole.score;
      isLeadStanding ||= index === episode.lead.index;
    }
  }
  const [heir] = [...episode.standing.values()].sort(
    (a, b) => b.direction - a.direction || b.score - a.score,
  );
  if (heir && !episode.standing.has(episode.lead.index)) episode.lead = { ...heir };
  return isLeadStanding;
}

function close(watch: Watch, baseline: Baseline, episode: Episode): void {
  const { recent } = watch;
  const { onset, shifts, routine } = episode;
  if (shifts) {
    const seen = { local: watch.localOf(onset), length: recent.clock - onset, shifts, times: 1 };
    recent.routines = remember(recent.routines, seen, routine);
  }
  for (const bucket of recent.buckets) if (routine && bucket.start >= onset) learnHour(baseline, bucket);
  watch.hasLearned ||= routine !== undefined;
  recent.buckets = recent.buckets.filter(({ start }) => start < onset);
  for (const trail of recent.roster.trails.values()) trail.count.fill(0);
  recent.pending.clear();
  recent.episode = undefined;
}

/** Judges the agent after new tasks. */
export function judge(watch: Watch, baseline: Baseline, stirred: Stirred): void {
  const { recent } = watch;
  const isLeadStanding = recent.episode ? follow(watch, baseline, recent.episode) : false;
  if (recent.episode?.standing.size === 0) return close(watch, baseline, recent.episode);

  const found = findNew(watch, baseline, stirred);
  const [first] = found;
  if (first && !recent.episode) {
    const account = accountFor(baseline, recent.buckets, first);
    const waited = recent.clock - Math.min(...recent.pending.values());
    if (
      account.isUndecided &&
      account.causes.length === 0 &&
      !GAUGES[first.index]?.fault &&
      waited < MAX_UNDECIDED
    )
      return;
    recent.episode = open(watch, baseline, first, account);
  }
  const { episode } = recent;
  if (!episode) return;
  for (const standing of found) {
    recent.pending.delete(standing.index);
    join(episode, standing);
  }

  for (const { index, direction, shift } of episode.standing.values())
    if (shift > Math.abs(episode.shifts?.get(index) ?? 0)) episode.shifts?.set(index, direction * shift);
  const lead = episode.standing.get(episode.lead.index);
  const { routine } = episode;
  const isUnusual =
    routine &&
    lead &&
    routine.shifts.has(lead.index) &&
    !isWithin(routine, lead.index, lead.direction * lead.shift);
  if (routine && (!episode.shifts || isUnusual || hasOverrun(routine, recent.clock - episode.onset)))
    episode.routine = undefined;
  if (episode.routine) return;

  const isUntold = [...episode.standing.values()].some(({ severity }) => !severity);
  if (isUntold || (isLeadStanding && recent.clock - episode.toldAt >= RETELL_AFTER))
    tell(watch, baseline, episode);
}

/** Ends an episode that has not recovered. An accepted change is learned afresh from the tasks that follow. */
export function endEpisode(watch: Watch, reason: 'accepted' | 'expired'): void {
  const { recent, baseline } = watch;
  const { episode } = recent;
  if (!episode || !baseline) return;
  for (const standing of episode.standing.values()) clear(watch, episode, standing, reason);
  episode.shifts = episode.routine = undefined;
  close(watch, baseline, episode);
  if (reason === 'expired') return;
  Object.assign(recent, { isReady: false, isRelearning: true, buckets: [], roster: emptyRoster() });
  watch.baseline = seedBaseline([], baseline.seasons);
  watch.hasLearned = true;
}

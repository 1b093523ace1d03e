// The life of an episode: gauges join it, return one by one, or are accepted as the new baseline.
import type { Cleared } from '../../../records/signals.ts';
import { floorTo, HOUR, MINUTE } from '../../../records/time.ts';
import { per } from '../../../rollup/sums.ts';
import { clearing } from '../member.ts';
import { type Account, accountFor } from './account.ts';
import { type Baseline, learnHour, type Noise } from './baseline.ts';
import type { Bucket } from './bucket.ts';
import { Lens } from './evidence.ts';
import { at, COST, GAUGES, TAIL, zeros } from './gauges.ts';
import { beginHandover, isJudged } from './handover.ts';
import { isBorneOut, isTooSoon, rateBefore } from './holds.ts';
import { isWide } from './roster.ts';
import { findRoutine, isWithin, remember } from './routines.ts';
import { screen } from './screen.ts';
import { courseOf, findHit, minShift } from './search.ts';
import { hasLeanedDear, hasSeen } from './seasons.ts';
import { type Episode, hasDebutSince, type Recent, type Standing, type Watch } from './state.ts';
import { tell } from './tell.ts';

/** A return must have lasted this long. */
const MIN_RETURN = 3 * MINUTE;
/** How long a signal may wait to learn whether one customer alone has changed. */
const MAX_UNDECIDED = 2 * MINUTE;
const LONG_WINDOW = 5 * MINUTE;
const DEAR_HOUR = 0.3;
const RETELL_AFTER = MINUTE;

/** A long window moves slowly, so an agent with many customers tries those only once in `LONG_WINDOW`. */
function bucketsDue({ buckets, roster, episode, pending, clock }: Recent): readonly Bucket[] {
  const previous = buckets.at(-2)?.end ?? 0;
  const isAllDue = episode || pending.size > 0 || !isWide(roster) || previous < floorTo(clock, LONG_WINDOW);
  return isAllDue ? buckets : buckets.filter(({ start }) => start > clock - LONG_WINDOW);
}

function findNew({ recent, members }: Watch, baseline: Baseline, noises: readonly Noise[]): Standing[] {
  const { buckets, episode, pending, clock } = recent;
  const found: Standing[] = [];
  const [bars, leasts] = [zeros(), zeros()];
  GAUGES.forEach((gauge, index) => {
    const settings = isJudged(recent.handover, index) ? members[index]?.settings : undefined;
    bars[index] = settings?.threshold ?? Infinity;
    leasts[index] = settings ? minShift(gauge, settings) : Infinity;
  });
  const { up, down } = screen(baseline, noises, bucketsDue(recent), bars, leasts);
  if ((up | down) === 0 && pending.size === 0) return found;
  const pause = per(MINUTE, rateBefore(buckets, clock, baseline));
  GAUGES.forEach((gauge, index) => {
    const settings = members[index]?.settings;
    if (!settings || episode?.standing.has(index)) return;
    const since = episode?.returned.get(index);
    const window = since === undefined ? buckets : buckets.filter(({ start }) => start >= since);
    const waitingSince = pending.get(index);
    pending.delete(index);
    for (const direction of gauge.twoSided ? ([1, -1] as const) : ([1] as const)) {
      if (((direction > 0 ? up : down) & (1 << index)) === 0) continue;
      const lens = new Lens(baseline, index, direction);
      const hit = findHit(lens, window, settings, {
        customers: baseline.digest.customers.size,
        pause,
        debut: recent.debut?.at,
        age: baseline.to - baseline.from,
      });
      if (!hit || !isBorneOut(index, direction, hit, window, baseline)) continue;
      pending.set(index, waitingSince ?? clock);
      if (
        clock - (waitingSince ?? clock) < settings.for ||
        isTooSoon(lens, direction, hit, clock, buckets, baseline)
      )
        continue;
      const { from, customer, shift, score } = hit;
      found.push({ index, direction, from, customer, shift, score, severity: undefined });
      break;
    }
  });
  // Harm leads good news, and lost completions lead all.
  const urgency = ({ index, direction }: Standing): number =>
    direction + Number(GAUGES[index]?.factor === 'completion') - Number(index === TAIL) / 2;
  return found.sort((a, b) => urgency(b) - urgency(a) || b.score - a.score);
}

function open(
  { recent, localOf, now }: Watch,
  baseline: Baseline,
  lead: Standing,
  account: Account,
): Episode {
  const local = localOf(lead.from);
  const isNewHour = !recent.isRelearning && !hasSeen(baseline.seasons, localOf(recent.clock) + 30 * MINUTE);
  const mayBeItsHour =
    isNewHour || hasLeanedDear(baseline.seasons, localOf(recent.clock), new Lens(baseline, COST, 1).noise);
  const isDearHour = recent.buckets.some(
    ({ start, allowance }) => start >= lead.from && at(allowance.high, COST) > DEAR_HOUR,
  );
  const rate = rateBefore(recent.buckets, lead.from, baseline);
  const isPlain = account.causes.every(({ dimension }) => dimension === 'customer');
  const hasVersion = account.causes.some(({ dimension }) => dimension === 'version');
  return {
    onset: lead.from,
    openedAt: now,
    toldAt: -Infinity,
    lead: { ...lead },
    mayNarrow: true,
    standing: new Map(),
    returned: new Map(),
    pastExcessUsd: 0,
    likeness: hasVersion ? undefined : { cost: 0, gauges: 0 },
    routine: findRoutine(recent.routines, local, localOf(recent.clock)),
    batch:
      isPlain && (mayBeItsHour || isDearHour)
        ? {
            rateBefore: mayBeItsHour ? Math.min(rate, rateBefore([], lead.from, baseline)) : rate,
            isDearHour,
            isRush: false,
          }
        : undefined,
  };
}

function join(episode: Episode, standing: Standing): void {
  const { index, direction, from } = standing;
  const lead = episode.standing.get(episode.lead.index);
  const isFault = GAUGES[index]?.fault === true;
  episode.standing.set(index, standing);
  if (isFault) episode.likeness = undefined;
  if (!GAUGES[index]?.sized) episode.batch = undefined;
  // The tail says least of what has changed, and a factor that moves much later is another change.
  const isLater = lead && GAUGES[index]?.sized !== 'wholly' && from > lead.from + 30 * MINUTE;
  const isWorse = direction > 0 && lead && (lead.severity === 'info' || lead.index === TAIL || isLater);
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
    const isSparse = index === TAIL && GAUGES[episode.lead.index]?.sized === 'wholly';
    const followsLead =
      leadReturn !== undefined &&
      !isSparse &&
      lens.weighOf(lens.sweep(since(leadReturn)), customer).score < 3;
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
  const { onset, likeness, routine } = episode;
  if (likeness) {
    const seen = {
      local: watch.localOf(onset),
      length: recent.clock - onset,
      isSure: episode.batch?.isRush === true,
      ...likeness,
    };
    recent.routines = remember(recent.routines, seen, routine);
  }
  for (const bucket of recent.buckets) if (routine && bucket.start >= onset) learnHour(baseline, bucket);
  watch.hasLearned ||= routine !== undefined;
  recent.buckets = recent.buckets.filter(({ start }) => start < onset);
  for (const trail of recent.roster.trails.values()) trail.count.fill(0);
  recent.pending.clear();
  recent.episode = undefined;
}

function compareWithRoutine({ recent }: Watch, baseline: Baseline, episode: Episode): void {
  const { likeness, routine, standing, onset } = episode;
  if (!likeness) {
    episode.routine = undefined;
    return;
  }
  const lens = new Lens(baseline, COST, 1);
  const cost = lens.weigh(lens.sweep(recent.buckets.filter(({ start }) => start >= onset)));
  if (Math.abs(cost.shift) > Math.abs(likeness.cost)) likeness.cost = cost.shift;
  const strongest = Math.max(...[...standing.values()].map(({ score }) => score));
  for (const { index, score } of standing.values())
    if (GAUGES[index]?.sized !== 'wholly' && score >= strongest) likeness.gauges |= 1 << index;
  if (
    routine &&
    (hasDebutSince(recent, onset) || !isWithin(routine, likeness.gauges, cost, recent.clock - onset))
  )
    episode.routine = undefined;
}

/** Judges the agent after new tasks. */
export function judge(watch: Watch, baseline: Baseline, noises: readonly Noise[]): void {
  const { recent } = watch;
  const isLeadStanding = recent.episode ? follow(watch, baseline, recent.episode) : false;
  if (recent.episode?.standing.size === 0) return close(watch, baseline, recent.episode);

  const found = findNew(watch, baseline, noises);
  const [first] = found;
  if (first && !recent.episode) {
    const account = accountFor(baseline, recent.buckets, first);
    const waited = recent.clock - Math.min(...recent.pending.values());
    // It is worth the wait only if the other customers will have ended a few tasks by then.
    const others =
      account.undecidedShare * rateBefore(recent.buckets, first.from, baseline) * (MAX_UNDECIDED / MINUTE);
    if (others >= 3 && waited < MAX_UNDECIDED) return;
    recent.episode = open(watch, baseline, first, account);
  }
  const { episode } = recent;
  if (!episode) return;
  for (const standing of found) {
    recent.pending.delete(standing.index);
    join(episode, standing);
  }

  compareWithRoutine(watch, baseline, episode);
  if (episode.routine) return;

  const isUntold = [...episode.standing.values()].some(({ severity }) => !severity);
  if (isUntold || (isLeadStanding && recent.clock - episode.toldAt >= RETELL_AFTER))
    tell(watch, baseline, episode);
}

/** How an episode ends that has lasted too long, if it has. `activeAt` is the time of the agent's latest task. */
export function overdueReason(
  { recent: { episode, clock }, baseline, fleet, now }: Watch,
  activeAt: number,
): 'accepted' | 'expired' | undefined {
  if (!episode || !baseline) return undefined;
  const isGoodNews =
    episode.lead.direction < 0 &&
    [...episode.standing.values()].every(({ severity = 'info' }) => severity === 'info');
  // Good news that has outlasted the whole history says that the history was the exception.
  if (isGoodNews && clock - episode.onset > Math.max(2 * HOUR, baseline.to - baseline.from))
    return 'accepted';
  if (now < episode.openedAt + fleet.accept_after) return undefined;
  return isGoodNews || now - activeAt < 0.75 * fleet.accept_after ? 'accepted' : 'expired';
}

/** Ends an episode that has not recovered. An accepted change is learned afresh from the tasks that follow. */
export function endEpisode(watch: Watch, reason: 'accepted' | 'expired'): void {
  const { recent, baseline } = watch;
  const { episode } = recent;
  if (!episode || !baseline) return;
  if (reason === 'accepted') recent.handover = beginHandover([...episode.standing.keys()], recent.handover);
  for (const standing of episode.standing.values()) clear(watch, episode, standing, reason);
  episode.likeness = episode.routine = undefined;
  close(watch, baseline, episode);
}

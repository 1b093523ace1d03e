// Two spans for one call, where neither is the other's ancestor.
import { MINUTE } from '../records/time.ts';
import { hasRepeats } from './small-lists.ts';
import {
  absorb,
  coincide,
  couldBeSameName,
  haveRivalIds,
  haveSameCounts,
  isMetered,
  type Work,
} from './work.ts';

/** A server's clock can be this far from its client's. */
const CLOCK_SKEW = MINUTE;
/** How many earlier calls with the same key are tried as a twin, for each set of sources. */
const MAX_CANDIDATES = 64;
const MAX_SOURCE_SETS = 16;

interface Pass {
  /** Twins have the same key. With none, the work is left out of this pass. */
  key(work: Work): string | number | undefined;
  matches(a: Work, b: Work): boolean;
  /** How long after its end a call can still find its twin. */
  slack: number;
}

const nameOf = ({ role, name, meter }: Work): string | undefined => (role === 'tool' ? name : meter?.model);
const shareSource = (a: Work, b: Work): boolean => a.sources.some((source) => b.sources.includes(source));

const lookAlike = (a: Work, b: Work): boolean =>
  !shareSource(a, b) &&
  !haveRivalIds(a, b) &&
  coincide(a.node.step, b.node.step) &&
  couldBeSameName(nameOf(a), nameOf(b));

const countAlike = (a: Work, b: Work): boolean =>
  haveSameCounts(a.meter?.usage, b.meter?.usage) && lookAlike(a, b);

const BY_ID: Pass = {
  key: (work) => work.callId,
  // A retry, a cache or a stub can give one id again, but then from the same source and at another time.
  matches: (a, b) =>
    !shareSource(a, b) ||
    (coincide(a.node.step, b.node.step) &&
      (a.role === 'tool'
        ? nameOf(a) === nameOf(b)
        : !a.meter?.usage || !b.meter?.usage || haveSameCounts(a.meter.usage, b.meter.usage))),
  slack: CLOCK_SKEW,
};

/** The surest signs first. */
const BY_LIKENESS: Record<Work['role'], Pass[]> = {
  model: [
    {
      key: ({ meter }) => meter?.usage && `${meter.usage.input} ${meter.usage.output}`,
      matches: countAlike,
      slack: 0,
    },
    { key: ({ meter }) => meter?.usage?.output, matches: countAlike, slack: 0 },
    { key: ({ meter }) => meter?.usage?.input, matches: countAlike, slack: 0 },
    {
      key: ({ error }) => (error === undefined ? 'served' : 'refused'),
      matches: (a, b) => !(isMetered(a.meter) && isMetered(b.meter)) && lookAlike(a, b),
      slack: 0,
    },
  ],
  tool: [{ key: () => '', matches: lookAlike, slack: 0 }],
};

function repeatAnId(works: readonly Work[]): boolean {
  const ids: string[] = [];
  for (const { callId } of works) if (callId !== undefined) ids.push(callId);
  return hasRepeats(ids);
}

/** False where one source told all the calls, one all the tool runs, and no id came twice. */
export function mayHaveTwins(works: readonly Work[]): boolean {
  let ofModels: number | undefined;
  let ofTools: number | undefined;
  for (const { role, sources } of works)
    if (sources[0] !== (role === 'model' ? (ofModels ??= sources[0]) : (ofTools ??= sources[0]))) return true;
  return repeatAnId(works);
}

/** `works` are of one role and in order of start, as the result is. */
export function joinTwins(works: Work[]): Work[] {
  const [first] = works;
  if (!first || works.length < 2) return works;
  let left = repeatAnId(works) ? run(BY_ID, works) : works;
  for (const pass of BY_LIKENESS[first.role]) {
    const isOneSource = first.sources.some((source) => left.every(({ sources }) => sources.includes(source)));
    if (isOneSource) break;
    left = run(pass, left);
  }
  return left;
}

function run(pass: Pass, works: readonly Work[]): Work[] {
  const waiting = new Map<string | number, Map<string, Set<Work>>>();
  return works.filter((work) => {
    const key = pass.key(work);
    if (key === undefined) return true;
    let lanes = waiting.get(key);
    if (!lanes) waiting.set(key, (lanes = new Map()));
    const twin = takeTwin(pass, lanes, work);
    if (twin) absorb(twin, work);
    // Each set of sources has a lane, so that a crowd of calls from one source cannot hide a twin from another.
    const name = (twin ?? work).sources.join();
    if (!lanes.has(name) && lanes.size < MAX_SOURCE_SETS) lanes.set(name, new Set());
    lanes.get(name)?.add(twin ?? work);
    return !twin;
  });
}

/** Removes and gives the match that is nearest in time. */
function takeTwin(pass: Pass, lanes: Map<string, Set<Work>>, work: Work): Work | undefined {
  const { start, end } = work.node.step;
  let best: { twin: Work; lane: Set<Work>; distance: number } | undefined;
  for (const lane of lanes.values()) {
    let tried = 0;
    for (const twin of lane) {
      const { step } = twin.node;
      if (step.end + pass.slack < start) lane.delete(twin);
      else if (++tried > MAX_CANDIDATES || (pass !== BY_ID && shareSource(twin, work))) break;
      else if (pass.matches(twin, work)) {
        const distance = Math.abs(step.start - start) + Math.abs(step.end - end);
        if (!best || distance < best.distance) best = { twin, lane, distance };
      }
    }
  }
  best?.lane.delete(best.twin);
  return best?.twin;
}

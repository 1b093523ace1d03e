// The built-in set's baselines, open incidents and running tasks move to the tables of the one engine.
import { type Baseline, modelOf, restart } from '../../../core/detectors/model/baseline.ts';
import type { Bucket } from '../../../core/detectors/model/bucket.ts';
import { slotOf } from '../../../core/detectors/model/calendar.ts';
import { emptyInbox, addToInbox } from '../../../core/detectors/model/inbox.ts';
import { RESPONSES } from '../../../core/detectors/model/responses.ts';
import type { Sample } from '../../../core/detectors/model/sample.ts';
import { at, costVector, type Summary } from '../../../core/detectors/model/stats.ts';
import { cellOf, emptyTraffic, type Traffic } from '../../../core/detectors/model/traffic.ts';
import { idsOf } from '../../../core/detectors/rules/ids.ts';
import type { Snapshot } from '../../../core/detectors/runaway/measures.ts';
import type { Routine } from '../../../core/detectors/shift/routines.ts';
import { emptySeries, type Incident, type Series, type Shift } from '../../../core/detectors/shift/state.ts';
import type { Scope } from '../../../core/records/dimensions.ts';
import type { Exemplar, Severity } from '../../../core/records/events.ts';
import { signalKey } from '../../../core/records/subjects.ts';
import { HOUR } from '../../../core/records/time.ts';
import type { Profile, Slice, Slices } from '../../../core/rollup/profile.ts';
import type { CostSums } from '../../../core/rollup/sums.ts';
import { ALERTS } from '../../../core/stored/anomalies.ts';
import { engineTables, LIVENESS, runawayTables } from '../../../core/stored/detectors.ts';
import { dropTable, forEachRow, type Migration, type Shard } from '../../store/migration.ts';

/** The detectors of format 1, by position in its vectors. */
const OLD_IDS = [
  ...['cost', 'calls', 'input', 'output', 'cache', 'price', 'fan_out'].map((name) => `mad/${name}`),
  'percentile/task_cost',
  ...['completion', 'outage', 'tool_errors', 'model_errors', 'unpriced'].map((name) => `rate/${name}`),
];
const OLD_MOMENTS = ['count', 'second', 'third', 'fourth', 'pairs', 'near', 'far'] as const;
/** Of a slot of the day: three counts and eight effects, and now fourteen effects. */
const [OLD_SEASON_WIDTH, SEASON_WIDTH] = [11, 17];
const COST_COLUMNS = 10;

interface OldSample extends Pick<
  Sample,
  'key' | 'start' | 'end' | 'abandoned' | 'customer' | 'slices' | 'exemplar'
> {
  figures: number[];
  sums: CostSums;
  descendants: number;
}

interface OldDigest extends Pick<Summary, 'tasks' | 'duration' | 'slices' | 'costs'> {
  descendants: number;
  customers: Map<string, number[]>;
  moments: Record<(typeof OLD_MOMENTS)[number], number[]>;
}

interface OldBaseline extends Pick<Baseline, 'all' | 'from' | 'to'> {
  digest: OldDigest;
  fadedAt: number;
  seasons: { cells: Float32Array | undefined };
  slopes: number[];
  wanderLimits: number[];
}

interface OldBucket extends Pick<Bucket, 'start' | 'end' | 'local' | 'dearest' | 'failure'> {
  digest: OldDigest;
  allowance: Bucket['band'];
  wild: Profile | undefined;
}

interface OldStanding extends Pick<Shift, 'index' | 'direction' | 'from' | 'score'> {
  customer: string | undefined;
  shift: number;
  severity: Severity | undefined;
}

type OldRoutine = Omit<Routine, 'responses'> & { gauges: number };

interface OldEpisode extends Pick<Incident, 'onset' | 'openedAt' | 'returned' | 'pastExcessUsd'> {
  lead: OldStanding;
  standing: Map<number, OldStanding>;
  likeness: { cost: number; gauges: number } | undefined;
  routine: OldRoutine | undefined;
  batch: { rateBefore: number; isRush: boolean } | undefined;
}

interface OldPace extends Pick<Traffic, 'meanPause' | 'deepestLull'> {
  heardAt: number;
  listened: number;
  hour: number;
  habits: Map<number, [tasksPerHour: number, longestPause: number, silences: number]>;
  tasks: number;
  isReported: boolean;
  firedAt: number | undefined;
}

interface OldAgent {
  scope: Scope;
  activeAt: number;
  shown: Set<number>;
  pace: OldPace;
  recent: Pick<Series, 'clock' | 'pending'> & {
    seeds: OldSample[];
    isReady: boolean;
    isRelearning: boolean;
    handover: { kept: number[] } | undefined;
    buckets: OldBucket[];
    roster: { trails: Map<string, { seenAt: number; count: number[]; near: number[]; far: number[] }> };
    debut: Series['changeMarker'];
    episode: OldEpisode | undefined;
    routines: OldRoutine[];
  };
}

/** Its samples were written out as two flat lists. */
interface OldInbox {
  scope: Scope;
  size: number;
  numbers: number[];
  texts: string[];
}

type OldPulse = Record<'heardAt' | 'listened' | 'deafUntil', number>;

interface OldService {
  agents: Set<string>;
  suspects: Map<string, { task: Snapshot; since: number; seenAt: number; reportedBy: string | undefined }>;
  crowd: { tasks: Map<string, { at: number; lesson: Snapshot | undefined }>; since: number | undefined };
  reports: number[];
  mispricedAt: number;
  activeAt: number;
  dueAt: number;
}

const TABLES = engineTables('fleet.agent');
const RUNAWAYS = runawayTables('fleet.runaway');

/** There is one more response, for a rule's own metric. */
const padded = (vector: readonly number[]): number[] => [...vector, 0];
const versionIn = (slices: readonly Slice[]): string =>
  slices.find(({ dimension }) => dimension === 'version')?.value ?? '';

function sampleOf(old: Omit<OldSample, 'sums'>, costs: number[]): Sample {
  const { key, start, end, abandoned, customer, slices, exemplar, figures, descendants } = old;
  const kept = { key, start, end, abandoned, customer, slices, exemplar };
  return {
    ...kept,
    weight: 1,
    version: versionIn(slices),
    values: figures,
    totals: [...costs, descendants, 1],
    unpricedCalls: 0,
    unmeteredCalls: 0,
  };
}

function samplesIn({ size, numbers, texts }: OldInbox): Sample[] {
  return Array.from({ length: size }, () => {
    const [key = '', customer = '', task_id = '', trace_id] = texts.splice(0, 4);
    const [start = 0, end = 0, abandoned, descendants = 0, cost_usd = 0] = numbers.splice(0, 5);
    const [figures, costs] = [numbers.splice(0, OLD_IDS.length), numbers.splice(0, COST_COLUMNS)];
    const slices = Array.from({ length: numbers.shift() ?? 0 }, (): Slice => {
      const [[dimension, value = ''], [runs = 0, errors = 0, cost = 0]] = [
        texts.splice(0, 2),
        numbers.splice(0, 3),
      ];
      return { dimension: dimension as Slice['dimension'], value, tasks: 1, runs, errors, cost };
    });
    const exemplar: Exemplar = { task_id, ...(trace_id && { trace_id }), cost_usd };
    return sampleOf(
      { key, customer, start, end, abandoned: abandoned === 1, descendants, figures, slices, exemplar },
      costs,
    );
  });
}

/** Sub-agent runs were summed over all customers, so each gets its part by tasks. */
function statsOf(tally: readonly number[], { descendants, tasks }: OldDigest): number[] {
  const own = at(tally, 0);
  return [
    ...tally.slice(0, COST_COLUMNS),
    tasks > 0 ? (own * descendants) / tasks : 0,
    own,
    ...tally.slice(COST_COLUMNS),
    0,
    0,
  ];
}

const customersOf = (digest: OldDigest): Map<string, number[]> =>
  new Map([...digest.customers].map(([name, tally]) => [name, statsOf(tally, digest)]));

function summaryOf({ tasks, duration, slices, costs, moments }: OldDigest): Summary {
  // The two new covariances are learned from now on, and the pooled variance is at least the plain one.
  const flat = padded(moments.count).flatMap((_, index) => [
    ...OLD_MOMENTS.map((name) => moments[name][index] ?? 0),
    0,
    0,
    moments.second[index] ?? 0,
  ]);
  return {
    tasks,
    duration,
    slices,
    costs,
    moments: flat,
    unpricedCalls: 0,
    unmeteredCalls: 0,
    sampledSpans: 0,
  };
}

function baselineOf({
  digest,
  all,
  from,
  to,
  fadedAt,
  seasons: { cells },
  slopes,
  wanderLimits,
}: OldBaseline): Baseline {
  const seasons = cells && new Float32Array((cells.length / OLD_SEASON_WIDTH) * SEASON_WIDTH);
  for (let slot = 0; cells && slot * OLD_SEASON_WIDTH < cells.length; slot++)
    seasons?.set(cells.subarray(slot * OLD_SEASON_WIDTH, (slot + 1) * OLD_SEASON_WIDTH), slot * SEASON_WIDTH);
  const learned = { summary: summaryOf(digest), customers: customersOf(digest), all: statsOf(all, digest) };
  return {
    ...learned,
    hourlyTasks: new Map(),
    from,
    to,
    decayedAt: fadedAt,
    seasons,
    slopes: [at(slopes, 2), 0],
    betweenLimits: padded(wanderLimits),
  };
}

function bucketOf({ digest, allowance: { centre, low, high }, wild, ...kept }: OldBucket): Bucket {
  const band = { centre: padded(centre), low: padded(low), high: padded(high) };
  return {
    ...kept,
    versions: new Map([['', customersOf(digest)]]),
    summary: summaryOf(digest),
    band,
    outliers: wild,
  };
}

/** A version that the baseline knows is no recent release. */
function versionsOf({ buckets, debut }: OldAgent['recent'], usual: Slices | undefined): Series['versions'] {
  const versions: Series['versions'] = new Map();
  for (const [key, { dimension, value }] of usual ?? [])
    if (dimension === 'version') versions.set(value, { from: debut?.key === key ? debut.at : 0, to: 0 });
  for (const { digest, start, end } of buckets)
    for (const [key, { dimension, value }] of digest.slices)
      if (dimension === 'version')
        versions.set(value, {
          from: debut?.key === key ? debut.at : (versions.get(value)?.from ?? start),
          to: end,
        });
  return new Map([...versions].sort(([, a], [, b]) => b.to - a.to).slice(0, 6));
}

const routineOf = ({ gauges, ...kept }: OldRoutine): Routine => ({ ...kept, responses: gauges });

function incidentOf({
  onset,
  openedAt,
  returned,
  pastExcessUsd,
  lead,
  standing,
  likeness,
  routine,
  batch,
}: OldEpisode): Incident {
  const shiftOf = ({
    index,
    direction,
    from,
    score,
    customer,
    shift,
    severity,
  }: OldStanding): [number, Shift] => {
    const group =
      customer === undefined ? undefined : { dimension: 'customer' as const, value: customer, isNew: false };
    return [
      index,
      {
        index,
        direction,
        from,
        score,
        group,
        size: shift,
        hasEased: false,
        sent: severity && { rule: OLD_IDS[index] ?? '', at: openedAt, severity },
      },
    ];
  };
  return {
    onset,
    openedAt,
    returned,
    pastExcessUsd,
    sentAt: 0,
    shifts: new Map([...standing.values()].map(shiftOf)),
    lead: lead.index,
    earlierLead: undefined,
    isIntermittent: false,
    pattern: likeness && { cost: likeness.cost, responses: likeness.gauges },
    routine: routine && routineOf(routine),
    // Format 1 counted tasks a minute. Where it had ruled out a batch, no traffic makes a rush.
    usualRate: batch ? 60 * batch.rateBefore : Infinity,
    isBatch: batch?.isRush ?? false,
  };
}

/** Format 1 kept a mean for each hour of the day, which stands in for that hour on each day of the ring. */
function trafficOf(pace: OldPace, age: number): Traffic {
  const { heardAt, listened, meanPause, deepestLull, habits, firedAt } = pace;
  const traffic = {
    ...emptyTraffic(),
    arrivedAt: heardAt,
    inputTime: listened,
    meanPause,
    deepestLull,
    isSilenceReported: pace.isReported,
  };
  traffic.silence = firedAt === undefined ? undefined : { rule: 'rate/silence', firedAt };
  if (heardAt === 0) return traffic;
  // The next task begins a new hour, and so has what is usual worked out.
  traffic.hour = pace.hour / HOUR - 1;
  traffic.firstHour = traffic.hour - Math.min(7 * 24 + 2, Math.floor(age / HOUR));
  traffic.usual.mean = traffic.usual.average = HOUR / Math.max(1, meanPause);
  for (let hour = traffic.firstHour; hour <= traffic.hour; hour++) {
    const [tasks = 0, pause = 0] = habits.get(slotOf(hour * HOUR, 24)) ?? [];
    // Its peak is not known, so it is taken to be that of a job which starts all its tasks at once.
    traffic.highestRate = Math.max(traffic.highestRate, 4 * tasks);
    traffic.hours.set([tasks, 4 * tasks, pause], cellOf(hour, 0));
  }
  return traffic;
}

function seriesOf(
  { scope, activeAt, shown, pace, recent }: OldAgent,
  baseline: Baseline | undefined,
): Series {
  const series = emptySeries(scope, '');
  for (const [name, { seenAt, count, near, far }] of recent.roster.trails)
    series.customers.known.set(name, {
      seenAt,
      count: padded(count),
      near: padded(near),
      far: padded(far),
    });
  for (const index of shown)
    series.published.metrics.set(OLD_IDS[index] ?? '', RESPONSES[index]?.metric ?? '');
  // After an accepted change the baseline is younger than the agent, whose hours then say how old it is.
  const age = Math.max(
    baseline ? recent.clock - baseline.from : 0,
    recent.isRelearning ? pace.habits.size * HOUR : 0,
  );
  return {
    ...series,
    activeAt,
    clock: recent.clock,
    closedAt: recent.isRelearning || recent.handover ? (baseline?.from ?? 0) : 0,
    seeds: recent.seeds.map((old) => sampleOf(old, costVector(old.sums))),
    hasHistory: recent.isReady || recent.isRelearning,
    buckets: recent.buckets.map(bucketOf),
    versions: versionsOf(recent, baseline?.summary.slices),
    changeMarker: recent.debut,
    // Nothing is known of the windows' scores, so all are scanned.
    bounds: series.bounds.fill(Infinity),
    pending: recent.pending,
    incident: recent.episode && incidentOf(recent.episode),
    routines: recent.routines.map(routineOf),
    traffic: trafficOf(pace, age),
  };
}

function migrateRules({ store }: Shard): void {
  forEachRow<OldAgent>(store, 'fleet.agent', (agent, key) => {
    const old = store.table<OldBaseline>('fleet.baseline').get(key);
    const baseline = old && baselineOf(old);
    const series = seriesOf(agent, baseline);
    const { handover } = agent.recent;
    // An accepted change kept the old baseline until a new one had its tasks. Now it is restarted at once.
    if (baseline && handover)
      restart(modelOf(baseline, RESPONSES), (index) => handover.kept.includes(index), series.clock);
    store.table(TABLES.series).put(key, series);
    if (baseline) store.table(TABLES.baselines).put(key, baseline);
  });
  forEachRow<OldInbox>(store, 'fleet.inbox', (old, key) => {
    const inbox = emptyInbox(old.scope);
    for (const sample of samplesIn(old)) addToInbox(inbox, sample);
    store.table(TABLES.inbox).put(key, inbox);
  });
  forEachRow<OldService>(store, 'fleet.runaway', ({ crowd, suspects: candidates, ...kept }, key) => {
    const maxima = new Map(
      [...crowd.tasks].map(([task, record]) => [task, { at: record.at, ended: record.lesson }]),
    );
    store
      .table(RUNAWAYS.services)
      .put(key, { ...kept, shape: '', candidates, maxima, correlatedSince: crowd.since });
  });
  forEachRow<OldPulse>(store, LIVENESS.name, ({ heardAt, listened, deafUntil }, key) =>
    store.table(LIVENESS).put(key, { arrivedAt: heardAt, inputTime: listened, gapEndedAt: deafUntil }),
  );
  forEachRow<unknown>(store, 'fleet.envelope', (envelope, key) =>
    store.table(RUNAWAYS.envelopes.name).put(key, envelope),
  );
  for (const table of ['agent', 'baseline', 'inbox', 'runaway', 'envelope'])
    dropTable(store, `fleet.${table}`);
}

/** A signal of a detector that does not run is cleared at start, so those of the renamed ones take their new ids. */
function renameSignals({ store, settings: { detectors } }: Shard): void {
  const renamed = (rule: string): string => idsOf(rule).find((id) => id in detectors.builtIn) ?? rule;
  for (const key of store.keys(ALERTS)) {
    const alert = store.table(ALERTS).get(key);
    if (!alert) continue;
    for (const [before, signal] of new Map(alert.signals)) {
      const rule = renamed(signal.firing.rule);
      if (rule === signal.firing.rule) continue;
      for (const firing of [signal.firing, signal.milder?.firing])
        if (firing) Object.assign(firing, { rule, reading: { ...firing.reading, detector: rule } });
      const notice = alert.notices.get(before);
      alert.signals.delete(before);
      alert.signals.set(signalKey(signal.firing), signal);
      if (notice) alert.notices.set(signalKey(signal.firing), notice);
    }
    store.table(ALERTS).put(key, alert);
  }
}

export const detectors: Migration = {
  state: { rules: migrateRules, anomalies: renameSignals },
  envelope(envelope) {
    if (envelope.operator === 'fleet.runaway')
      return [{ ...envelope, message: { small: new Map(), tasks: [envelope.message] } }];
    if (envelope.operator !== 'fleet.agent') return [envelope];
    const { scope, sample } = envelope.message as { scope?: Scope; sample: OldSample };
    return [
      scope
        ? {
            ...envelope,
            message: { scope, service: scope.service, sample: sampleOf(sample, costVector(sample.sums)) },
          }
        : envelope,
    ];
  },
};

// A shard gets a forget once from each shard of the stage before, after that shard's other records about the value. At
// the last copy it erases its state, and passes the forget on to the next stage and to the views.
import type { Database } from 'better-sqlite3';
import { coreSettingsOf } from '../../config/schema.ts';
import type { Sink } from '../../core/engine/stage.ts';
import type { Forget } from '../../core/records/forgetting.ts';
import { stepsEraser } from '../../core/tasks/forgetting.ts';
import { createTopology, STAGES } from '../../core/topology.ts';
import type { DiskStore } from '../../storage/store/cached-table.ts';
import { Meta } from '../../storage/store/meta.ts';
import { wallClock } from '../../support/wall-clock.ts';
import { eraseState, type Remaining } from '../forgetting.ts';
import type { AnyRecord } from './forward.ts';
import type { HeldEnvelopes } from './held-envelopes.ts';
import type { JobContext } from './job.ts';
import type { ClusterConfig, StageSpec } from './plan.ts';
import { shardsOf } from './topics.ts';

/** The table that counts, by a forget's id, how many copies have arrived. */
const ARRIVALS = 'forgets';
/** The row of that table that a shard has once it has erased anything. */
const HAS_ERASED = 'erased';

/** A shard tells the views where the text is left in its own state. */
type ShardForget = Forget & { remaining?: Remaining };

export const isForget = (record: AnyRecord): record is ShardForget => record.kind === 'forget';

export const hasErased = (store: DiskStore): boolean => store.table(ARRIVALS).get(HAS_ERASED) !== undefined;

/** Call it after a step that has reached `time`. It changes `sink`, and says whether it has erased anything. */
export function forgetInShard(
  { shared }: Pick<JobContext, 'shared'>,
  { name, stage }: Pick<StageSpec, 'name' | 'stage'>,
  store: DiskStore,
  held: HeldEnvelopes,
  sink: Sink<AnyRecord>,
  time: number,
): boolean {
  const forgetRecords = sink.published.filter(isForget);
  if (forgetRecords.length === 0) return false;
  sink.published = sink.published.filter((output) => !isForget(output));
  sink.emitted = sink.emitted.filter(({ record }) => !isForget(record));
  const previous = STAGES[STAGES.indexOf(stage) - 1];
  const senders = previous ? shardsOf(shared.config.service.cluster, previous) : 1;
  let isErased = false;
  for (const forget of forgetRecords) {
    const count = (store.table<number>(ARRIVALS).get(forget.id) ?? 0) + 1;
    if (count < senders) {
      store.table<number>(ARRIVALS).put(forget.id, count);
      continue;
    }
    store.table(ARRIVALS).delete(forget.id);
    store.table<number>(ARRIVALS).put(HAS_ERASED, 1);
    const remaining = eraseState(store, stage, forget).map(({ place, rows }) => ({
      place: `${place} of the shard ${name}`,
      rows,
    }));
    // Steps that came before the forget may still wait, if their source's clock is ahead.
    if (!previous) held.erase(stepsEraser(forget));
    // New operators have no caches from which to write the value back.
    shared.topology = createTopology(coreSettingsOf(shared.config));
    sink.published.push({ ...forget, remaining } as Forget);
    sink.emitted.push({ at: time, from: '', record: forget });
    isErased = true;
  }
  return isErased;
}

/**
 * Notes that a view has read one shard's copy of a forget. At the last, it gives what all shards have left. The last
 * stage writes its copy to both topics.
 */
export function noteForgetInView(
  database: Database,
  { id, issuedAt, remaining: own = [] }: ShardForget,
  { service }: ClusterConfig,
): Remaining | undefined {
  const meta = new Meta<{ forgets: Map<string, { count: number; remaining: Remaining }> }>(database);
  const arrivals = meta.get(ARRIVALS) ?? new Map<string, never>();
  const earlier = arrivals.get(id) ?? { count: 0, remaining: [] };
  const count = earlier.count + 1;
  const remaining = [...new Map([...earlier.remaining, ...own].map((one) => [one.place, one])).values()];
  // A view that is filled again finds an old one only among the events, which are kept for longer.
  const isOld = wallClock.now() - issuedAt > service.cluster.retention;
  const isLast = isOld || count === STAGES.reduce((sum, stage) => sum + shardsOf(service.cluster, stage), 1);
  if (isLast) arrivals.delete(id);
  else arrivals.set(id, { count, remaining });
  meta.set(ARRIVALS, arrivals);
  return isLast ? remaining : undefined;
}

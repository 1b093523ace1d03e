// A shard gets a forget once from each shard of the stage before, after that shard's other records about the value. At
// the last copy it erases its state, and passes the forget on to the next stage and to the views.
import type { Database } from 'better-sqlite3';
import { coreSettingsOf } from '../../config/schema.ts';
import type { Sink } from '../../core/engine/stage.ts';
import type { Forget } from '../../core/records/forgetting.ts';
import { stepsEraser } from '../../core/tasks/forgetting.ts';
import { createTopology, STAGES, type StageName } from '../../core/topology.ts';
import type { DiskStore } from '../../storage/store/cached-table.ts';
import { Meta } from '../../storage/store/meta.ts';
import { wallClock } from '../../support/wall-clock.ts';
import { eraseState } from '../forgetting.ts';
import type { AnyRecord } from './forward.ts';
import type { HeldEnvelopes } from './held-envelopes.ts';
import type { JobContext } from './job.ts';
import type { ClusterConfig } from './plan.ts';
import { shardsOf } from './topics.ts';

/** The table that counts, by a forget's id, how many copies have arrived. */
const ARRIVALS = 'forgets';

export const isForget = (record: AnyRecord): record is Forget => record.kind === 'forget';

/** Call it after a step that has reached `time`. It changes `sink`, and says whether it has erased anything. */
export function forgetInShard(
  { shared, log }: Pick<JobContext, 'shared' | 'log'>,
  stage: StageName,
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
  let hasErased = false;
  for (const forget of forgetRecords) {
    const count = (store.table<number>(ARRIVALS).get(forget.id) ?? 0) + 1;
    if (count < senders) {
      store.table<number>(ARRIVALS).put(forget.id, count);
      continue;
    }
    store.table(ARRIVALS).delete(forget.id);
    const remaining = eraseState(store, stage, forget);
    if (remaining.length > 0)
      log.warn({ remaining }, 'The text of a forgotten value is still in some rows of this shard.');
    // Steps that came before the forget may still wait, if their source's clock is ahead.
    if (!previous) held.erase(stepsEraser(forget));
    // New operators have no caches from which to write the value back.
    shared.topology = createTopology(coreSettingsOf(shared.config));
    sink.published.push(forget);
    sink.emitted.push({ at: time, from: '', record: forget });
    hasErased = true;
  }
  return hasErased;
}

/** Notes that a view has read a forget, and says whether that was the last. The last stage writes it to both topics. */
export function isLastForView(
  database: Database,
  { id, issuedAt }: Forget,
  { service }: ClusterConfig,
): boolean {
  const meta = new Meta<{ forgets: Map<string, number> }>(database);
  const arrivals = meta.get(ARRIVALS) ?? new Map<string, number>();
  const count = (arrivals.get(id) ?? 0) + 1;
  // A view that is filled again finds an old one only among the events, which are kept for longer.
  const isOld = wallClock.now() - issuedAt > service.cluster.retention;
  const isLast = isOld || count === STAGES.reduce((sum, stage) => sum + shardsOf(service.cluster, stage), 1);
  if (isLast) arrivals.delete(id);
  else arrivals.set(id, count);
  meta.set(ARRIVALS, arrivals);
  return isLast;
}

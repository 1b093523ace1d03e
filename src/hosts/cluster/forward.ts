// Turns a job's records into batches for the shards of a stage.
import { splitByShard } from '../../core/engine/shards.ts';
import type { Envelope, Stage, Stamped } from '../../core/engine/stage.ts';
import type { StageName, Topology } from '../../core/topology.ts';
import type { Write } from '../../kafka/writer.ts';
import { packEnvelopes } from './envelopes.ts';
import type { SharedContext } from './job.ts';
import { type StageContents, toBatch } from './batches.ts';
import { shardsOf, topicOf } from './topics.ts';
import type { TimeMark } from './watermark.ts';

export interface AnyRecord {
  kind: string;
}

/** The host moves records between the stages without knowing their types. */
export const stageOf = (topology: Topology, name: StageName): Stage<AnyRecord, AnyRecord> =>
  topology[name] as unknown as Stage<AnyRecord, AnyRecord>;

/** One batch for each shard of a stage: its records, added up as far as they can be, and the sender's mark. */
export function forward(
  shared: SharedContext,
  sender: string,
  to: StageName,
  records: readonly Stamped<AnyRecord>[],
  mark: TimeMark,
): Write[] {
  return deliver(shared, sender, to, stageOf(shared.topology, to).route(records), mark);
}

/** The same for messages that have their keys. Without a mark, a shard that gets none gets no batch. */
export function deliver(
  { topology, config }: SharedContext,
  sender: string,
  to: StageName,
  messages: Envelope[],
  mark?: TimeMark,
): Write[] {
  const { cluster } = config.service;
  const stage = stageOf(topology, to);
  return splitByShard(stage.combine(messages), shardsOf(cluster, to)).flatMap((envelopes, partition) => {
    if (!mark && envelopes.length === 0) return [];
    const contents: StageContents = mark ? { mark } : {};
    if (envelopes[0]) contents.envelopes = { firstAt: envelopes[0].at, bytes: packEnvelopes(envelopes) };
    return toBatch({ topic: topicOf(cluster, `to-${to}`), partition }, sender, contents);
  });
}

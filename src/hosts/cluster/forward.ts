import { splitByShard } from '../../core/engine/shards.ts';
import type { Stage, Stamped } from '../../core/engine/stage.ts';
import type { StageName, Topology } from '../../core/topology.ts';
import type { Write } from '../../kafka/writer.ts';
import { packEnvelopes } from './envelopes.ts';
import type { Workshop } from './job.ts';
import { type StageContents, toParcel } from './parcels.ts';
import { shardsOf, topicOf } from './topics.ts';
import type { Mark } from './watermark.ts';

export interface AnyRecord {
  kind: string;
}

/** The host moves records between the stages without knowing their types. */
export const stageOf = (topology: Topology, name: StageName): Stage<AnyRecord, AnyRecord> =>
  topology[name] as unknown as Stage<AnyRecord, AnyRecord>;

/** One parcel for each shard of a stage: its records, added up as far as they can be, and the sender's mark. */
export function forward(
  { topology, config }: Workshop,
  sender: string,
  to: StageName,
  records: readonly Stamped<AnyRecord>[],
  mark: Mark,
): Write[] {
  const { cluster } = config.service;
  const stage = stageOf(topology, to);
  return splitByShard(stage.route(records), shardsOf(cluster, to)).map((routed, partition) => {
    const envelopes = stage.combine(routed);
    const contents: StageContents = { mark };
    if (envelopes[0]) contents.envelopes = { firstAt: envelopes[0].at, bytes: packEnvelopes(envelopes) };
    return toParcel({ topic: topicOf(cluster, `to-${to}`), partition }, sender, contents);
  });
}

import { EVERY_SHARD } from './operator.ts';
import type { Envelope } from './stage.ts';

/** FNV-1a over code units. Stored state is placed by it, so it may never change. */
export function shardOf(key: string, shards: number): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ key.charCodeAt(index), 0x01000193);
  return Math.abs(hash % shards);
}

/** The envelopes of each shard. */
export function splitByShard(envelopes: Envelope[], shards: number): Envelope[][] {
  if (shards === 1) return [envelopes];
  const split = Array.from({ length: shards }, (): Envelope[] => []);
  for (const envelope of envelopes) {
    if (envelope.key === EVERY_SHARD) for (const shard of split) shard.push(structuredClone(envelope));
    else split[shardOf(envelope.key, shards)]?.push(envelope);
  }
  return split;
}

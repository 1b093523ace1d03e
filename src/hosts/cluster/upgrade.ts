// The first record in a new format ends the earlier release's use of the topics. So nothing is written until that
// release has stopped and every shard is known to migrate.
import Database from 'better-sqlite3';
import { SECOND } from '../../core/records/time.ts';
import { FORMAT_VERSION } from '../../core/stored/version.ts';
import { Connection, type TopicPartition } from '../../kafka/connection.ts';
import { COORDINATOR_TIMEOUT, retrying } from '../../kafka/errors.ts';
import { edgeOffset, recordsFrom } from '../../kafka/reader.ts';
import { Failure, messageOf } from '../../support/errors.ts';
import type { Log } from '../../support/log.ts';
import { ChangelogStore } from './changelog-store.ts';
import { KINDS, readSmall } from './changelog.ts';
import { readPart } from './format.ts';
import { protocolOf } from './membership.ts';
import { type ClusterConfig, stageJobs, type StageSpec } from './plan.ts';
import type { ClusterSettings } from '../../config/sections/cluster.ts';
import { migrateState, type StageCheckpoint } from './stage-job.ts';
import { prefixOf, topicOf } from './topics.ts';

const FIRST_LOOK_BACK = 64;

/** Of the partition's last records; 0 if it has none. */
async function lastFormat(connection: Connection, source: TopicPartition): Promise<number> {
  const end = await retrying(COORDINATOR_TIMEOUT, () => edgeOffset(connection, source, 'latest'));
  for (let back = FIRST_LOOK_BACK; ; back *= 16) {
    let format = 0;
    for await (const { value } of recordsFrom(connection, source, Math.max(0, end - back)))
      format = Math.max(format, readPart(value)?.format ?? 0);
    if (format > 0 || back >= end) return format;
  }
}

/** Every job that starts writes to the checkpoints first. */
async function clusterFormat(connection: Connection, cluster: ClusterSettings): Promise<number> {
  const topic = topicOf(cluster, 'checkpoints');
  let format = 0;
  for (let partition = 0; partition < cluster.partitions && format < FORMAT_VERSION; partition++)
    format = Math.max(format, await lastFormat(connection, { topic, partition }));
  return format;
}

/** An instance that was killed stays a member until its session times out. */
async function awaitEarlierRelease(connection: Connection, cluster: ClusterSettings): Promise<void> {
  const id = prefixOf(cluster);
  const deadline = performance.now() + cluster.session_timeout + 5 * SECOND;
  for (;;) {
    const { groups } = await retrying(COORDINATOR_TIMEOUT, () =>
      connection.call(`describe group ${id}`, async () =>
        (await connection.coordinator('group', id)).describeGroups({ groupIds: [id] }),
      ),
    );
    const [group] = groups;
    if (!group || group.members.length === 0 || group.protocol === protocolOf(FORMAT_VERSION)) return;
    if (performance.now() > deadline) {
      throw new Failure(
        `The cluster ${cluster.id} still has instances of an earlier release (${group.members.length}), which cannot read what this one writes. Stop them all, and then start this one. Nothing was changed.`,
      );
    }
    await new Promise((resolve) => setTimeout(resolve, SECOND / 2));
  }
}

async function tryMigration(connection: Connection, spec: StageSpec, config: ClusterConfig): Promise<void> {
  // With no name, SQLite makes a temporary file and removes it.
  const scratch = new Database('').exec('begin');
  try {
    const changelog = new ChangelogStore(scratch, spec.stage);
    let checkpoint: StageCheckpoint | undefined;
    for await (const record of recordsFrom(connection, spec.changelog, 0)) {
      if (String(record.key) === KINDS.checkpoint + spec.name)
        checkpoint = readSmall(record.value) ?? checkpoint;
      else changelog.restore(record);
    }
    try {
      migrateState(spec, await changelog.open(() => {}), checkpoint, config);
    } catch (error) {
      throw new Failure(`${messageOf(error)} Nothing was changed, so the earlier release can go on.`);
    }
  } finally {
    scratch.close();
  }
}

/** Throws unless this release may begin to write. Each job then migrates its own shard as it starts. */
export async function checkUpgrade(config: ClusterConfig, log: Log): Promise<void> {
  const { cluster } = config.service;
  const connection = new Connection(cluster);
  try {
    const format = await clusterFormat(connection, cluster);
    if (format === 0 || format === FORMAT_VERSION) return;
    log.info({ from: format, to: FORMAT_VERSION }, `Migrating the cluster ${cluster.id} to a newer format.`);
    await awaitEarlierRelease(connection, cluster);
    for (const spec of stageJobs(cluster)) await tryMigration(connection, spec, config);
  } finally {
    connection.close();
  }
}

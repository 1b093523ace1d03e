import { expect, test } from 'vitest';
import { checkView, replayed } from '../../bench/cluster/trial.ts';
import { parseConfig } from '../../src/config/load.ts';
import { MINUTE } from '../../src/core/records/time.ts';
import { FORMAT_VERSION } from '../../src/core/stored/version.ts';
import { toParts } from '../../src/hosts/cluster/format.ts';
import { clusterTopics, prefixOf } from '../../src/hosts/cluster/topics.ts';
import { checkUpgrade } from '../../src/hosts/cluster/upgrade.ts';
import { Group } from '../../src/kafka/group.ts';
import { Transactions } from '../../src/kafka/transactions.ts';
import { counted, rigOn } from '../support/cluster.ts';
import { sharedKafka, uniqueName } from '../support/kafka.ts';
import { eventually } from '../support/process.ts';
import { otlpProtobuf, span } from '../support/spans.ts';
import { CLUSTER, readFixture, RULES, SPANS, STOPPED_AT } from '../support/stored-formats.ts';

/** Puts each record at the offset that it had. A commit's marker takes one, so empty commits fill the gaps. */
async function load(kafka, topic, { partition, records }) {
  const transactions = await Transactions.fence(kafka.connect(), uniqueName('loader'));
  const run = [];
  let next = 0;
  const commit = () => transactions.commit([{ topic, partition, records: run.splice(0) }]);
  for (const { offset = next, key, value } of records) {
    for (; next < offset; next++) await commit();
    run.push({ key, value });
    next++;
  }
  await commit();
}

const VERSIONS = Array.from({ length: FORMAT_VERSION }, (_, index) => index + 1);

test.for(VERSIONS)('a cluster goes on from topics in format %i', async (version, context) => {
  const kafka = await sharedKafka(context);
  const { exported, partitions } = readFixture('cluster', version);
  const rig = rigOn(kafka, CLUSTER, RULES);
  for (const topic of clusterTopics(parseConfig(rig.config).service.cluster)) await kafka.createTopic(topic);
  await Promise.all(partitions.map((saved) => load(kafka, `${rig.id}.internal.${saved.role}`, saved)));
  rig.setClock(SPANS.at(-1).end + 5 * MINUTE);
  const [instance] = await rig.start(1);

  const repeated = SPANS.filter(({ end }) => end > STOPPED_AT - 10 * MINUTE && end <= STOPPED_AT);
  const rest = [...SPANS.filter(({ end }) => end > STOPPED_AT), span({ end: SPANS.at(-1).end + 3 * MINUTE })];
  expect((await instance.send(otlpProtobuf([...repeated, ...rest]))).status).toBe(200);
  const expected = replayed([...SPANS, rest.at(-1)], RULES);
  await eventually(() => checkView(instance, expected, repeated.length));

  const { subject } = exported.find(({ data }) => !data.scope.trace_id);
  await eventually(async () => {
    const events = [...exported, ...(await kafka.readJson(`${rig.id}.anomalies`))];
    const own = events.filter((event) => event.subject === subject);
    expect(own.map(({ id }) => id)).toEqual(own.map((_, index) => `${subject}-${index + 1}`));
    expect(own.at(-1).data.reason).toBe('recovered');
  });
  expect(await instance.get('/v1/verdict?agent=paused-agent')).toMatchObject({ action: 'kill' });
  expect((await instance.get('/v1/silences')).silences).toHaveLength(1);
  await instance.post('/v1/resume', { scope: { agent: 'paused-agent' } });
  await eventually(async () =>
    expect(await instance.get('/v1/verdict?agent=paused-agent')).toMatchObject({ action: 'none' }),
  );
  expect(await counted([instance], 'burnline_dropped_total')).toBe(0);

  const [newer] = toParts(Buffer.from('whatever the next format holds'));
  newer[4] = FORMAT_VERSION + 1;
  await kafka.produce(`${rig.id}.internal.to-rules`, [newer]);
  // Its last words can arrive after the news of its exit.
  await eventually(() => {
    expect(instance.isRunning).toBe(false);
    expect(instance.log).toContain(`hold format ${FORMAT_VERSION + 1}, and this burnline reads`);
  });
});

test('an upgrade writes nothing while the earlier release runs, or if a shard cannot be migrated', async (context) => {
  const kafka = await sharedKafka(context);
  const rig = rigOn(kafka, { ...CLUSTER, session_timeout: '6s' }, RULES);
  const { cluster } = parseConfig(rig.config).service;
  const { partitions } = readFixture('cluster', 1);
  const account = partitions
    .flatMap(({ records }) => records)
    .find(({ key }) => key?.startsWith('v["budgets",'));
  account.value = Buffer.concat([account.value.subarray(0, 9), Buffer.from([0xc0])]);
  for (const topic of clusterTopics(cluster)) await kafka.createTopic(topic);
  const stored = partitions.filter(({ role }) => role === 'checkpoints' || role === 'rules-state');
  await Promise.all(stored.map((saved) => load(kafka, `${rig.id}.internal.${saved.role}`, saved)));
  const contents = () => Promise.all(clusterTopics(cluster).map(({ name }) => kafka.read(name)));
  const before = await contents();

  let joined;
  const isMember = new Promise((resolve) => (joined = resolve));
  const assign = (members) => new Map([...members.keys()].map((id) => [id, Buffer.from('')]));
  const earlier = new Group(kafka.settings, {
    id: prefixOf(cluster),
    sessionTimeout: 30_000,
    outages: { failed() {}, recovered() {} },
    protocol: {
      type: 'burnline',
      name: 'format-1',
      metadata: () => Buffer.from(''),
      assign,
      assigned: joined,
    },
  });
  await isMember;
  const upgrade = () =>
    checkUpgrade(
      {
        ...parseConfig(rig.config),
        service: { ...parseConfig(rig.config).service, cluster: { ...cluster, session_timeout: 0 } },
      },
      { info() {} },
    );
  await expect(upgrade())
    .rejects.toThrow('still has instances of an earlier release (1)')
    .finally(() => earlier.leave());
  await expect(upgrade()).rejects.toThrow(
    /Cannot migrate the shard rules\.\d from format 1.*Nothing was changed/,
  );
  expect(await contents()).toEqual(before);
});

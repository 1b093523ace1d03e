import { expect, test } from 'vitest';
import { MINUTE } from '../../src/core/records/time.ts';
import { rigOn } from '../support/cluster.ts';
import { placesWith } from '../support/forgetting.ts';
import { sharedKafka } from '../support/kafka.ts';
import { eventually } from '../support/process.ts';
import { otlpProtobuf, task } from '../support/spans.ts';

const GONE = 'zebra-holdings';

test("a value that one instance is asked to forget leaves every instance's folder", async (context) => {
  const sections = {
    processors: { rollup: { lateness: '1s' } },
    budgets: { each: { by: ['customer'], limit_usd: 0.01, mode: 'enforce' } },
  };
  const instances = await rigOn(await sharedKafka(context), {}, sections).start(2);
  const [first, second] = instances;
  const start = Date.now() - MINUTE;
  const tasksOf = (customer) => Array.from({ length: 10 }, () => task({ start, customer })).flat();
  await first.send(otlpProtobuf([...tasksOf(GONE), ...tasksOf('stays')]));
  await eventually(async () =>
    expect((await second.get(`/v1/verdict?customer=${GONE}`)).action).not.toBe('none'),
  );
  // These are still on their way when the order comes.
  await second.send(otlpProtobuf(tasksOf(GONE)));
  const result = await (await first.post('/v1/forget', { scope: { customer: GONE } })).json();
  expect(result).toMatchObject({ dry_run: false, remaining: [] });
  for (const instance of instances) {
    await eventually(async () => {
      const { groups } = await instance.get('/v1/report?by=customer');
      expect(groups.map(({ key, cost_usd, tasks }) => [key.customer, cost_usd, tasks])).toEqual([
        ['(forgotten)', 0.14, 20],
        ['stays', 0.07, 10],
      ]);
      expect(placesWith(instance.dataDir, GONE)).toEqual([]);
    }, 60_000);
    expect((await instance.get(`/v1/verdict?customer=${GONE}`)).action).toBe('none');
    expect(instance.log).not.toContain(GONE);
  }

  // The same text as an agent's name stays, and the answer names the shards that hold it.
  await first.send(otlpProtobuf(task({ start, agent: 'stays' })));
  const { remaining } = await (await first.post('/v1/forget', { scope: { customer: 'stays' } })).json();
  expect(remaining).toContainEqual({
    place: expect.stringMatching(/^state traces of the shard tasks\.\d$/),
    rows: 1,
  });
});

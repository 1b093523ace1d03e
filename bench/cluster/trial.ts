// Feeds a cluster a fleet with incidents while something disturbs it, and compares the result with a replay.
import { deepStrictEqual, ok } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { javaClient } from '../../scripts/kafka/broker.mjs';
import { parseConfig } from '../../src/config/load.ts';
import { MINUTE, SECOND } from '../../src/core/records/time.ts';
import { STAGES } from '../../src/core/topology.ts';
import { clusterTopics } from '../../src/hosts/cluster/topics.ts';
import { replay } from '../../src/hosts/replay/index.ts';
import { TemporaryView } from '../../src/hosts/replay/temporary-view.ts';
import { createTopic } from '../../src/kafka/admin.ts';
import { Connection } from '../../src/kafka/connection.ts';
import { Transactions } from '../../src/kafka/transactions.ts';
import { partitionOfKey } from '../../src/kafka/writer.ts';
import { runReport } from '../../src/storage/view/read/report.ts';
import { inBatches, otlpProtobuf, seeded, span, stormSteps, T0, traffic } from '../../test/support/spans.ts';
import { Rig, until } from './rig.ts';
import { readState } from './state.ts';

const INPUT_PARTITIONS = 3;
const AGENTS = ['invoice-agent', 'support-agent', 'search-agent'];
const QUIET_MINUTES = 4;
/** So that jobs restore from logs that Kafka is compacting. */
const HASTY_COMPACTION = {
  'segment.ms': '10000',
  'min.cleanable.dirty.ratio': '0.01',
  'delete.retention.ms': '60000',
};

export const RULES = {
  detectors: { 'threshold/dear_task': { metric: 'task_cost', above: 0.55, severity: 'critical' } },
  budgets: {
    customers: { by: ['customer'], period: 'month', limit_usd: 60, mode: 'enforce' },
    agents: { by: ['agent'], period: 'day', limit_usd: 5000 },
  },
};

/** Three agents, each with a retry storm every few hours, and then plain spans that let the last tasks settle. */
export function fleet(minutes) {
  const tasks = AGENTS.flatMap((agent, index) => {
    const isStorm = (minute) => minute > 120 && (minute + 150 - 40 * index) % 280 < 12;
    const vary = ({ minute, random }) => (isStorm(minute) ? { steps: stormSteps(random) } : undefined);
    return traffic({ seed: index, agent, minutes, vary });
  });
  const quiet = Array.from({ length: QUIET_MINUTES * 6 }, (_, index) =>
    span({ end: T0 + minutes * MINUTE + index * 10 * SECOND }),
  );
  return [...tasks, ...quiet].sort((a, b) => a.end - b.end);
}

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Each anomaly's events in their order, without the link, which names an instance. */
export function histories(events, end) {
  const told = events.filter(({ time }) => Date.parse(time) <= end);
  const brief = told.map(({ subject, id, type, data }) => ({
    subject,
    id,
    type,
    severity: data.severity,
    scope: data.scope,
  }));
  return Object.fromEntries(groupBy(brief, ({ subject }) => subject));
}

export function replayed(spans, rules) {
  const config = parseConfig(rules);
  const outputs = replay(spans, config);
  const view = new TemporaryView(config);
  view.apply(outputs, spans.at(-1).end);
  view.commit();
  const report = runReport(view.database, config, { by: ['agent', 'customer'] });
  view.close();
  const budgets = outputs.filter(({ kind }) => kind === 'budget');
  return {
    report: JSON.parse(JSON.stringify(report)),
    events: outputs
      .filter(({ kind }) => kind === 'anomaly')
      .map(({ event }) => JSON.parse(JSON.stringify(event))),
    spent: Object.fromEntries(budgets.map((state) => [budgetName(state), state.spent])),
  };
}

const budgetName = ({ budget, scope }) => `${budget} ${scope.customer ?? scope.agent}`;

/** Throws unless the instance's view is that of the replay. A sender that retried may add to `duplicates`. */
export async function checkView(instance, expected, resent = 0) {
  const report = await instance.get('/v1/report?by=agent,customer');
  // A group of plain spans is listed only if one of them was resent.
  const isListed = (group) => group.tasks + group.model_calls + group.tool_calls + group.cost_usd !== 0;
  const figures = ({ totals, groups }) =>
    [totals, ...groups.filter(isListed)].map((group) => ({ ...group, duplicates: 0 }));
  deepStrictEqual(figures(report), figures(expected.report));
  ok(
    report.totals.duplicates <= resent,
    `${report.totals.duplicates} duplicates, and ${resent} spans were resent`,
  );
  const { budgets } = await instance.get('/v1/budgets');
  const spent = budgets.map((state) => [budgetName(state), Math.round(state.spent_usd * 1e9)]);
  deepStrictEqual(Object.fromEntries(spent), expected.spent);
}

export class Trial {
  /** Spans that were sent again after an error, and so may have arrived twice. */
  resent = 0;
  random = seeded('faults');
  #connection;
  #transactions;
  #turn = 0;

  constructor(kafka, minutes, cluster) {
    const { brokers } = kafka;
    this.kafka = kafka;
    this.spans = fleet(minutes);
    this.rig = new Rig(brokers, cluster, (id) => ({
      ...RULES,
      receivers: { kafka: { brokers, topic: `${id}.spans`, group_id: id } },
    }));
    // So that the budgets' present periods are those in which the replay ends.
    this.rig.setClock(this.spans.at(-1).end);
    this.#connection = new Connection({ brokers, client_id: 'trial' });
  }

  async start(instances) {
    await createTopic(this.#connection, { name: `${this.rig.id}.spans`, partitions: INPUT_PARTITIONS });
    for (const { name, partitions, configs } of clusterTopics(parseConfig(this.rig.config).service.cluster)) {
      if (configs['cleanup.policy'] !== 'compact') continue;
      await createTopic(this.#connection, { name, partitions, configs: { ...configs, ...HASTY_COMPACTION } });
    }
    await this.rig.start(instances);
  }

  /**
   * Sends the spans a minute at a time, and starts a fault with each share of them. Gives the faults' results.
   * The cuts lie in mid-minute, so that the seconds which stream time adds while it waits make no span late.
   */
  async run(faults) {
    const minutes = [...groupBy(this.spans, ({ end }) => Math.floor((end - 25 * SECOND) / MINUTE)).values()];
    const results = [];
    for (const [index, fault] of faults.entries()) {
      const share = minutes.splice(0, Math.ceil(minutes.length / (faults.length - index)));
      const trouble = sleep(this.random() * SECOND).then(() => fault(this));
      for (const [sent, spans] of share.entries()) {
        await this.#send(spans);
        // The share is spun out, so that spans keep coming for as long as the fault lasts.
        await Promise.race([trouble, sleep((15 * SECOND) / (share.length - sent))]);
      }
      results.push(await trouble);
    }
    return results;
  }

  /** Throws at the first difference from the replay. Gives what it compared. */
  async verify() {
    const expected = replayed(this.spans, RULES);
    const { end } = this.spans.at(-1);
    const anomalies = histories(expected.events, end);
    for (const instance of this.rig.running) {
      await until(async () => {
        ok(
          Date.parse((await instance.get('/v1/status')).stream_time) >= end,
          `It has not come to the end:\n${instance.log}`,
        );
        await checkView(instance, expected, this.resent);
      });
    }
    await until(async () => {
      const lines = await javaClient(this.rig.brokers, ['read', `${this.rig.id}.anomalies`]);
      deepStrictEqual(
        histories(
          lines.map((line) => JSON.parse(line)),
          end,
        ),
        anomalies,
      );
    }, 20_000);
    const state = [];
    for (const stage of STAGES)
      state.push(...(await until(() => readState(this.#connection, this.rig.id, stage))));
    const events = Object.values(anomalies).flat();
    const { spans, tasks, cost_usd } = expected.report.totals;
    return {
      spans,
      tasks,
      cost_usd,
      budgets: Object.keys(expected.spent).length,
      anomalies: Object.keys(anomalies).length,
      events: events.length,
      compacted_partitions: state.filter(({ first }) => first > 0).length,
    };
  }

  async close() {
    this.#connection.close();
    await this.rig.close();
  }

  /** In turn keyed by trace, with no key, and by OTLP. */
  async #send(spans) {
    const way = [this.#sendKeyed, this.#sendUnkeyed, this.#sendOtlp][this.#turn++ % 3];
    await until(() =>
      way.call(this, spans).catch((error) => {
        this.resent += spans.length;
        this.#transactions = undefined;
        throw error;
      }),
    );
  }

  #sendKeyed(spans) {
    const traces = [...groupBy(spans, ({ traceId }) => traceId)];
    return this.#produce(traces.map(([key, own]) => [partitionOfKey(key, INPUT_PARTITIONS), key, own]));
  }

  #sendUnkeyed(spans) {
    return this.#produce(inBatches(spans, 20).map((own, index) => [index % INPUT_PARTITIONS, null, own]));
  }

  async #sendOtlp(spans) {
    const { running } = this.rig;
    const response = await running[Math.floor(this.random() * running.length)].send(
      otlpProtobuf(spans),
      2000,
    );
    if (!response.ok) throw new Error(await response.text());
  }

  /** In a transaction, so that a broker's trouble cannot make one part of a minute late. */
  async #produce(records) {
    this.#transactions ??= await Transactions.fence(this.#connection, `${this.rig.id}.trial`);
    const topic = `${this.rig.id}.spans`;
    await this.#transactions.commit(
      records.map(([partition, key, spans]) => ({
        topic,
        partition,
        records: [{ key, value: Buffer.from(otlpProtobuf(spans)) }],
      })),
    );
  }
}

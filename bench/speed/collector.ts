// A real Collector, doing the nearest job that it can.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { COLLECTOR } from '../../scripts/collector.mjs';
import { freePort, start, temporaryFolder } from './process.ts';

const by = (...keys) => ['gen_ai.agent.name', 'customer.id', ...keys].map((key) => ({ key }));
const count = (name, key) => ({ name, attributes: by(key), sum: { value: '1', monotonic: true } });
const tokens = (name) => ({
  name,
  attributes: by('gen_ai.request.model'),
  sum: { value: `span.attributes["gen_ai.usage.${name}"]`, monotonic: true },
});
const METRICS = [
  count('model_calls', 'gen_ai.request.model'),
  count('tool_calls', 'gen_ai.tool.name'),
  tokens('input_tokens'),
  tokens('output_tokens'),
];

function configOf(job, ports) {
  const receivers = { otlp: { protocols: { http: { endpoint: `127.0.0.1:${ports.otlp}` } } } };
  const telemetry = { metrics: { level: 'none' } };
  if (job === 'receive') {
    const pipelines = { traces: { receivers: ['otlp'], exporters: ['nop'] } };
    return { receivers, exporters: { nop: {} }, service: { telemetry, pipelines } };
  }
  return {
    receivers,
    processors: {
      // Long enough for a task's requests to come in, and no longer: held spans cost it memory and collection.
      groupbytrace: { wait_duration: '1s', num_traces: 1_000_000, num_workers: 2 },
      batch: {},
      delta_to_cumulative: {},
    },
    connectors: { signal_to_metrics: { spans: METRICS } },
    exporters: { prometheus: { endpoint: `127.0.0.1:${ports.metrics}` } },
    service: {
      telemetry,
      pipelines: {
        traces: {
          receivers: ['otlp'],
          processors: job === 'group' ? ['groupbytrace', 'batch'] : ['batch'],
          exporters: ['signal_to_metrics'],
        },
        metrics: {
          receivers: ['signal_to_metrics'],
          processors: ['delta_to_cumulative'],
          exporters: ['prometheus'],
        },
      },
    },
  };
}

/** `job` is `group` (by trace, then sum), `sum` or `receive`. */
export async function startCollector(job) {
  const { folder, remove } = temporaryFolder();
  const ports = { otlp: await freePort(), metrics: await freePort() };
  const config = join(folder, 'collector.yaml');
  writeFileSync(config, stringify(configOf(job, ports)));
  const running = await start(COLLECTOR, ['--config', config], 'Everything is ready');
  return {
    ...running,
    ports,
    async totals() {
      if (job === 'receive') return {};
      const lines = (await (await fetch(`http://127.0.0.1:${ports.metrics}/metrics`)).text()).split('\n');
      const sum = (name) =>
        lines
          .filter((line) => line.startsWith(name))
          .reduce((all, line) => all + Number(line.split(' ').at(-1)), 0);
      return Object.fromEntries(METRICS.map(({ name }) => [name, sum(name)]));
    },
    stop: () => running.stop().finally(remove),
  };
}

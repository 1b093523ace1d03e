import { onTestFinished } from 'vitest';
import { parseConfig } from '../../src/config/load.ts';
import { anomalyEvent } from '../../src/core/records/events.ts';
import { createRoutes } from '../../src/exporters/index.ts';
import { scratch } from '../support/process.ts';

export const TRACE = '4bf92f3577b34da6a3ce929d0e0e4736';
export const ROUTING_KEY = 'R0SECRET0SECRET0SECRET0SECRET000';

let sequence = 0;

export function anomaly(phase = 'opened', data = {}, subject = 'a1') {
  const event = anomalyEvent.parse({
    specversion: '1.0',
    type: `burnline.anomaly.${phase}`,
    source: 'burnline',
    id: `${subject}-${++sequence}`,
    subject,
    time: '2025-11-09T14:07:15Z',
    data: {
      severity: 'critical',
      peak_severity: data.severity ?? 'critical',
      action: 'none',
      mode: 'shadow',
      started_at: '2025-11-09T14:03:00Z',
      scope: { agent: 'invoice-agent', environment: 'production' },
      labels: { team: 'billing' },
      url: `http://localhost:4319/anomalies/${subject}`,
      summary: 'Cost per completed task on invoice-agent rose from $0.14 to $1.90.',
      signals: [],
      factors: [],
      causes: [{ dimension: 'tool', value: 'fetch_pdf', share: 0.93 }],
      excess_usd: 66.88,
      exemplars: [{ task_id: 'inv-20481', trace_id: TRACE, cost_usd: 6.12 }],
      ...(phase === 'resolved' && { reason: 'recovered' }),
      ...data,
    },
  });
  return { kind: 'anomaly', event };
}

/** The route of one exporter, with what it logs and counts. `open` stands for the host's open anomalies. */
export function routeTo(type, settings, open = []) {
  const logged = [];
  const counted = { sent: 0, retried: 0, rejected: 0 };
  const write = (line) => logged.push(line);
  const config = parseConfig({ exporters: { [type]: settings }, service: { data_dir: scratch() } });
  const route = createRoutes(config, {
    counters: { exported: (_, result, count) => (counted[result] += count) },
    log: { debug: write, info: write, warn: write, error: write },
    openAnomalies: () => open.map(({ event }) => event),
  }).find(({ id }) => id === type);
  const stopping = new AbortController();
  const stop = () => (stopping.abort(), route.stop());
  onTestFinished(stop);

  async function deliver(...records) {
    const dispatches = [];
    for (let start = 0; start < records.length; start += route.batch)
      dispatches.push(...(await route.deliver(records.slice(start, start + route.batch), stopping.signal)));
    return dispatches;
  }
  return { deliver, stop, logged, counted };
}

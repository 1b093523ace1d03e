// Each type of detector, from a configuration file and OTLP in to the events of the running service.
import { expect, test } from 'vitest';
import { anomalyEvent } from '../../../src/core/records/events.ts';
import { deliver, loggedEvents } from '../../support/journey.ts';
import { eventually, startService } from '../../support/process.ts';
import { retryStorm } from '../../support/spans.ts';

const CONFIG = `
detectors:
  default: { enabled: false }
  mad/x: { metric: cost_per_completed_task, where: { agent: mad } }
  percentile/x: { metric: task_cost_p95, where: { agent: percentile } }
  zscore/x: { metric: calls_per_completed_task, deviations: 6, where: { agent: zscore } }
  burn_rate/x: { limit: 3, period: hour, windows: [{ long: 10m, short: 2m, rate: 4 }], where: { agent: burn_rate } }
  threshold/x: { metric: tool_error_rate, above: 0.5, for: 2m, where: { agent: threshold } }
`;
const TYPES = ['mad', 'percentile', 'zscore', 'burn_rate', 'threshold'];
const START = Date.parse('2026-03-02T09:00:00Z');
const STORM = START + 130 * 60_000;

test('each type opens one anomaly in a storm, and resolves it afterwards', async () => {
  const service = await startService(CONFIG);
  const options = { start: START, before: 130, storm: 15, after: 30, perMinute: 1 };
  const spans = TYPES.flatMap((agent) => retryStorm({ ...options, agent, service: agent }));
  await deliver(
    service,
    spans.sort((a, b) => a.end - b.end),
  );
  const isResolved = ({ type }) => type === 'burnline.anomaly.resolved';
  await eventually(() => expect(loggedEvents(service).filter(isResolved)).toHaveLength(TYPES.length), 60_000);

  const events = loggedEvents(service).map((event) => anomalyEvent.parse(event));
  for (const agent of TYPES) {
    const own = events.filter(({ data }) => data.scope.agent === agent);
    const [opened] = own;
    expect(new Set(own.map(({ subject }) => subject)).size).toBe(1);
    expect(opened.data.signals).toMatchObject([{ detector: `${agent}/x`, direction: 'spike' }]);
    expect(Date.parse(opened.time)).toBeGreaterThan(STORM);
    expect(Date.parse(opened.time)).toBeLessThan(STORM + 15 * 60_000);
    expect(own.at(-1).data.reason).toBe('recovered');
  }
});

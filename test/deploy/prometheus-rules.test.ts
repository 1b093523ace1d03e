import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { findProgram } from '../support/neighbours.ts';
import { launch, ROOT, writeConfig } from '../support/process.ts';
import { need } from '../support/real-parts.ts';

const RULES = join(ROOT, 'deploy/prometheus-rules.yaml');

/** An hour of a busy instance, in promtool's notation. */
const HEALTHY = {
  'up{}': '1x60',
  'burnline_ready{}': '1x60',
  'burnline_last_input_timestamp_seconds{}': '0+60x60',
  'burnline_stream_lag_seconds{}': '5x60',
  'burnline_accepted_spans_total{receiver="otlp"}': '0+1000x60',
  'burnline_refused_requests_total{receiver="otlp",reason="too_large"}': '1x60',
  'burnline_dropped_total{reason="ignored_scope"}': '0+500x60',
  'burnline_dropped_total{reason="impossible_time"}': '0+1x60',
  'burnline_outbox_records{exporter="slack"}': '2x60',
  'burnline_exported_total{exporter="slack",result="sent"}': '0+1x60',
  'burnline_calls_total{kind="model"}': '0+100x60',
  'burnline_uncosted_calls_total{kind="unpriced"}': '0+1x60',
  'process_start_time_seconds{}': '0x60',
};

const FAULTS = [
  ['BurnlineDown', { 'up{}': '1x50 0x10' }],
  ['BurnlineDown', { 'up{}': '1x30' }],
  ['BurnlineNotReady', { 'burnline_ready{}': '1x50 0x10' }],
  ['BurnlineHearsNothing', { 'burnline_last_input_timestamp_seconds{}': '0x60' }],
  ['BurnlineLagging', { 'burnline_stream_lag_seconds{}': '0+30x60' }],
  [
    'BurnlineRefusingInput',
    { 'burnline_refused_requests_total{receiver="otlp",reason="too_large"}': '0+1x60' },
  ],
  ['BurnlineDroppingInput', { 'burnline_dropped_total{reason="impossible_time"}': '0+50x60' }],
  ['BurnlineExporterStuck', { 'burnline_exported_total{exporter="slack",result="sent"}': '7x60' }],
  ['BurnlineExporterStuck', { 'burnline_outbox_records{exporter="pagerduty"}': '1x60' }],
  ['BurnlineExporterRejected', { 'burnline_exported_total{exporter="slack",result="rejected"}': '_x55 1x5' }],
  ['BurnlineCallsWithoutCost', { 'burnline_uncosted_calls_total{kind="unpriced"}': '0+10x60' }],
  ['BurnlineRestarting', { 'process_start_time_seconds{}': '0+60x60' }],
];

function caseOf([alert, changes]) {
  const input_series = Object.entries({ ...HEALTHY, ...changes }).map(([name, values]) => ({
    series: name.replace('{', '{job="burnline",'),
    values,
  }));
  const firing = {
    expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
    eval_time: '1h',
    exp_samples: alert ? [{ labels: `{alertname="${alert}"}`, value: 1 }] : [],
  };
  return { name: alert ?? 'healthy', interval: '1m', input_series, promql_expr_test: [firing] };
}

test('each rule fires on its own fault, and none on a healthy instance', async (context) => {
  need(context, findProgram('promtool'), 'promtool');
  const { rules } = parse(readFileSync(RULES, 'utf8')).groups[0];
  expect(new Set(FAULTS.map(([alert]) => alert))).toEqual(new Set(rules.map(({ alert }) => alert)));
  const cases = writeConfig({ rule_files: [RULES], tests: [[], ...FAULTS].map(caseOf) });
  const { code, stdout, stderr } = await launch('promtool', ['test', 'rules', cases]).exited;
  expect(code, stdout + stderr).toBe(0);
});

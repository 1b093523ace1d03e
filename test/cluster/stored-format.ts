// What the script that makes a fixture of a cluster's topics shares with the test that opens it.
import { join } from 'node:path';
import { MINUTE, SECOND } from '../../src/core/records/time.ts';
import { retryStorm, T0 } from '../support/spans.ts';

export const fixturePath = (version) =>
  join(import.meta.dirname, `../fixtures/cluster/format-${version}.msgpack.br`);

export const CLUSTER = { partitions: 2 };

export const RULES = {
  processors: { genai: { prices: { models: { 'gpt-4o': { input_per_mtok: 2.5, output_per_mtok: 10 } } } } },
  detectors: { 'mad/cost': { metric: 'task_cost', by: ['agent', 'customer'], severity: 'info' } },
  budgets: { customers: { by: ['customer'], period: 'month', limit_usd: 500 } },
};

export const SPANS = retryStorm({ before: 100, storm: 15, after: 60, perMinute: 2 });

/** The cluster stopped here, in the middle of the storm. */
export const STOPPED_AT = T0 + 110 * MINUTE + 20 * SECOND;

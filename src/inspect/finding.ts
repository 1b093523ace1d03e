import { stringify } from 'yaml';
import { formatUsd, type Nanos, toUsd } from '../core/records/money.ts';
import type { Row } from './tally.ts';

const MAX_NAMED = 5;

export interface Finding {
  kind: string;
  /** A `problem` makes a figure wrong or leaves it unattributed. A `note` says what was done. */
  level: 'problem' | 'note';
  count: number;
  message: string;
  mend: string;
  /** YAML to merge into the configuration. */
  config: string | null;
  example_trace_id: string | null;
}

export interface Words {
  message: string;
  mend: string;
  /** What goes under `processors.genai`. */
  genai?: object | undefined;
}

/** One finding about all of `rows`, or none if there are no rows. */
export function findingOf(
  kind: string,
  level: Finding['level'],
  rows: readonly Row[],
  describe: (count: number, cost: Nanos) => Words,
): Finding[] {
  const [first] = rows;
  if (!first) return [];
  const count = rows.reduce((sum, row) => sum + row.count, 0);
  const { message, mend, genai } = describe(
    count,
    rows.reduce((sum, row) => sum + row.cost, 0),
  );
  const config = genai ? stringify({ processors: { genai } }, { lineWidth: 0 }) : null;
  return [{ kind, level, count, message, mend, config, example_trace_id: first.example || null }];
}

export const usd = (cost: Nanos): string => formatUsd(toUsd(cost));

export function listOf(rows: readonly Row[], name = (row: Row): string => row.key): string {
  const more = rows.length - MAX_NAMED;
  return rows.slice(0, MAX_NAMED).map(name).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

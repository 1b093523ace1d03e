// A report as people read it in a terminal.
import { CALL_DIMENSIONS } from '../core/records/dimensions.ts';
import { formatUsd } from '../core/records/money.ts';
import { formatCount, formatTable, plural, printable } from '../support/terminal.ts';
import type { Figures, Report } from '../view/shapes/report.ts';

const NO_VALUE = '-';

const usd = (dollars: number | null): string => (dollars === null ? NO_VALUE : formatUsd(dollars));

/** A cost with unknown parts is a lower bound, and never a plain $0. */
function costOf({ cost_usd, unpriced_calls, unmetered_calls, estimated }: Figures): string {
  const isPartial = unpriced_calls + unmetered_calls > 0;
  if (isPartial && cost_usd === 0) return 'unknown';
  return `${estimated ? '~' : ''}${usd(cost_usd)}${isPartial ? '+' : ''}`;
}

/** The cost of tasks says nothing where none of it is known. */
function taskCostOf(figures: Figures, dollars: number | null): string {
  return figures.tasks === 0 || costOf(figures) === 'unknown' ? NO_VALUE : usd(dollars);
}

interface Column {
  title: string;
  cell(figures: Figures): string;
  /** The column is shown if this holds for any group. */
  matters?(figures: Figures): boolean;
}

const hasTasks = ({ tasks }: Figures): boolean => tasks > 0;
const hasRevenue = ({ revenue_usd }: Figures): boolean => revenue_usd !== null;

const COLUMNS: Column[] = [
  { title: 'COST', cell: costOf },
  { title: 'TASKS', cell: (row) => formatCount(row.tasks), matters: hasTasks },
  { title: 'COMPLETED', cell: (row) => formatCount(row.completed), matters: hasTasks },
  {
    title: 'PER COMPLETED',
    cell: (row) => taskCostOf(row, row.cost_per_completed_task_usd),
    matters: hasTasks,
  },
  { title: 'P50', cell: (row) => taskCostOf(row, row.task_cost_p50_usd), matters: hasTasks },
  { title: 'P95', cell: (row) => taskCostOf(row, row.task_cost_p95_usd), matters: hasTasks },
  { title: 'P99', cell: (row) => taskCostOf(row, row.task_cost_p99_usd), matters: hasTasks },
  { title: 'ON FAILED', cell: (row) => taskCostOf(row, row.failed_cost_usd), matters: hasTasks },
  { title: 'REVENUE', cell: (row) => usd(row.revenue_usd), matters: hasRevenue },
  { title: 'MARGIN', cell: (row) => usd(row.margin_usd), matters: hasRevenue },
  { title: 'MODEL CALLS', cell: (row) => formatCount(row.model_calls) },
  { title: 'TOOL CALLS', cell: (row) => formatCount(row.tool_calls), matters: (row) => row.tool_calls > 0 },
  { title: 'TOKENS IN', cell: (row) => formatCount(row.input_tokens) },
  { title: 'TOKENS OUT', cell: (row) => formatCount(row.output_tokens) },
];

function formatGroups({ by, groups, totals }: Report): string {
  // A task has no one model or tool, so its own figures would all stand under (none).
  const splitsTasks = by.some((name) => CALL_DIMENSIONS.includes(name));
  const columns = COLUMNS.filter(
    ({ matters }) => !matters || (groups.some(matters) && !(splitsTasks && matters === hasTasks)),
  );
  const cellsOf = (figures: Figures): string[] => columns.map(({ cell }) => cell(figures));
  return formatTable(
    [
      [...by.map((name) => name.toUpperCase()), ...columns.map(({ title }) => title)],
      ...groups.map((group) => [...by.map((name) => group.key[name] ?? '(none)'), ...cellsOf(group)]),
      [...by.map((_, column) => (column === 0 ? 'Total' : '')), ...cellsOf(totals)],
    ],
    by.length,
  );
}

function formatTotals(totals: Figures): string {
  const parts = (counts: Record<string, number>, format = formatCount): string =>
    Object.entries(counts)
      .filter(([, count]) => count > 0)
      .map(([what, count]) => `${format(count)} ${what}`)
      .join(', ');
  const { completed, failed, interrupted, abandoned } = totals;
  const costs = {
    models: totals.model_cost_usd,
    tools: totals.tool_cost_usd,
    infrastructure: totals.infrastructure_cost_usd,
  };
  const percentiles = ([50, 95, 99] as const).map(
    (p) => `p${p} ${taskCostOf(totals, totals[`task_cost_p${p}_usd`])}`,
  );
  const cache = {
    'read from cache': totals.cache_read_tokens,
    'written to cache': totals.cache_write_tokens,
  };
  const rows = [
    ['Cost', costOf(totals), totals.cost_usd > totals.model_cost_usd ? parts(costs, formatUsd) : ''],
    ['Tasks', formatCount(totals.tasks), parts({ completed, failed, interrupted, abandoned })],
    [
      'Per completed task',
      taskCostOf(totals, totals.cost_per_completed_task_usd),
      hasTasks(totals) ? `one task: ${percentiles.join(', ')}` : '',
    ],
    ['Spent on failed tasks', taskCostOf(totals, totals.failed_cost_usd)],
    ...(hasRevenue(totals)
      ? [
          ['Revenue', usd(totals.revenue_usd)],
          ['Margin', usd(totals.margin_usd)],
        ]
      : []),
    ['Model calls', formatCount(totals.model_calls), parts({ failed: totals.model_errors })],
    ['Tool calls', formatCount(totals.tool_calls), parts({ failed: totals.tool_errors })],
    ['Input tokens', formatCount(totals.input_tokens), parts(cache)],
    ['Output tokens', formatCount(totals.output_tokens), parts({ reasoning: totals.reasoning_tokens })],
    ['Spans', formatCount(totals.spans), parts({ 'more were repeats': totals.duplicates })],
  ];
  return formatTable(rows, 3);
}

/** What a reader must know before trusting the figures. */
export function caveatsOf({ totals, notes }: Report): string[] {
  const { unpriced_calls: unpriced, unmetered_calls: unmetered } = totals;
  const isEmpty = totals.tasks + totals.model_calls + totals.tool_calls === 0;
  return [
    isEmpty && 'No model call, tool run or task was found.',
    unpriced > 0 &&
      `The cost leaves out ${plural(unpriced, 'call')} with no price. Add the model to processors.genai.prices.`,
    unmetered > 0 &&
      `The cost leaves out ${plural(unmetered, 'call')} with no token counts. "burnline inspect" says why.`,
    totals.estimated && 'Some spans were sampled, so the figures are scaled-up estimates.',
    ...notes,
  ].filter((caveat) => caveat !== false);
}

export function formatReport(report: Report): string {
  const caveats = caveatsOf(report).map((caveat) => `${printable(caveat)}\n`);
  const table = report.by.length > 0 ? formatGroups(report) : formatTotals(report.totals);
  return caveats.length > 0 ? `${table}\n${caveats.join('')}` : table;
}

// A report as people read it in a terminal.
import { CALL_DIMENSIONS, SERVICE_TIER } from '../core/records/dimensions.ts';
import { formatUsd } from '../core/records/money.ts';
import {
  describeOmissions,
  formatCost,
  formatRemainder,
  formatTaskCost,
  uncostedCalls,
} from '../core/records/omissions.ts';
import { CATALOGUE_MODEL } from '../storage/view/layout/layers.ts';
import type { Figures, Report } from '../storage/view/shapes/report.ts';
import { formatCount, formatTable, plural, printable } from '../support/terminal.ts';

const NO_VALUE = '-';

const costOf = (figures: Figures): string => formatCost(figures.cost_usd, figures);

/** `tasks` is how many tasks the figure is about. */
const taskCostOf = (figures: Figures, dollars: number | null, tasks = figures.tasks): string =>
  tasks === 0 || (dollars === null && uncostedCalls(figures) + figures.incomplete_tasks === 0)
    ? NO_VALUE
    : formatTaskCost(dollars, figures);

const perCompleted = (row: Figures): string =>
  taskCostOf(row, row.cost_per_completed_task_usd, row.completed);
const onFailed = (row: Figures): string =>
  taskCostOf(
    row,
    row.failed_cost_usd,
    uncostedCalls(row) + row.incomplete_tasks > 0 ? row.failed : row.tasks,
  );
const revenueOf = ({ revenue_usd, estimated }: Figures): string =>
  revenue_usd === null ? NO_VALUE : formatCost(revenue_usd, { estimated });
const marginOf = (row: Figures): string =>
  row.revenue_usd === null ? NO_VALUE : formatRemainder(row.margin_usd, row);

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
  { title: 'PER COMPLETED', cell: perCompleted, matters: hasTasks },
  { title: 'P50', cell: (row) => taskCostOf(row, row.task_cost_p50_usd), matters: hasTasks },
  { title: 'P95', cell: (row) => taskCostOf(row, row.task_cost_p95_usd), matters: hasTasks },
  { title: 'P99', cell: (row) => taskCostOf(row, row.task_cost_p99_usd), matters: hasTasks },
  { title: 'ON FAILED', cell: onFailed, matters: hasTasks },
  { title: 'REVENUE', cell: revenueOf, matters: hasRevenue },
  { title: 'MARGIN', cell: marginOf, matters: hasRevenue },
  { title: 'MODEL CALLS', cell: (row) => formatCount(row.model_calls) },
  { title: 'TOOL CALLS', cell: (row) => formatCount(row.tool_calls), matters: (row) => row.tool_calls > 0 },
  { title: 'TOKENS IN', cell: (row) => formatCount(row.input_tokens) },
  { title: 'TOKENS OUT', cell: (row) => formatCount(row.output_tokens) },
];

function formatGroups({ by, groups, totals }: Report): string {
  // A task has no one model or tool, so its own figures would all stand under (none).
  const splitsTasks = by.some(
    (name) =>
      CALL_DIMENSIONS.includes(name) ||
      ((name === SERVICE_TIER || name === CATALOGUE_MODEL) &&
        !groups.some(({ key, tasks }) => tasks > 0 && key[name] !== null)),
  );
  const columns = COLUMNS.filter(
    ({ matters }) => !matters || (groups.some(matters) && !(splitsTasks && matters === hasTasks)),
  );
  const shown = groups.filter(
    (row) => !(splitsTasks && hasTasks(row) && row.model_calls + row.tool_calls === 0 && row.cost_usd === 0),
  );
  const cellsOf = (figures: Figures): string[] => columns.map(({ cell }) => cell(figures));
  return formatTable(
    [
      [...by.map((name) => name.toUpperCase()), ...columns.map(({ title }) => title)],
      ...shown.map((group) => [...by.map((name) => group.key[name] ?? '(none)'), ...cellsOf(group)]),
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
      perCompleted(totals),
      hasTasks(totals) ? `one task: ${percentiles.join(', ')}` : '',
    ],
    ['Spent on failed tasks', onFailed(totals)],
    ...(hasRevenue(totals)
      ? [
          ['Revenue', revenueOf(totals)],
          ['Margin', marginOf(totals)],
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
export function caveatsOf({ totals, notes }: Report, findingsNote = ''): string[] {
  const isEmpty = totals.tasks + totals.model_calls + totals.tool_calls === 0;
  const { incomplete_tasks: incomplete, tasks } = totals;
  return [
    isEmpty ? 'No model call, tool run or task was found.' : '',
    describeOmissions(totals),
    incomplete > 0 ? `The cost of ${formatCount(incomplete)} of ${plural(tasks, 'task')} is incomplete.` : '',
    // The finding may have ended, while its calls are still in the range.
    findingsNote || (uncostedCalls(totals) > 0 ? '"burnline inspect" says how to mend it.' : ''),
    ...notes,
  ].filter(Boolean);
}

export function formatReport(report: Report, findingsNote = ''): string {
  const caveats = caveatsOf(report, findingsNote).map((caveat) => `${printable(caveat)}\n`);
  const table = report.by.length > 0 ? formatGroups(report) : formatTotals(report.totals);
  return caveats.length > 0 ? `${table}\n${caveats.join('')}` : table;
}

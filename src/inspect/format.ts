import { formatUsd } from '../core/records/money.ts';
import { formatCount, formatTable, plural, printable } from '../support/terminal.ts';
import type { Finding } from './finding.ts';
import type { Inspection } from './index.ts';

const MAX_ROWS = 30;
/** Up to 100 characters that end at a space, or else one long word. */
const LINE = /\S.{0,98}(?=\s|$)|\S+/g;

function paragraph(text: string, first: string, rest: string): string {
  const lines = printable(text).match(LINE) ?? [];
  return lines.map((line, index) => `${index === 0 ? first : rest}${line}\n`).join('');
}

function formatFinding({ level, message, mend, config, example_trace_id }: Finding): string {
  const yaml = config?.trimEnd().split('\n') ?? [];
  return [
    paragraph(message, level === 'problem' ? '! ' : '- ', '  '),
    paragraph(mend, '  ', '  '),
    ...yaml.map((line) => `      ${printable(line)}\n`),
    example_trace_id ? `  For an example: --trace ${example_trace_id}\n` : '',
  ].join('');
}

function table(header: string[], rows: string[][]): string {
  if (rows.length === 0) return '';
  const more = rows.length > MAX_ROWS ? `and ${rows.length - MAX_ROWS} more, which --json lists\n` : '';
  return formatTable([header, ...rows.slice(0, MAX_ROWS)], 2) + more;
}

function headline(inspection: Inspection): string {
  const { spans, traces, tasks, model_calls, tool_calls, cost_usd } = inspection;
  const isPartial = inspection.unpriced_calls + inspection.unmetered_calls > 0;
  const cost =
    isPartial && cost_usd === 0 ? 'cost unknown' : `${isPartial ? 'at least ' : ''}${formatUsd(cost_usd)}`;
  const found = [
    plural(tasks, 'task'),
    plural(model_calls, 'model call'),
    plural(tool_calls, 'tool run'),
    cost,
  ];
  return `${plural(spans, 'span')} in ${plural(traces, 'trace')}: ${tasks > 0 ? found.join(', ') : 'no task'}.\n`;
}

export function formatInspection(inspection: Inspection): string {
  const { emitters, models, findings } = inspection;
  const problems = findings.filter(({ level }) => level === 'problem').length;
  return [
    headline(inspection),
    table(
      ['EMITTER', 'SCOPE', 'GENAI SPANS'],
      emitters.map(({ name, scope, spans }) => [name, scope, formatCount(spans)]),
    ),
    table(
      ['MODEL', 'PRICED BY', 'CALLS', 'COST'],
      models.map((row) => [row.model, row.priced_by, formatCount(row.calls), formatUsd(row.cost_usd)]),
    ),
    ...findings.map(formatFinding),
    problems === 0 ? 'No problem was found.\n' : `${plural(problems, 'problem')} found, marked with "!".\n`,
  ]
    .filter(Boolean)
    .join('\n');
}

import { formatTime } from '../../src/core/records/time.ts';
import { type Card, type Figures, figuresOf, isExplained } from './score.ts';
import { type Incident, INCIDENTS } from './script.ts';

const fixed = (value: number, digits: number): string => (Number.isNaN(value) ? '-' : value.toFixed(digits));
const percent = (share: number): string => (Number.isNaN(share) ? '-' : `${(100 * share).toFixed(1)}%`);

function table(rows: string[][]): string {
  const [head = [], ...body] = rows;
  const widths = head.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const line = (row: string[]): string =>
    `| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |`;
  return [head, widths.map((width) => '-'.repeat(width)), ...body].map(line).join('\n');
}

const cellsOf = ({ found, medianDelay, anomaliesPerIncident }: Figures): string[] => [
  percent(found),
  fixed(medianDelay, 1),
  fixed(anomaliesPerIncident, 2),
];
const HEADS = ['Found', 'Median delay, min', 'Anomalies per incident', 'Explained'];

export function overview(cards: ReadonlyMap<string, Card>): string {
  const rows = [...cards].map(([name, { outcomes, falseAlarms, agentWeeks }]) => {
    const figures = figuresOf(outcomes);
    const explains = outcomes.some(({ alarms }) => alarms[0]?.factor);
    return [
      name,
      ...cellsOf(figures),
      explains ? percent(figures.explained) : '-',
      fixed(falseAlarms.length / agentWeeks, 3),
    ];
  });
  return table([['Rules', ...HEADS, 'False alarms per agent-week'], ...rows]);
}

export function byKind({ outcomes }: Card): string {
  const groups: [string, (incident: Incident) => boolean][] = [
    ...Object.keys(INCIDENTS).map((kind): (typeof groups)[number] => [
      kind,
      (incident) => incident.kind === kind,
    ]),
    ['all, under 1 task a minute', ({ agent }) => agent.tasksPerMinute < 1],
    ['all, from 1 task a minute', ({ agent }) => agent.tasksPerMinute >= 1],
  ];
  const rows = groups.map(([kind, isIn]) => {
    const figures = figuresOf(outcomes.filter(({ incident }) => isIn(incident)));
    return [kind, String(figures.incidents), ...cellsOf(figures), percent(figures.explained)];
  });
  return table([['Incident', 'Count', ...HEADS], ...rows]);
}

/** Each miss, wrong explanation, repeat and false alarm. */
export function mistakes({ outcomes, falseAlarms }: Card): string[] {
  const ofIncidents = outcomes.flatMap((outcome) => {
    const { incident, alarms } = outcome;
    const what = `${incident.kind} on ${incident.agent.name} at ${formatTime(incident.start)}`;
    if (!alarms[0]) return [`missed: ${what}`];
    const wrong = isExplained(outcome)
      ? []
      : [`explained as ${alarms[0].factor}, ${alarms[0].cause ?? 'no cause'}: ${what}: ${alarms[0].summary}`];
    return [
      ...wrong,
      ...alarms.slice(1).map(({ time, summary }) => `repeated at ${formatTime(time)}: ${what}: ${summary}`),
    ];
  });
  return [
    ...ofIncidents,
    ...falseAlarms.map(({ time, summary }) => `false alarm at ${formatTime(time)}: ${summary}`),
  ];
}

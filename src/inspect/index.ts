import type { Config } from '../config/schema.ts';
import { MemoryStore } from '../core/engine/memory-store.ts';
import { compareText } from '../core/engine/order.ts';
import type { Store } from '../core/engine/store.ts';
import { toUsd } from '../core/records/money.ts';
import { costOf } from '../core/records/totals.ts';
import { borrow, keepLoan, loanOf } from '../core/tasks/loans.ts';
import { Outcomes } from '../core/tasks/outcomes.ts';
import { MAX_TRACE_SPANS } from '../core/tasks/trace-log.ts';
import type { Files } from '../files/index.ts';
import { Sorter } from '../hosts/replay/sorter.ts';
import { Failure } from '../support/errors.ts';
import { plural } from '../support/terminal.ts';
import { costFindings } from './cost-findings.ts';
import type { Finding } from './finding.ts';
import { type Seen, SpanSurvey } from './span-survey.ts';
import { taskFindings } from './task-findings.ts';
import { partsOf, TraceSurvey } from './trace-survey.ts';

export interface Inspection {
  spans: number;
  traces: number;
  tasks: number;
  model_calls: number;
  tool_calls: number;
  /** Of models and tools, and not scaled for sampling. */
  cost_usd: number;
  unpriced_calls: number;
  unmetered_calls: number;
  emitters: { name: string; scope: string; spans: number }[];
  models: { model: string; calls: number; cost_usd: number; priced_by: string }[];
  /** Problems before notes. */
  findings: Finding[];
}

async function readInto(sorter: Sorter<Seen>, files: Files, survey: SpanSurvey, loans: Store): Promise<void> {
  let lines = 0;
  for await (const { spans = [], summaries = [] } of files.read('all')) {
    lines += summaries.length;
    for (const span of spans) {
      const seen = survey.read(span);
      if (!seen) continue;
      sorter.add(seen);
      const loan = loanOf(seen.step);
      if (loan) keepLoan(loan, loans);
    }
  }
  if (lines === 0) return;
  const note = `Passed over ${plural(lines, 'summary line')}: inspect reads spans, and "burnline report" reads both.`;
  if (survey.spans === 0) throw new Failure([...files.problems, note]);
  files.notes.push(note);
}

function surveyTraces(sorter: Sorter<Seen>, files: Files, survey: TraceSurvey, loans: Store): void {
  let trace: Seen[] = [];
  let size = 0;
  let done = 0;
  for (const seen of sorter.sorted()) {
    if (trace[0] && trace[0].step.traceId !== seen.step.traceId) {
      survey.add(trace);
      files.progress.show('Counting', (done += size), sorter.size);
      [trace, size] = [[], 0];
    }
    if (++size <= MAX_TRACE_SPANS) trace.push({ ...seen, step: borrow(seen.step, loans) ?? seen.step });
    else if (size === MAX_TRACE_SPANS + 1) survey.misshapen.add('too_large', seen.step.traceId);
  }
  if (trace.length > 0) survey.add(trace);
  files.progress.clear();
}

/** Reads the files as the service would, and says what it saw and what is wrong. */
export async function inspect(files: Files, { processors }: Config): Promise<Inspection> {
  const spans = new SpanSurvey(processors.genai);
  const traces = new TraceSurvey(new Outcomes(processors.tasks.interruptions));
  const sorter = new Sorter<Seen>((a, b) => compareText(a.step.traceId, b.step.traceId));
  const loans = new MemoryStore();
  try {
    await readInto(sorter, files, spans, loans);
    surveyTraces(sorter, files, traces, loans);
  } finally {
    sorter.close();
  }
  const { totals } = traces;
  return {
    spans: spans.spans,
    traces: traces.traces,
    tasks: traces.tasks,
    model_calls: totals.modelCalls,
    tool_calls: totals.toolCalls,
    cost_usd: toUsd(costOf(totals)),
    unpriced_calls: totals.unpricedCalls,
    unmetered_calls: totals.unmeteredCalls,
    emitters: traces.emitters.rows.map(({ key, count }) => {
      const [name = '', scope = ''] = partsOf(key);
      return { name, scope, spans: count };
    }),
    models: traces.models.rows
      .sort((a, b) => b.cost - a.cost)
      .map(({ key, count, cost }) => {
        const [model = '', priced_by = ''] = partsOf(key);
        return { model, calls: count, cost_usd: toUsd(cost), priced_by };
      }),
    findings: [...costFindings(spans, traces), ...taskFindings(spans, traces)].sort(
      (a, b) => Number(a.level === 'note') - Number(b.level === 'note'),
    ),
  };
}

import type { Context, Operator } from '../engine/operator.ts';
import type { Fact, ModelUse, SettledTask } from '../records/facts.ts';
import type { Quote, Reprice, UnpricedCall } from '../records/step.ts';
import type { SummaryModel, TaskSummary } from '../records/summary.ts';
import { addTotals, costOf, emptyTotals, type Totals } from '../records/totals.ts';
import { publishUnpriced, type Rules, tell, tellCorrections } from './books.ts';
import {
  addUsage,
  type Detail,
  endingTotals,
  Ledger,
  type Line,
  NO_DETAIL,
  totalsWith,
  withDetail,
} from './ledger.ts';
import { forgetRepriced, reprice } from './reprice.ts';

const TABLE = 'tasks.summaries';

interface SummaryBooks {
  /** The sender's revision, and ours, which also counts new prices. */
  heardRevision: number;
  revision: number;
  lines: Line[];
  /** The line itself is kept only while it has unpriced calls. */
  unpriced: { summary: TaskSummary; calls: Map<string, UnpricedCall> } | undefined;
}

function quoteOf({
  model,
  provider,
  calls,
  errors,
  input,
  cacheRead,
  cacheWrite,
  output,
  reasoning,
}: SummaryModel): Quote {
  return {
    requestModel: model,
    responseModel: undefined,
    provider,
    host: undefined,
    serviceTier: undefined,
    usage: { input, cacheRead, cacheWrite, output, reasoning },
    extras: undefined,
    calls: Math.max(0, calls - errors),
  };
}

/** Prices what a line gives no cost for, and books it all in the minute in which the task ended. */
function account(
  summary: TaskSummary,
  { prices }: Rules,
): { task: SettledTask; lines: Line[]; unpriced: Map<string, UnpricedCall> } {
  const {
    key,
    taskId,
    traceId,
    retryOf,
    dimensions,
    start,
    end,
    outcome,
    weight,
    depth,
    descendants,
    subagents,
  } = summary;
  const ledger = new Ledger(key);
  const sum = emptyTotals();
  const unpriced = new Map<string, UnpricedCall>();
  const book = (detail: Detail, totals: Totals): void => {
    addTotals(sum, totals);
    if (!summary.retracted) ledger.book(end, dimensions, detail, totals, weight);
  };

  const models = summary.models.map((use, index): ModelUse => {
    const quote = quoteOf(use);
    const isMetered = use.input + use.output > 0;
    const ours = isMetered ? prices.model(quote, end) : undefined;
    const cost = use.cost ?? ours?.cost;
    const share = ours?.cost ? (cost ?? 0) / ours.cost : 0;
    const provider = use.provider ?? (use.cost === undefined ? prices.tariff(quote).provider : undefined);
    const totals = totalsWith({ modelCalls: use.calls, modelErrors: use.errors, modelCost: cost ?? 0 });
    addUsage(totals, use);
    if (cost === undefined && !isMetered) totals.unmeteredCalls = quote.calls;
    if (cost === undefined && isMetered && !summary.retracted) {
      totals.unpricedCalls = Math.max(1, quote.calls);
      unpriced.set(`${key} ${index}`, {
        kind: 'unpriced',
        key: `${key} ${index}`,
        gone: false,
        traceId: '',
        taskKey: key,
        end,
        dimensions: withDetail(dimensions, { ...NO_DETAIL, model: use.model, provider }),
        usage: quote.usage,
        quote,
        weight,
        task: { end, dimensions, failed: outcome === 'failed' },
      });
    }
    book({ ...NO_DETAIL, model: use.model, provider }, totals);
    return {
      ...use,
      provider,
      cost: cost ?? 0,
      cacheReadCost: use.cacheReadCost ?? Math.floor((ours?.cacheReadCost ?? 0) * share),
      outputCost: use.outputCost ?? Math.floor((ours?.outputCost ?? 0) * share),
    };
  });

  const tools = summary.tools.map((use) => {
    const cost = use.cost ?? use.calls * (prices.tool(use.tool, end) ?? 0);
    book(
      { ...NO_DETAIL, tool: use.tool || undefined },
      totalsWith({ toolCalls: use.calls, toolErrors: use.errors, toolCost: cost }),
    );
    return { ...use, cost };
  });

  book(NO_DETAIL, {
    ...endingTotals(outcome, costOf(sum), summary.infrastructureCost ?? prices.infrastructure(end - start)),
    spans: summary.spans,
    // Where the line left the pricing to us, our own count of unpriced calls stands.
    unpricedCalls: summary.models.some(({ cost }) => cost === undefined) ? 0 : summary.unpricedCalls,
    unmeteredCalls: Math.max(0, summary.unmeteredCalls - sum.unmeteredCalls),
  });

  const figures = {
    key,
    taskId,
    traceId,
    retryOf,
    dimensions,
    start,
    end,
    totals: sum,
    depth,
    descendants,
    models,
    tools,
    subagents,
  };
  const task: SettledTask = {
    kind: 'task',
    ...figures,
    revision: 1,
    retracted: summary.retracted,
    progressKey: undefined,
    outcome,
    weight,
    nodes: [],
  };
  return { task, lines: ledger.lines, unpriced };
}

/** Keyed by task: a summary line is booked and settled at once, and a higher revision corrects it. */
export function createSummaries(
  rules: Rules,
): Operator<TaskSummary | Reprice, TaskSummary | UnpricedCall, Fact> {
  const settle = (summary: TaskSummary, books: SummaryBooks | undefined, context: Context<Fact>): void => {
    const { task, lines, unpriced } = account(summary, rules);
    // Baselines learn from revision 1, which for us is the first that we hear.
    task.revision = (books?.revision ?? 0) + 1;
    tellCorrections(books?.lines ?? [], lines, context);
    if (books || !task.retracted) tell(context, task);
    publishUnpriced(books?.unpriced?.calls, unpriced, context);
    context.store.table<SummaryBooks>(TABLE).put(context.key, {
      heardRevision: summary.revision,
      revision: task.revision,
      lines,
      unpriced: unpriced.size > 0 ? { summary, calls: unpriced } : undefined,
    });
    context.wakeAt(context.now + rules.abandoned_horizon);
  };

  return {
    name: 'summaries',
    reads: ['summary', 'reprice'],
    route(record, send) {
      // Apart from trace ids, which share a table with these keys.
      const keyOf = (taskKey: string): string => `line ${JSON.stringify(taskKey)}`;
      if (record.kind === 'summary') send(keyOf(record.key), record);
      else if (record.call.traceId === '') send(keyOf(record.call.taskKey), record.call);
    },
    receive(message, context) {
      const books = context.store.table<SummaryBooks>(TABLE).get(context.key);
      if (message.kind === 'unpriced') {
        const isPriced = reprice([message], books !== undefined, rules.prices, context);
        if (isPriced && books?.unpriced?.calls.has(message.key))
          settle(books.unpriced.summary, books, context);
      } else if (!books || message.revision > books.heardRevision) settle(message, books, context);
      else if (message.revision === books.heardRevision) {
        const ledger = new Ledger(context.key);
        ledger.book(message.end, message.dimensions, NO_DETAIL, totalsWith({ duplicates: 1 }), 1);
        tellCorrections([], ledger.lines, context);
      }
    },
    wake(context) {
      const table = context.store.table<SummaryBooks>(TABLE);
      const held = table.get(context.key) !== undefined;
      if (held) table.delete(context.key);
      forgetRepriced(held, context);
    },
  };
}

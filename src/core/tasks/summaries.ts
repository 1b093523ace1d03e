import type { Context, Operator } from '../engine/operator.ts';
import type { Fact, SettledTask } from '../records/facts.ts';
import type { Reprice, UnpricedCall } from '../records/step.ts';
import type { TaskSummary } from '../records/summary.ts';
import { floorTo, SECOND } from '../records/time.ts';
import { publishUnpriced, type Rules, tell, tellCorrections } from './books.ts';
import { Ledger, type Line, NO_DETAIL, totalsWith } from './ledger.ts';
import { forgetRepriced, reprice } from './reprice.ts';
import { accountFor } from './summary-account.ts';

const TABLE = 'tasks.summaries';

interface SummaryBooks {
  /** The sender's revision, and the last one that we told. Ours starts at 1, and also counts new prices. */
  heardRevision: number;
  toldRevision: number;
  checksum: number;
  lines: Line[];
  /** The task, until it settles. */
  pending: SettledTask | undefined;
  /** The line itself is kept only while it has unpriced calls. */
  unpriced: { summary: TaskSummary; calls: Map<string, UnpricedCall> } | undefined;
}

/** It cannot be a trace id, and holds no control character. */
const keyOf = (taskKey: string): string => JSON.stringify(taskKey);

/** Tells a line that was sent again from another line under the same id. */
function checksumOf({ models, tools }: TaskSummary): number {
  const ofModels = models.reduce((sum, { input, output, cost = 0 }) => sum + input + 7 * output + cost, 0);
  return tools.reduce((sum, { calls, cost = 0 }) => sum + calls + cost, ofModels);
}

/** Keyed by task. A summary line is booked at once and settles when a traced task would. A higher revision corrects it. */
export function createSummaries(
  rules: Rules,
): Operator<TaskSummary | Reprice, TaskSummary | UnpricedCall, Fact> {
  const settleIfDue = (books: SummaryBooks, context: Context<Fact>): void => {
    const { pending } = books;
    // A sender's clock that runs ahead must not hold its task back.
    const dueAt = Math.min(floorTo(pending?.end ?? 0, SECOND), context.now) + rules.lateness;
    if (pending && dueAt > context.now) context.wakeAt(dueAt);
    else settle(books, context);
    context.store.table<SummaryBooks>(TABLE).put(context.key, books);
  };

  const settle = (books: SummaryBooks, context: Context<Fact>): void => {
    const { pending } = books;
    books.pending = undefined;
    if (pending && (books.toldRevision > 0 || !pending.retracted))
      tell(context, { ...pending, revision: ++books.toldRevision });
    context.wakeAt(context.now + rules.abandoned_horizon);
  };

  const take = (summary: TaskSummary, before: SummaryBooks | undefined, context: Context<Fact>): void => {
    const { figures, lines, unpriced } = accountFor(summary, rules.prices);
    const { retracted, outcome, weight } = summary;
    tellCorrections(before?.lines ?? [], lines, context);
    publishUnpriced(before?.unpriced?.calls, unpriced, context);
    const books: SummaryBooks = {
      heardRevision: summary.revision,
      toldRevision: before?.toldRevision ?? 0,
      checksum: checksumOf(summary),
      lines,
      pending: {
        kind: 'task',
        revision: 0,
        retracted,
        progressKey: undefined,
        outcome,
        weight,
        nodes: [],
        ...figures,
      },
      unpriced: unpriced.size > 0 ? { summary, calls: unpriced } : undefined,
    };
    settleIfDue(books, context);
  };

  return {
    name: 'summaries',
    reads: ['summary', 'reprice'],
    route(record, send) {
      if (record.kind === 'summary') send(keyOf(record.key), record);
      else if (record.call.traceId === '') send(keyOf(record.call.taskKey), record.call);
    },
    receive(message, context) {
      const books = context.store.table<SummaryBooks>(TABLE).get(context.key);
      if (message.kind === 'unpriced') {
        const isPriced = reprice([message], books !== undefined, rules.prices, context);
        if (isPriced && books?.unpriced?.calls.has(message.key)) take(books.unpriced.summary, books, context);
      } else if (!books || message.revision > books.heardRevision) take(message, books, context);
      else if (message.revision < books.heardRevision) return;
      else if (checksumOf(message) !== books.checksum)
        context.publish({ kind: 'dropped', reason: 'conflicting_line', count: 1 });
      else {
        const repeat = new Ledger();
        repeat.book(message.end, message.dimensions, NO_DETAIL, totalsWith({ duplicates: 1 }));
        tellCorrections([], repeat.lines, context);
      }
    },
    wake(context) {
      const table = context.store.table<SummaryBooks>(TABLE);
      const books = table.get(context.key);
      if (books?.pending) {
        settle(books, context);
        return table.put(context.key, books);
      }
      if (books) table.delete(context.key);
      forgetRepriced(books !== undefined, context);
    },
  };
}

import type { Context, Operator } from '../engine/operator.ts';
import type { Fact } from '../records/facts.ts';
import type { Reprice, Step, UnpricedCall } from '../records/step.ts';
import { Balance } from './balance.ts';
import { type Rules, tell, tellCorrections } from './books.ts';
import { Ledger, type Line } from './ledger.ts';
import { borrow, hasLoans } from './loans.ts';
import { progressOf } from './progress.ts';
import { forgetRepriced, reprice, repriceStep } from './reprice.ts';
import { shapeTrace } from './shapes.ts';
import { TraceLog, TRACES } from './trace-log.ts';
import { advanceOf, advanceRunning, ALWAYS_BALANCED, isWorthBalancing, linesOf, WINDOW } from './window.ts';

/** A large trace is balanced no sooner than this many milliseconds for each of its spans. */
const WAIT_PER_SPAN = 10;

type Message = (Step | UnpricedCall)[];

/** Keyed by trace: steps in; ledger entries, progress, and settled calls and tasks out. */
export function createTraces(rules: Rules): Operator<Step | Reprice, Message, Fact> {
  const balance = (log: TraceLog, context: Context<Fact>, isChanged = true): void => {
    const { head } = log;
    const books = log.openBooks();
    const standing = new Balance(shapeTrace(log.allSteps()), books, head.heard, rules, context).run(
      head.duplicates,
      log.allOverflow(),
      isChanged,
    );
    log.closeBooks(books);
    head.running = standing.running.find(
      ({ figures }) => figures.totals.spans > Math.max(head.count, ALWAYS_BALANCED - 1) / 2,
    );
    head.dueAt = standing.dueAt;
    head.forgetAt = standing.forgetAt;
  };

  /** Books what the last of `steps` add, and gives the lines. */
  const advance = (log: TraceLog, steps: Step[], fresh: Step[], context: Context<Fact>): Line[] => {
    const { running } = log.head;
    const recent = steps.slice(-fresh.length - WINDOW, -fresh.length);
    const added = advanceOf(recent, fresh, rules.outcomes, running);
    const lines = linesOf(added, fresh.at(-1) as Step, running);
    tellCorrections([], lines, context);
    if (running) {
      advanceRunning(running, added);
      tell(context, progressOf(running.figures, false));
    }
    log.head.advances = new Ledger().add(log.head.advances ?? []).add(lines).lines;
    return lines;
  };

  const take = (log: TraceLog, steps: Step[], context: Context<Fact>): void => {
    const { head } = log;
    const hadRoot = head.hasRoot;
    const { kept, spilled } = log.append(steps);
    if (kept.length + spilled.length > 0) head.heard = context.now;
    if (spilled.length > 0) {
      head.overflow = new Ledger()
        .add(head.overflow ?? [])
        .add(advance(log, head.spilled, spilled, context)).lines;
      context.publish({ kind: 'dropped', reason: 'trace_too_large', count: spilled.length });
    }
    if (isWorthBalancing(head.count, head.balancedCount) || head.hasRoot !== hadRoot) balance(log, context);
    else {
      if (kept.length > 0) advance(log, head.steps, kept, context);
      // Without a root nothing can end until the trace falls silent, so each new span puts the balance off.
      const wait = head.hasRoot ? rules.lateness : rules.quiet_timeout;
      const by = context.now + Math.min(Math.max(wait, head.count * WAIT_PER_SPAN), rules.idle_timeout);
      head.dueAt = head.hasRoot ? Math.min(by, head.dueAt ?? by) : by;
    }
  };

  const save = (log: TraceLog, context: Context<Fact>): void => {
    log.save();
    context.wakeAt(log.head.dueAt ?? log.head.forgetAt);
  };

  return {
    name: TRACES,
    reads: ['step', 'reprice'],
    route(record, send) {
      if (record.kind === 'step') send(record.traceId, [record]);
      else if (record.call.traceId !== '') send(record.call.traceId, [record.call]);
    },
    merge(into, next) {
      for (const record of next) into.push(record);
      return into;
    },
    receive(message, context) {
      const log = new TraceLog(context.store, context.key);
      const steps = message.filter((record) => record.kind === 'step');
      if (steps.length > 0) take(log, steps, context);
      const held = log.head.count > 0;
      if (steps.length < message.length) {
        const calls = message.filter((record) => record.kind === 'unpriced');
        if (reprice(calls, held, rules.prices, context) && held) {
          log.revise((step) => repriceStep(step, rules.prices));
          balance(log, context);
        }
      }
      if (held) save(log, context);
    },
    wake(context) {
      const log = new TraceLog(context.store, context.key);
      const held = log.head.count > 0;
      if (log.head.dueAt !== undefined) {
        const { store } = context;
        const hasBorrowed = hasLoans(store) && log.revise((step) => borrow(step, store));
        // A small trace was balanced when its last span came.
        balance(log, context, hasBorrowed || log.head.count > ALWAYS_BALANCED);
        return save(log, context);
      }
      if (held) log.delete();
      forgetRepriced(held, context);
    },
  };
}

import { type Context, context, type Span, SpanStatusCode, trace } from '@opentelemetry/api';
import type { Allowance, Spent } from './allowance.ts';
import type { SpawnOptions } from './options.ts';
import { GuardStop } from './stop.ts';

export type Work<Result> = (task: Task) => Result | PromiseLike<Result>;

/** A running task, as its own code and its sub-agents see it. */
export interface Task {
  /** Aborts at a cap or on a `kill` verdict, with a `GuardStop` as its reason. Give it to every call. */
  readonly signal: AbortSignal;
  readonly spent: Spent;
  /** Throws if the task may make no further model call. */
  check(): void;
  /** Runs a tool in a span of its own, unless the task has been stopped. */
  tool<Result>(name: string, run: (signal: AbortSignal) => Result | PromiseLike<Result>): Promise<Result>;
  /** Runs a sub-agent, which shares the task's caps. */
  subagent<Result>(options: string | SpawnOptions, work: Work<Result>): Promise<Result>;
}

export function startSpan(operation: 'invoke_agent' | 'execute_tool', name: string, parent: Context): Span {
  const nameKey = operation === 'invoke_agent' ? 'gen_ai.agent.name' : 'gen_ai.tool.name';
  const attributes = { 'gen_ai.operation.name': operation, [nameKey]: name };
  return trace.getTracer('burnline/guard').startSpan(`${operation} ${name}`, { attributes }, parent);
}

/**
 * Runs `work` under the span, and ends the span. Once the task has been stopped it ends with the stop, whatever
 * an SDK has wrapped that in, and also if the agent caught it and returned.
 */
export async function runInSpan<Result>(
  span: Span,
  parent: Context,
  allowance: Allowance,
  work: () => Result | PromiseLike<Result>,
  onError?: (error: unknown) => void,
): Promise<Result> {
  try {
    const result = await context.with(trace.setSpan(parent, span), work);
    if (allowance.stop) throw allowance.stop;
    return result;
  } catch (thrown) {
    const error = allowance.stop ?? thrown;
    // The type alone: a message can quote a prompt.
    span
      .setStatus({ code: SpanStatusCode.ERROR })
      .setAttribute('error.type', error instanceof Error ? error.name : 'Error');
    if (error instanceof GuardStop) span.setAttribute('burnline.guard.stop', error.code);
    onError?.(error);
    throw error;
  } finally {
    span.end();
  }
}

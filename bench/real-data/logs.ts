// Turns three public logs of model calls into spans. None of them has tasks, so the grouping is ours.
import { MINUTE, SECOND } from '../../src/core/records/time.ts';
import type { Span } from '../../src/core/records/span.ts';
import { hexId, modelCall, seeded, span, subagent, T0 } from '../../test/support/spans.ts';
import { readRows } from './data.ts';

interface Call {
  start: number;
  end: number;
  step: ReturnType<typeof modelCall>;
  /** The run and name of the sub-agent that made it. */
  helper?: [string, string] | undefined;
}

/** One task. As in most SDKs, only the root names the agent. */
function taskOf(agent: string, id: string, calls: Call[]): Span[] {
  const trace = { traceId: hexId(`${agent} ${id}`, 16), resource: { 'service.name': `${agent}-service` } };
  const idOf = (name: string | number): string => hexId(`${agent} ${id} ${name}`, 8);
  const runOf = (name: string, spanId: string, parentId: string, own: Call[], attributes = {}): Span => {
    const [start, end] = [
      Math.min(...own.map((call) => call.start)),
      Math.max(...own.map((call) => call.end)),
    ];
    return span({
      ...trace,
      spanId,
      parentId,
      start,
      end: end + 1,
      attributes: subagent(name, [], { attributes }).attributes,
    });
  };
  const helpers = new Map(calls.flatMap(({ helper }) => (helper ? [helper] : [])));
  return [
    ...calls.map(({ start, end, step: { name, kind, attributes }, helper }, index) =>
      span({
        ...trace,
        spanId: idOf(index),
        parentId: idOf(helper?.[0] ?? 'root'),
        name,
        kind,
        attributes,
        start,
        end,
      }),
    ),
    ...[...helpers].map(([run, name]) =>
      runOf(
        name,
        idOf(run),
        idOf('root'),
        calls.filter(({ helper }) => helper?.[0] === run),
      ),
    ),
    runOf(agent, idOf('root'), '', calls),
  ];
}

/** Each call is a task, at the cost that the log gives. */
function aider(): Span[] {
  return readRows('aider-author-log/calls.csv.gz').flatMap((row, index) => {
    const end = Number(row.unix_s) * SECOND;
    const attributes = { 'burnline.cost.usd': Number(row.cost_usd), 'gen_ai.provider.name': undefined };
    const step = modelCall({
      model: row.model,
      input: Number(row.input_tokens),
      output: Number(row.output_tokens),
      attributes,
    });
    return taskOf('aider', String(index), [{ start: end - 5 * SECOND, end, step }]);
  });
}

/** Each turn is a task. The log has no dates: conversations start at random, ten minutes apart on average. */
function claudeCode(): Span[] {
  const random = seeded('conversations');
  const starts = new Map<string, number>();
  const turns = new Map<string, Call[][]>();
  let latest = T0;
  for (const row of readRows('claude-code-calls/calls.csv.gz').sort(
    (a, b) => Number(a.t_s) - Number(b.t_s),
  )) {
    const { conversation = '' } = row;
    if (!turns.has(conversation)) {
      starts.set(conversation, (latest -= 10 * MINUTE * Math.log(1 - random())));
      turns.set(conversation, [[]]);
    }
    const start = starts.get(conversation)! + Number(row.t_s) * SECOND;
    const [input, output] = [Number(row.input_tokens), Number(row.output_tokens)];
    const cacheRead = Math.min(input, Number(row.prefix_tokens));
    const step = modelCall({ model: row.model, provider: 'anthropic', input, output, cacheRead });
    const helper: Call['helper'] = row.subagent ? [row.subagent, row.subagent_type || 'helper'] : undefined;
    turns
      .get(conversation)!
      .at(-1)!
      .push({ start, end: start + Number(row.api_s) * SECOND, step, helper });
    if (row.stop === 'end_turn' && !helper) turns.get(conversation)!.push([]);
  }
  return [...turns].flatMap(([conversation, all]) =>
    all.flatMap((calls, turn) =>
      calls.length > 0 ? taskOf('claude-code', `${conversation} ${turn}`, calls) : [],
    ),
  );
}

/** Each request is a task, priced as gpt-4o, of one agent for each file. */
function azure(): Span[] {
  return ['code', 'conv'].flatMap((agent) =>
    readRows(`azure-llm-2023/AzureLLMInferenceTrace_${agent}.csv.gz`).flatMap((row, index) => {
      const start = Date.parse(`${row.TIMESTAMP?.replace(' ', 'T')}Z`);
      const step = modelCall({ input: Number(row.ContextTokens), output: Number(row.GeneratedTokens) });
      return taskOf(agent, String(index), [{ start, end: start + SECOND, step }]);
    }),
  );
}

export const LOGS = { 'aider-author-log': aider, 'claude-code-calls': claudeCode, 'azure-llm-2023': azure };

import { type AttributeValue, type Span, SpanKind } from '../../src/core/records/span.ts';
import type { Step, Task } from './tasks.ts';

type Entries = [string, AttributeValue][];

const resources = new Map<string, Map<string, AttributeValue>>();

function resourceOf({ agent, version }: Task): Map<string, AttributeValue> {
  const key = `${agent.service} ${version}`;
  if (!resources.has(key))
    resources.set(
      key,
      new Map([
        ['service.name', agent.service],
        ['service.version', version],
      ]),
    );
  return resources.get(key)!;
}

export const providerOf = (model: string): string => (model.startsWith('claude') ? 'anthropic' : 'openai');

function attributesOf(step: Step): Entries {
  if (step.role === 'agent')
    return [
      ['gen_ai.operation.name', 'invoke_agent'],
      ['gen_ai.agent.name', step.name],
    ];
  if (step.role === 'tool')
    return [
      ['gen_ai.operation.name', 'execute_tool'],
      ['gen_ai.tool.name', step.name],
    ];
  return [
    ['gen_ai.operation.name', 'chat'],
    ['gen_ai.provider.name', providerOf(step.model)],
    ['gen_ai.request.model', step.model],
    ['gen_ai.usage.input_tokens', step.input],
    ['gen_ai.usage.cache_read.input_tokens', step.cached],
    ['gen_ai.usage.output_tokens', step.output],
  ];
}

/** A task as the spans of the standard GenAI conventions. `serial` makes its trace id. */
export function spansOf(task: Task, serial: number): Span[] {
  const traceId = serial.toString(16).padStart(32, '0');
  const resource = resourceOf(task);
  const spans: Span[] = [];
  const add = (step: Step, parentId: string, owner: string): void => {
    const spanId = (spans.length + 1).toString(16).padStart(16, '0');
    const isNamed = parentId === '' || !task.agent.namesOnRoot;
    const names: Entries = isNamed
      ? [
          ['gen_ai.agent.name', owner],
          ['customer.id', task.customer],
        ]
      : [];
    const attributes = new Map([...names, ...attributesOf(step)]);
    spans.push({
      traceId,
      spanId,
      parentId,
      name: String(attributes.get('gen_ai.operation.name')),
      kind: step.role === 'model' ? SpanKind.client : SpanKind.internal,
      start: step.start,
      end: step.end,
      error: parentId === '' ? task.failed : step.role === 'tool' && step.error,
      exceptionType: '',
      traceState: '',
      flags: 0,
      droppedAttributes: 0,
      scope: 'scoreboard',
      attributes,
      resource,
    });
    if (step.role === 'agent') for (const inner of step.steps) add(inner, spanId, step.name);
  };
  add(
    { role: 'agent', name: task.agent.name, steps: task.steps, start: task.start, end: task.end },
    '',
    task.agent.name,
  );
  return spans;
}

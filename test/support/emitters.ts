// How each instrumentation library writes agents, model calls and tool runs, and random agent trees to write.
import fc from 'fast-check';
import { hexId, span, T0 } from './spans.ts';

/** Dollars for a million tokens: fresh input, cache reads, cache writes, output. */
const MODELS = {
  openai: { name: 'gpt-5', rates: [1.25, 0.125, 1.25, 10], writes: false, reasons: true },
  anthropic: { name: 'claude-haiku-4-5', rates: [1, 0.1, 1.25, 5], writes: true, reasons: false },
  gemini: { name: 'gemini-2.5-flash', rates: [0.3, 0.03, 0.3, 2.5], writes: false, reasons: true },
};

const u = (keys) =>
  Object.fromEntries(Object.entries(keys).map(([key, value]) => [`gen_ai.usage.${key}`, value]));
const op = (name) => ({ 'gen_ai.operation.name': name });
const route = (call, provider = call.provider) => ({
  'gen_ai.provider.name': provider,
  'gen_ai.request.model': call.model,
});
const python = (value) => JSON.stringify(value).replaceAll('"', "'").replaceAll(':', ': ');

/** Counts as each provider's own API gives them. */
const raw = (call) => ({
  input: call.provider === 'anthropic' ? call.fresh : call.input,
  output: call.provider === 'gemini' ? call.visible : call.output,
});

const standardUsage = (call) =>
  u({
    input_tokens: call.input,
    output_tokens: call.output,
    'cache_read.input_tokens': call.cacheRead,
    'cache_write.input_tokens': call.cacheWrite,
    'reasoning.output_tokens': call.reasoning,
  });

const sumUsage = (sum) => u({ input_tokens: sum.input, output_tokens: sum.output });

const standard = {
  scope: 'opentelemetry.instrumentation.genai',
  agent: (name) => [`invoke_agent ${name}`, { ...op('invoke_agent'), 'gen_ai.agent.name': name }],
  tool: (name) => [`execute_tool ${name}`, { ...op('execute_tool'), 'gen_ai.tool.name': name }],
  call: (call) => [
    `chat ${call.model}`,
    { ...op('chat'), ...route(call), 'gen_ai.response.id': call.id, ...standardUsage(call) },
  ],
};

const repeatsUsage = (name, sum) => [
  `invoke_agent ${name}`,
  { ...standard.agent(name)[1], ...sumUsage(sum) },
];

const oldVercel = (version, usage) => ({
  scope: 'ai',
  agent: (name, sum) => [
    'ai.generateText',
    {
      'ai.operationId': 'ai.generateText',
      'ai.telemetry.functionId': name,
      'ai.usage.promptTokens': sum.input,
      'ai.usage.completionTokens': sum.output,
    },
  ],
  tool: (name) => ['ai.toolCall', { 'ai.operationId': 'ai.toolCall', 'ai.toolCall.name': name }],
  call: (call) => [
    'ai.streamText.doStream',
    {
      'ai.operationId': 'ai.streamText.doStream',
      'ai.model.provider': {
        openai: 'openai.responses',
        anthropic: 'anthropic.messages',
        gemini: 'google.generative-ai',
      }[call.provider],
      'ai.model.id': call.model,
      'ai.request.headers.user-agent': version > 4 ? `ai/${version}.0.1` : undefined,
      ...usage(call),
    },
  ],
});

const adkCall = (call, usage) => ({
  'gcp.vertex.agent.event_id': call.id,
  'gen_ai.request.model': call.model,
  ...usage,
});

/** `call` gives a name and attributes, and then those of any span inside it that tells of the same call. */
export const EMITTERS = {
  OpenTelemetry: standard,
  'OpenTelemetry, deprecated names': {
    ...standard,
    agent: repeatsUsage,
    call: (call) => [
      'chat',
      {
        ...op('chat'),
        'gen_ai.system': call.provider,
        'gen_ai.request.model': call.model,
        ...u({
          prompt_tokens: `${call.input}`,
          completion_tokens: `${call.output}`,
          'cache_read.input_tokens': call.cacheRead,
          'cache_creation.input_tokens': call.cacheWrite,
          'reasoning.output_tokens': call.reasoning,
        }),
      },
    ],
  },
  OpenLLMetry: {
    scope: 'opentelemetry.instrumentation.openai.v1',
    agent: (name) => [`${name}.agent`, { 'traceloop.span.kind': 'agent', 'traceloop.entity.name': name }],
    tool: (name) => [`${name}.tool`, { 'traceloop.span.kind': 'tool', 'traceloop.entity.name': name }],
    call: (call) => [
      'openai.chat',
      {
        'llm.request.type': 'chat',
        'gen_ai.system': call.provider.toUpperCase(),
        'gen_ai.request.model': call.model,
        'llm.usage.total_tokens': call.input + call.output,
        ...u({
          prompt_tokens: call.input,
          completion_tokens: raw(call).output,
          cache_read_input_tokens: call.cacheRead,
          cache_creation_input_tokens: call.cacheWrite,
        }),
        ...(call.provider === 'openai' && u({ reasoning_tokens: call.reasoning })),
      },
    ],
  },
  'OpenLLMetry for JavaScript': {
    ...standard,
    scope: '@traceloop/instrumentation-anthropic',
    providers: ['anthropic'],
    call: (call) => [
      'chat',
      {
        ...standard.call(call)[1],
        ...u({ input_tokens: call.fresh, total_tokens: call.fresh + call.output }),
      },
    ],
  },
  OpenInference: {
    scope: 'openinference.instrumentation.smolagents',
    agent: (name, sum) => [
      name,
      {
        'openinference.span.kind': 'AGENT',
        'llm.token_count.prompt': sum.input,
        'llm.token_count.completion': sum.output,
      },
    ],
    tool: (name) => ['SimpleTool', { 'openinference.span.kind': 'TOOL', 'tool.name': name }],
    call: (call) => [
      'generate',
      {
        'openinference.span.kind': 'LLM',
        'llm.model_name': call.model,
        'llm.token_count.prompt': call.input,
        'llm.token_count.completion': call.output,
        'llm.token_count.prompt_details.cache_read': call.cacheRead,
        'llm.token_count.prompt_details.cache_write': call.cacheWrite,
        'llm.token_count.completion_details.reasoning': call.reasoning,
      },
    ],
  },
  'Vercel AI SDK 4': oldVercel(4, (call) => ({
    'ai.usage.promptTokens': raw(call).input,
    'ai.usage.completionTokens': raw(call).output,
    'ai.response.providerMetadata': JSON.stringify(
      {
        openai: { openai: { cachedPromptTokens: call.cacheRead, reasoningTokens: call.reasoning } },
        anthropic: {
          anthropic: { cacheCreationInputTokens: call.cacheWrite, cacheReadInputTokens: call.cacheRead },
        },
        gemini: {
          google: {
            usageMetadata: { cachedContentTokenCount: call.cacheRead, thoughtsTokenCount: call.reasoning },
          },
        },
      }[call.provider],
    ),
  })),
  'Vercel AI SDK 5': oldVercel(5, (call) => ({
    'ai.usage.inputTokens': raw(call).input,
    'ai.usage.outputTokens': raw(call).output,
    'ai.usage.totalTokens': raw(call).input + call.output,
    'ai.usage.cachedInputTokens': call.cacheRead,
    'ai.usage.reasoningTokens': call.reasoning,
    'ai.response.providerMetadata': JSON.stringify({
      anthropic: { cacheCreationInputTokens: call.cacheWrite },
    }),
  })),
  'Vercel AI SDK 6': oldVercel(6, (call) => ({
    'ai.usage.inputTokens': call.input,
    'ai.usage.outputTokens': call.output,
    'ai.usage.inputTokenDetails.cacheReadTokens': call.cacheRead,
    'ai.usage.inputTokenDetails.cacheWriteTokens': call.cacheWrite,
    'ai.usage.inputTokenDetails.noCacheTokens': call.fresh,
    'ai.usage.outputTokenDetails.reasoningTokens': call.reasoning,
  })),
  'Vercel AI SDK 7': {
    ...standard,
    scope: 'gen_ai',
    agent: repeatsUsage,
    step: ['step 1', op('agent_step')],
  },
  'Pydantic AI': {
    scope: 'pydantic-ai',
    agent: (name, sum) => [
      'agent run',
      {
        agent_name: name,
        model_name: 'gpt-5',
        'gen_ai.aggregated_usage.input_tokens': sum.input,
        'gen_ai.aggregated_usage.output_tokens': sum.output,
      },
    ],
    tool: (name) => ['running tool', { 'gen_ai.tool.name': name }],
    call: (call) => [
      'chat',
      {
        ...standard.call(call)[1],
        ...u({
          'details.cache_read_tokens': call.cacheRead,
          'details.cache_write_tokens': call.cacheWrite,
          'details.reasoning_tokens': call.reasoning,
        }),
      },
    ],
  },
  OpenLIT: {
    ...standard,
    scope: 'openlit.instrumentation.anthropic',
    call: (call) => [
      'chat',
      {
        ...op('chat'),
        ...route(call),
        ...u({
          input_tokens: raw(call).input,
          output_tokens: raw(call).output,
          'cache_read.input_tokens': call.cacheRead,
          'cache_creation.input_tokens': call.cacheWrite,
          reasoning_tokens: call.reasoning,
          cost: 0,
        }),
      },
    ],
  },
  Strands: {
    ...standard,
    scope: 'strands.telemetry.tracer',
    providers: ['anthropic'],
    // Its agent span adds up the agent object's whole life.
    agent: (name, sum) => repeatsUsage(name, { input: sum.input * 3, output: sum.output * 3 }),
    step: ['execute_event_loop_cycle', op('execute_event_loop_cycle')],
    call: (call) => [
      'chat',
      {
        ...op('chat'),
        ...route(call, 'strands-agents'),
        ...u({
          input_tokens: call.fresh,
          prompt_tokens: call.fresh,
          output_tokens: call.output,
          completion_tokens: call.output,
          total_tokens: call.fresh + call.output,
          cache_read_input_tokens: call.cacheRead,
          cache_write_input_tokens: call.cacheWrite,
        }),
      },
    ],
  },
  'Google ADK': {
    ...standard,
    scope: 'gcp.vertex.agent',
    call: (call) => [
      'call_llm',
      adkCall(call, { 'gen_ai.system': 'gcp.vertex.agent', ...standardUsage(call) }),
      `generate_content ${call.model}`,
      adkCall(call, { ...op('generate_content'), 'gen_ai.system': 'gemini', ...standardUsage(call) }),
    ],
  },
  'Google ADK for TypeScript': {
    ...standard,
    scope: 'gcp.vertex.agent',
    providers: ['gemini'],
    call: (call) => [
      'call_llm',
      adkCall(call, {
        'gen_ai.system': 'gcp.vertex.agent',
        ...u({ input_tokens: call.input, output_tokens: call.visible }),
        'gcp.vertex.agent.llm_response': JSON.stringify({
          content: { parts: [{ functionCall: { args: { thoughtsTokenCount: 9 } } }] },
          usageMetadata: { cachedContentTokenCount: call.cacheRead, thoughtsTokenCount: call.reasoning },
        }),
      }),
    ],
  },
  LangSmith: {
    scope: 'langsmith',
    agent: (name) => [name, { 'langsmith.span.kind': 'chain', 'langsmith.metadata.lc_agent_name': name }],
    step: ['model', { 'langsmith.span.kind': 'chain', 'langsmith.metadata.langgraph_node': 'model' }],
    tool: (name) => [name, { 'langsmith.span.kind': 'tool' }],
    noise: [
      'ChatPromptTemplate',
      { 'langsmith.span.kind': 'prompt', ...op('chat'), 'gen_ai.request.model': 'gpt-5' },
    ],
    call: (call) => [
      'ChatModel',
      {
        'langsmith.span.kind': 'llm',
        'gen_ai.system': 'langchain',
        'gen_ai.request.model': call.model,
        ...u({
          input_tokens: call.input,
          output_tokens: call.output,
          input_token_details: python({ cache_read: call.cacheRead, cache_creation: call.cacheWrite }),
          output_token_details: python({ reasoning: call.reasoning }),
        }),
      },
    ],
  },
  Langfuse: {
    scope: 'langfuse-sdk',
    agent: (name) => [name, { 'langfuse.observation.type': 'agent' }],
    tool: (name) => [name, { 'langfuse.observation.type': 'tool' }],
    call: (call) => [
      'generation',
      {
        'langfuse.observation.type': 'generation',
        'langfuse.observation.model.name': call.model,
        'langfuse.observation.usage_details': JSON.stringify({
          input: call.fresh,
          output: call.visible,
          input_cached_tokens: call.cacheRead,
          input_cache_creation: call.cacheWrite,
          output_reasoning_tokens: call.reasoning,
        }),
      },
    ],
  },
  LiteLLM: {
    ...standard,
    scope: 'litellm',
    call: (call) => [
      'litellm_request',
      {
        ...op('acompletion'),
        ...route(call),
        'gen_ai.request.model': 'smart',
        'litellm.provider.model': `${call.provider}/${call.model}`,
        ...sumUsage(call),
        'metadata.usage_object': python({
          completion_tokens_details: { reasoning_tokens: call.reasoning },
          prompt_tokens_details: { cached_tokens: call.cacheRead },
          cache_creation_input_tokens: call.cacheWrite,
        }),
      },
      'raw_gen_ai_request',
      {},
    ],
  },
  'OpenAI Agents': {
    scope: 'openinference.instrumentation.openai_agents',
    frame: ['Agent workflow', { 'openinference.span.kind': 'AGENT' }],
    agent: (name) => [name, { 'openinference.span.kind': 'AGENT', 'agent.name': name }],
    step: ['turn', { 'openinference.span.kind': 'CHAIN' }],
    tool: (name) => EMITTERS.OpenInference.tool(name),
    call: (call) => EMITTERS.OpenInference.call(call),
  },
  'Claude Code': {
    scope: 'com.anthropic.claude_code.tracing',
    providers: ['anthropic'],
    namesAgents: false,
    agent: () => ['claude_code.interaction', {}],
    tool: (name, error) => [
      'claude_code.tool',
      { tool_name: name },
      'claude_code.tool.execution',
      { success: !error },
    ],
    noise: ['claude_code.tool.blocked_on_user', { tool_name: 'Bash' }],
    call: (call) => [
      'claude_code.llm_request',
      {
        'gen_ai.system': 'anthropic',
        model: call.model,
        input_tokens: call.fresh,
        output_tokens: call.output,
        cache_read_tokens: call.cacheRead,
        cache_creation_tokens: call.cacheWrite,
      },
    ],
  },
  'Anthropic SDK': {
    ...standard,
    scope: 'com.anthropic.sdk.typescript',
    providers: ['anthropic'],
    tool: (name) => [`anthropic.tool_use ${name}`, {}],
    call: (call) => ['anthropic.messages.create', standard.call(call)[1]],
  },
  MCP: {
    ...standard,
    tool: (name) => [
      ...standard.tool(name),
      ...Array(2)
        .fill([`tools/call ${name}`, { 'mcp.method.name': 'tools/call', ...standard.tool(name)[1] }])
        .flat(),
    ],
    noise: ['tools/list', { 'mcp.method.name': 'tools/list' }],
  },
  'a framework that no table knows': {
    scope: 'homegrown',
    agent: (name, sum) => ['run', { ...op('run_agent'), 'gen_ai.agent.name': name, ...sumUsage(sum) }],
    step: ['think', op('think')],
    tool: (name) => ['act', { 'gen_ai.tool.name': name }],
    call: (call) => ['ask', { ...op('ask'), 'gen_ai.response.model': call.model, ...standardUsage(call) }],
  },
};

const tokens = (max) => fc.oneof(fc.constant(0), fc.integer({ min: 1, max }));

const callPlan = fc.record({
  provider: fc.nat(2),
  fresh: fc.integer({ min: 1, max: 20_000 }),
  cacheRead: tokens(20_000),
  cacheWrite: tokens(5000),
  visible: fc.integer({ min: 1, max: 2000 }),
  reasoning: tokens(3000),
  twin: fc.constantFrom(undefined, undefined, 'inside', 'around', 'beside', 'beside with id'),
});

/** An agent's steps: a model call each, and perhaps a tool that may run a sub-agent. */
export const agentPlan = (depth = 2) =>
  fc.array(
    fc.record({
      call: callPlan,
      tool: fc.option(
        fc.record({
          name: fc.constantFrom('search', 'fetch_pdf'),
          error: fc.boolean(),
          agent: depth === 0 ? fc.constant(null) : fc.option(agentPlan(depth - 1), { freq: 2 }),
        }),
        { freq: 3 },
      ),
    }),
    { minLength: 1, maxLength: 4 },
  );

/** The spans of one task as `emitter` writes them, and the figures that the plan itself gives. */
export function writeTask(emitter, plan, { seed = 0, start = T0, customer = 'acme', failed = false } = {}) {
  const traceId = hexId(`written ${seed}`, 16);
  const spans = [];
  const truth = {
    modelCalls: 0,
    toolCalls: 0,
    toolErrors: 0,
    inputTokens: 0,
    cacheReadTokens: 0,
    cacheWriteTokens: 0,
    outputTokens: 0,
    reasoningTokens: 0,
    cost: 0,
  };
  const tree = { descendants: 0, depth: 0 };
  let now = start;
  let serial = 0;

  /** Writes nested spans from pairs of name and attributes. They may be given late, when the children are known. */
  const write = (parentId, pairs, body, fields = {}) => {
    const spanId = hexId(`${seed} ${++serial}`, 8);
    const began = now++;
    const inner = typeof pairs === 'function' ? [] : pairs.slice(2);
    if (inner.length > 0) write(spanId, inner, body, { ...fields, extra: undefined });
    else body(spanId);
    const [name, attributes] = typeof pairs === 'function' ? pairs() : pairs;
    const { extra, ...rest } = fields;
    spans.push(
      span({
        traceId,
        spanId,
        parentId,
        name,
        scope: emitter.scope,
        start: began,
        end: ++now,
        ...rest,
        attributes: { ...attributes, ...extra },
      }),
    );
  };
  const pass = () => (now += 700);

  const writeCall = (parentId, given, sum) => {
    const providers = emitter.providers ?? Object.keys(MODELS);
    const provider = providers[given.provider % providers.length];
    const { name: model, rates, writes, reasons } = MODELS[provider];
    const call = {
      ...given,
      provider,
      model,
      id: `resp_${seed}_${serial}`,
      cacheWrite: writes ? given.cacheWrite : 0,
      reasoning: reasons ? given.reasoning : 0,
    };
    call.input = call.fresh + call.cacheRead + call.cacheWrite;
    call.output = call.visible + call.reasoning;
    sum.input += call.input;
    sum.output += call.output;
    truth.modelCalls++;
    truth.inputTokens += call.input;
    truth.cacheReadTokens += call.cacheRead;
    truth.cacheWriteTokens += call.cacheWrite;
    truth.outputTokens += call.output;
    truth.reasoningTokens += call.reasoning;
    truth.cost += [call.fresh, call.cacheRead, call.cacheWrite, call.output].reduce(
      (cost, count, at) => cost + count * rates[at] * 1000,
      0,
    );

    // A second library, which knows the totals and none of their parts.
    const twin = [
      'chat',
      {
        ...op('chat'),
        ...route(call),
        ...sumUsage(call),
        'gen_ai.response.id': call.twin === 'beside' ? undefined : call.id,
      },
    ];
    const writeTwin = (under, body) => write(under, twin, body, { scope: 'client-library', kind: 3 });
    const writeOwn = (under, body) => write(under, emitter.call(call), body);
    if (!call.twin) writeOwn(parentId, pass);
    else if (call.twin === 'inside') writeOwn(parentId, (id) => writeTwin(id, pass));
    else if (call.twin === 'around') writeTwin(parentId, (id) => writeOwn(id, pass));
    else writeOwn(parentId, () => writeTwin(parentId, pass));
  };

  const writeAgent = (parentId, steps, depth, fields) => {
    const sum = { input: 0, output: 0 };
    tree.depth = Math.max(tree.depth, depth);
    const writeStep = (id, { call, tool }) => {
      if (emitter.noise) write(id, emitter.noise, () => {});
      writeCall(id, call, sum);
      if (!tool) return;
      truth.toolCalls++;
      truth.toolErrors += Number(tool.error);
      tree.descendants += tool.agent ? 1 : 0;
      const run = (toolId) => (tool.agent ? writeAgent(toolId, tool.agent, depth + 1) : pass());
      write(id, emitter.tool(tool.name, tool.error), run, { error: tool.error });
    };
    const writeSteps = (id) => {
      for (const step of steps) {
        if (emitter.step) write(id, emitter.step, (stepId) => writeStep(stepId, step));
        else writeStep(id, step);
      }
    };
    write(parentId, () => emitter.agent(depth === 0 ? 'lead-agent' : 'helper', sum), writeSteps, fields);
  };

  const extra = { 'customer.id': customer };
  if (emitter.frame) write('', emitter.frame, (id) => writeAgent(id, plan, 0, { error: failed }), { extra });
  else writeAgent('', plan, 0, { error: failed, extra });
  return {
    spans,
    tree,
    truth: {
      ...truth,
      cost: Math.round(truth.cost),
      spans: spans.length,
      tasks: 1,
      completed: Number(!failed),
      failed: Number(failed),
    },
  };
}

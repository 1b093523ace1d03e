// The conventions themselves, and the libraries that differ from them in a line or two.
import { type Dialect, isAnthropicOrBedrock, isGemini, type Keys } from '../dialect.ts';

const usage = (...names: string[]): string[] => names.map((name) => `gen_ai.usage.${name}`);

/** The current key first, then deprecated ones, then spellings seen in the wild. */
export const STANDARD_KEYS: Keys = {
  operation: ['gen_ai.operation.name'],
  input: usage('input_tokens', 'prompt_tokens'),
  output: usage('output_tokens', 'completion_tokens'),
  total: usage('total_tokens'),
  cacheRead: usage(
    'cache_read.input_tokens',
    'cache_read_input_tokens',
    'cache_read_tokens',
    'input_tokens.cached',
    'input_cached_tokens',
    'cached_tokens',
  ),
  cacheWrite: usage(
    'cache_write.input_tokens',
    'cache_creation.input_tokens',
    'cache_creation_input_tokens',
    'cache_write_input_tokens',
    'cache_write_tokens',
    'input_tokens.cache_write',
  ),
  cacheWrite1h: ['anthropic.usage.cache_creation.ephemeral_1h_input_tokens'],
  reasoning: usage('reasoning.output_tokens', 'reasoning_tokens', 'output_tokens.reasoning'),
  audioInput: usage('audio.input_tokens'),
  audioCacheRead: usage('audio.cache_read.input_tokens'),
  audioOutput: usage('audio.output_tokens'),
  imageOutput: usage('image.output_tokens'),
  cost: usage('cost.amount', 'cost', 'total_cost'),
  inputCost: usage('input_cost'),
  outputCost: usage('output_cost'),
  currency: usage('cost.currency'),
  requestModel: ['gen_ai.request.model'],
  responseModel: ['gen_ai.response.model'],
  provider: ['gen_ai.provider.name', 'gen_ai.system'],
  host: ['server.address', 'gen_ai.openai.api_base'],
  serviceTier: [
    'openai.response.service_tier',
    'gen_ai.openai.response.service_tier',
    'anthropic.response.service_tier',
    'gen_ai.response.service_tier',
    'openai.request.service_tier',
    'gen_ai.openai.request.service_tier',
  ],
  responseId: ['gen_ai.response.id'],
  agent: ['gen_ai.agent.name'],
  workflow: ['gen_ai.workflow.name'],
  tool: ['gen_ai.tool.name'],
  toolCallId: ['gen_ai.tool.call.id'],
  errorType: ['error.type'],
  declaredCost: ['burnline.cost.usd'],
  taskId: ['burnline.task.id'],
  retryOf: ['burnline.task.retry_of'],
  outcome: ['burnline.task.outcome'],
};

export const openTelemetry: Dialect = { name: 'OpenTelemetry' };

export const mcp: Dialect = {
  name: 'MCP',
  markers: ['mcp.method.name'],
  keys: { kind: ['mcp.method.name'], tool: ['mcp.tool.name'] },
  roles: { 'tools/call': 'tool' },
};

export const openLit: Dialect = {
  name: 'OpenLIT',
  scope: /^@?openlit/,
  markers: ['gen_ai.application_name'],
  keys: { tool: ['mcp.tool.name'] },
  cacheOutside: ({ route }) => route.startsWith('anthropic'),
  reasoningOutside: isGemini,
};

const STRANDS_CACHE = usage(
  'cache_read.input_tokens',
  'cache_creation.input_tokens',
  'cache_write.input_tokens',
);

export const strands: Dialect = {
  name: 'Strands Agents',
  scope: /^@?strands/,
  markers: ['gen_ai.event.start_time'],
  // In Python, the releases that write the standard keys for the cache also count it in the input.
  cacheOutside: (call) =>
    isAnthropicOrBedrock(call) &&
    !(
      call.span.scope === 'strands.telemetry.tracer' &&
      STRANDS_CACHE.some((key) => call.span.attributes.has(key))
    ),
};

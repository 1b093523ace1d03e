import type { Dialect } from '../dialect.ts';
import { parseJsonObject } from '../text.ts';

const USAGE = 'langfuse.observation.usage_details';
const COSTS = 'langfuse.observation.cost_details';

export const langfuse: Dialect = {
  name: 'Langfuse',
  markers: ['langfuse.observation.type'],
  keys: { kind: ['langfuse.observation.type'], requestModel: ['langfuse.observation.model.name'] },
  embedded: [
    {
      attribute: USAGE,
      keys: {
        input: ['input', 'prompt_tokens', 'input_tokens', 'promptTokens'],
        output: ['output', 'completion_tokens', 'output_tokens', 'completionTokens'],
        // Langfuse's own buckets do not overlap. A provider's usage object, passed as it came, keeps its own rules.
        freshInput: ['input'],
        visibleOutput: ['output'],
        cacheRead: ['input_cached_tokens', 'input_cache_read', 'cache_read_input_tokens', 'cached_tokens'],
        cacheWrite: ['input_cache_creation', 'cache_creation_input_tokens', 'input_cache_write'],
        reasoning: ['output_reasoning_tokens', 'output_reasoning', 'reasoning_tokens'],
      },
    },
  ],
  reads: [COSTS],
  roles: { generation: 'model', embedding: 'model', tool: 'tool', agent: 'agent', chain: 'chain' },
  cost(span) {
    const costs = parseJsonObject(span.attributes.get(COSTS));
    if (!costs) return undefined;
    const parts = (Object.hasOwn(costs, 'total') ? [costs.total] : Object.values(costs)).filter(
      (part) => typeof part === 'number',
    );
    return parts.reduce((sum, part) => sum + part, 0);
  },
  cacheOutside: ({ span }) => /"cache_(read|creation)_input_tokens"/.test(String(span.attributes.get(USAGE))),
};

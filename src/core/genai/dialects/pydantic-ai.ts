import type { Dialect } from '../dialect.ts';

const details = (...names: string[]): string[] => names.map((name) => `gen_ai.usage.details.${name}`);
const aggregated = (name: string): string => `gen_ai.aggregated_usage.${name}`;

export const pydanticAi: Dialect = {
  name: 'Pydantic AI',
  scope: /^pydantic-ai/,
  markers: ['operation.cost'],
  keys: {
    input: [aggregated('input_tokens')],
    output: [aggregated('output_tokens')],
    cacheRead: [
      ...details('cache_read_tokens', 'cache_read_input_tokens'),
      aggregated('cache_read.input_tokens'),
    ],
    cacheWrite: [
      ...details('cache_write_tokens', 'cache_creation_input_tokens'),
      aggregated('cache_creation.input_tokens'),
    ],
    reasoning: [...details('reasoning_tokens', 'thoughts_tokens'), aggregated('reasoning.output_tokens')],
    audioInput: details('input_audio_tokens'),
    audioOutput: details('output_audio_tokens'),
    cost: ['operation.cost'],
    requestModel: ['model_name'],
    agent: ['agent_name'],
  },
  identify: ({ name }) => (name === 'agent run' ? { role: 'agent' } : undefined),
};

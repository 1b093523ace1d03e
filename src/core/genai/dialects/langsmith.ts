import type { Dialect } from '../dialect.ts';
import { nameOf } from '../text.ts';
import { identifyChain } from './langgraph.ts';

const NODE = 'langsmith.metadata.langgraph_node';
const AGENT = 'langsmith.metadata.lc_agent_name';

export const langsmith: Dialect = {
  name: 'LangSmith',
  markers: ['langsmith.span.kind'],
  keys: {
    kind: ['langsmith.span.kind'],
    requestModel: ['langsmith.metadata.ls_model_name'],
    provider: ['langsmith.metadata.ls_provider'],
    agent: [AGENT],
  },
  embedded: [
    {
      attribute: 'gen_ai.usage.input_token_details',
      keys: {
        cacheRead: ['cache_read', 'priority_cache_read', 'flex_cache_read'],
        cacheWrite: ['cache_creation'],
        cacheWrite1h: ['ephemeral_1h_input_tokens'],
        audioInput: ['audio'],
      },
    },
    {
      attribute: 'gen_ai.usage.output_token_details',
      keys: { reasoning: ['reasoning', 'priority_reasoning', 'flex_reasoning'], audioOutput: ['audio'] },
    },
  ],
  reads: [NODE],
  // Its operation says `chat` for a prompt template and `embeddings` for a retriever.
  roles: {
    llm: 'model',
    embedding: 'model',
    tool: 'tool',
    prompt: 'link',
    parser: 'link',
    retriever: 'link',
  },
  identify: (span, fields) =>
    fields.kind?.toLowerCase() === 'chain'
      ? identifyChain(span, nameOf(span.attributes.get(AGENT)), span.attributes.has(NODE))
      : undefined,
};

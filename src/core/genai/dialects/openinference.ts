import type { Span } from '../../records/span.ts';
import type { Dialect } from '../dialect.ts';
import { nameOf } from '../text.ts';
import { identifyChain } from './langgraph.ts';

const AGENT_IN_METADATA = /"lc_agent_name":\s?"([^"\\]{1,256})"/;

const count = (name: string): string[] => [`llm.token_count.${name}`];
const metadataOf = (span: Span): string => String(span.attributes.get('metadata') ?? '');
const agent = (span: Span): string | undefined => nameOf(AGENT_IN_METADATA.exec(metadataOf(span))?.[1]);

export const openInference: Dialect = {
  name: 'OpenInference',
  markers: ['openinference.span.kind', 'llm.token_count.prompt', 'llm.token_count.completion'],
  keys: {
    kind: ['openinference.span.kind'],
    input: count('prompt'),
    output: count('completion'),
    total: count('total'),
    cacheRead: count('prompt_details.cache_read'),
    cacheWrite: count('prompt_details.cache_write'),
    reasoning: count('completion_details.reasoning'),
    audioInput: count('prompt_details.audio'),
    audioOutput: count('completion_details.audio'),
    cost: ['llm.cost.total'],
    responseModel: [
      'llm.response.model_name',
      'gen_ai.response.model',
      'llm.model_name',
      'embedding.model_name',
    ],
    provider: ['llm.provider', 'llm.system'],
    agent: ['agent.name', 'gen_ai.agent.name', 'graph.node.id'],
    tool: ['tool.name'],
    toolCallId: ['tool.id', 'tool_call.id'],
  },
  embedded: [
    {
      // For LangChain.js, cache writes are nowhere else.
      attribute: 'output.value',
      when: (span, fields) =>
        fields.input !== undefined && fields.cacheWrite === undefined && span.scope.endsWith('langchain'),
      after: ['"usage_metadata"'],
      keys: { cacheWrite: ['cache_creation'], cacheWrite1h: ['ephemeral_1h_input_tokens'] },
    },
  ],
  reads: ['metadata'],
  roles: {
    llm: 'model',
    embedding: 'model',
    tool: 'tool',
    agent: 'agent',
    retriever: 'link',
    prompt: 'link',
  },
  identify(span, fields) {
    const kind = fields.kind?.toLowerCase();
    if (/openai[_-]agents/.test(span.scope)) {
      if (kind === 'agent' && fields.agent === undefined) return { role: 'wrapper' };
      if (kind === 'chain' || span.name.startsWith('handoff')) return { role: 'link' };
    }
    const isInGraphNode = metadataOf(span).includes('"langgraph_node"');
    // For LangChain, any runnable with "agent" in its name has that kind.
    if (kind === 'chain' || (kind === 'agent' && isInGraphNode))
      return identifyChain(span, agent(span), isInGraphNode);
    return undefined;
  },
  agent,
  cacheOutside: ({ span }) => /bedrock|claude[_-]agent/.test(span.scope),
};

import type { Dialect } from '../dialect.ts';
import { nameOf } from '../text.ts';

export const anthropicSdk: Dialect = {
  name: 'Anthropic SDK',
  scope: /^com\.anthropic\.sdk/,
  keys: { webSearches: ['anthropic.usage.server_tool_use.web_search_requests'] },
  identify({ name }, fields) {
    if (name.startsWith('anthropic.tool_use')) return { role: 'tool' };
    if (name.startsWith('anthropic.sessions.')) return { role: 'agent', name: fields.agent };
    return name.includes('count_tokens') || name.includes('countTokens') ? { role: 'link' } : undefined;
  },
};

export const claudeCode: Dialect = {
  name: 'Claude Code',
  scope: /^com\.anthropic\.claude_code/,
  spanNames: 'claude_code.',
  keys: {
    input: ['input_tokens'],
    output: ['output_tokens'],
    cacheRead: ['cache_read_tokens'],
    cacheWrite: ['cache_creation_tokens'],
    requestModel: ['model'],
    serviceTier: ['speed'],
    tool: ['tool_name'],
    success: ['success'],
  },
  reads: ['agent_id', 'query_source_safe'],
  identify({ name }) {
    if (name === 'claude_code.llm_request') return { role: 'model' };
    if (name === 'claude_code.tool') return { role: 'tool' };
    // The same run again, and the only span that says whether it failed.
    if (name === 'claude_code.tool.execution') return { role: 'tool', name: undefined };
    return name === 'claude_code.interaction' ? { role: 'agent', name: undefined } : { role: 'link' };
  },
  agent: ({ attributes }) =>
    attributes.has('agent_id') ? nameOf(attributes.get('query_source_safe')) : undefined,
  cacheOutside: () => true,
};

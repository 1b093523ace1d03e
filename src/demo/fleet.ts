// The simulated agents, and what goes wrong with them.
import { HOUR, MINUTE } from '../core/records/time.ts';

export interface AgentProfile {
  name: string;
  service: string;
  version: string;
  provider: string;
  model: string;
  tasksPerMinute: number;
  /** Typical figures. Each turn is a model call and then a tool run. */
  turns: number;
  inputTokens: number;
  outputTokens: number;
  cacheShare: number;
  tools: readonly string[];
  /** A customer that is named twice has twice the traffic. */
  customers: readonly string[];
  subagent?: { name: string; model: string };
}

export const FLEET: readonly AgentProfile[] = [
  {
    name: 'invoice-agent',
    service: 'billing',
    version: '2.14.0',
    provider: 'anthropic',
    model: 'claude-sonnet-4-5',
    tasksPerMinute: 6,
    turns: 3,
    inputTokens: 9000,
    outputTokens: 450,
    cacheShare: 0.2,
    tools: ['fetch_pdf', 'match_vendor', 'post_ledger'],
    customers: ['acme', 'acme', 'acme', 'globex', 'initech'],
  },
  {
    name: 'support-agent',
    service: 'helpdesk',
    version: '5.2.1',
    provider: 'openai',
    model: 'gpt-4.1',
    tasksPerMinute: 3,
    turns: 2,
    inputTokens: 5000,
    outputTokens: 300,
    cacheShare: 0.6,
    tools: ['search_articles', 'read_ticket'],
    customers: ['acme', 'globex', 'globex', 'hooli', 'umbrella'],
  },
  {
    name: 'research-agent',
    service: 'insights',
    version: '0.9.3',
    provider: 'openai',
    model: 'gpt-5',
    tasksPerMinute: 1,
    turns: 3,
    inputTokens: 14_000,
    outputTokens: 1600,
    cacheShare: 0.4,
    tools: ['web_search', 'read_page'],
    customers: ['hooli', 'initech', 'umbrella'],
    subagent: { name: 'summarizer', model: 'gpt-5-mini' },
  },
];

/** A tool that fails, so that the agent tries it again and again. */
export interface Fault {
  agent: string;
  customer?: string;
  tool: string;
  retries: number;
  from: number;
  to: number;
}

export const HISTORY = 12 * HOUR;

export interface Scenario {
  /** The fault that is under way when the demo starts. */
  current: Fault;
  faults: readonly Fault[];
}

export function scenarioAt(start: number): Scenario {
  const current: Fault = {
    agent: 'invoice-agent',
    customer: 'acme',
    tool: 'fetch_pdf',
    retries: 14,
    from: start - 6 * MINUTE,
    to: start + 10 * MINUTE,
  };
  const past: Fault = {
    agent: 'support-agent',
    tool: 'search_articles',
    retries: 4,
    from: start - 3 * HOUR,
    to: start - 3 * HOUR + 20 * MINUTE,
  };
  return { current, faults: [past, current] };
}

/** What the demo adds to the default configuration, so that the pages for budgets and margin have figures. */
export const DEMO_RULES = {
  budgets: { customers: { by: ['customer'], period: 'day', limit_usd: 1500, overrides: { acme: 4000 } } },
};

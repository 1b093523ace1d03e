// What the view costs for each task: the core's outputs for a busy fleet, written and committed as the service does.
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { randomInt, randomLcg } from 'd3-random';
import { SECOND } from '../../src/core/records/time.ts';
import { createView, ledger, settled, T0 } from '../../test/support/view.ts';

const [AGENTS, CUSTOMERS, TASKS_PER_SECOND, SECONDS] = [8, 200, 1000, 100];
const TOOLS = ['fetch_pdf', 'lookup_order', 'search', 'send_mail'];
const below = randomInt.source(randomLcg(0.8));
const [anyCustomer, anyCost, anyPart] = [below(CUSTOMERS), below(1e6, 1e8), below(2 ** 28, 2 ** 32)];

/** Five model calls, four tool runs and the root. */
function taskAt(number: number, end: number): { running: object[]; ended: object[] } {
  const agent = `agent-${number % AGENTS}`;
  const dimensions = { service: 'fleet', agent, customer: `customer-${anyCustomer()}` };
  const traceId = Array.from({ length: 4 }, () => anyPart().toString(16)).join('');
  const [key, cost] = [`${traceId}-${traceId.slice(16)}`, anyCost()];
  const usage = { inputTokens: 3000, outputTokens: 250 };
  const node = { parent: 0, start: end - 900, end, error: false, cost: 0, inputTokens: 0, outputTokens: 0 };
  const task = settled(key, end, dimensions, 5 * cost, {
    traceId,
    progressKey: traceId,
    models: [{ model: 'gpt-4.1', provider: 'openai', calls: 5, errors: 0, cost: 5 * cost }],
    tools: TOOLS.map((tool) => ({ tool, calls: 1, errors: 0, retries: 0, cost: 0 })),
    nodes: [
      { ...node, parent: -1, role: 'agent', name: agent },
      ...Array.from({ length: 5 }, () => ({ ...node, role: 'model', name: 'gpt-4.1', cost, ...usage })),
      ...TOOLS.map((name) => ({ ...node, role: 'tool', name })),
    ],
  });
  const call = { spans: 5, modelCalls: 5, modelCost: 5 * cost, ...usage };
  return {
    running: [
      ledger(end, { ...dimensions, model: 'gpt-4.1', provider: 'openai' }, call),
      ...TOOLS.map((tool) => ledger(end, { ...dimensions, tool }, { spans: 1, toolCalls: 1 })),
      { ...task, kind: 'progress', key: traceId, over: false },
    ],
    ended: [ledger(end, dimensions, { spans: 1, completed: 1, taskCost: 5 * cost }), task],
  };
}

const folder = mkdtempSync(join(tmpdir(), 'burnline-bench-'));
const path = join(folder, 'view.db');
const view = createView({}, path);
view.database.pragma('journal_mode = wal');
view.database.pragma('synchronous = full');
let [tasks, microseconds, ending] = [0, 0, [] as object[]];
for (let now = T0; now < T0 + SECONDS * SECOND; now += SECOND) {
  const begun = Array.from({ length: TASKS_PER_SECOND }, () => taskAt(++tasks, now));
  const outputs = [...ending, ...begun.flatMap(({ running }) => running)];
  ending = begun.flatMap(({ ended }) => ended);
  const before = process.cpuUsage();
  view.write(outputs, now);
  const { user, system } = process.cpuUsage(before);
  microseconds += user + system;
}
// The next hour folds all that is fresh, so that work is counted too.
const before = process.cpuUsage();
view.write(ending, T0 + 3600 * SECOND);
view.database.close();
const { user, system } = process.cpuUsage(before);
console.log(
  `${tasks} tasks: ${((microseconds + user + system) / tasks).toFixed(1)} µs of CPU ` +
    `and ${Math.round(statSync(path).size / tasks)} bytes for each`,
);
rmSync(folder, { recursive: true });

// What the view costs for each task: the core's outputs for a busy fleet, written and committed as the service does.
import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { randomInt, randomLcg } from 'd3-random';
import { floorTo, HOUR, MINUTE, SECOND } from '../../src/core/records/time.ts';
import { emptyTotals } from '../../src/core/records/totals.ts';
import { createView, T0 } from '../../test/support/view.ts';

const [AGENTS, CUSTOMERS, TASKS_PER_SECOND, TASKS_PER_REQUEST, SECONDS] = [8, 200, 5000, 50, 100];
const AGENT_NAMES = Array.from({ length: AGENTS }, (_, number) => `agent-${number}`);
const CUSTOMER_NAMES = Array.from({ length: CUSTOMERS }, (_, number) => `customer-${number}`);
const TOOLS = ['fetch_pdf', 'lookup_order', 'search', 'send_mail'];
const below = randomInt.source(randomLcg(0.8));
const [anyCustomer, anyCost] = [below(CUSTOMERS), below(1e6, 1e8)];

/** Objects are spelled out, as the core's are: ones made by spreading are far slower to read. */
function entry(end: number, dimensions: object, totals: object): object {
  const minute = floorTo(end, MINUTE);
  return { kind: 'ledger', minute, dimensions, totals: Object.assign(emptyTotals(), totals), seenCost: 0 };
}

function node(role: string, name: string, end: number, cost: number): object {
  const [parent, inputTokens, outputTokens] =
    role === 'model' ? [0, 3000, 250] : [role === 'agent' ? -1 : 0, 0, 0];
  return { parent, role, name, start: end - 900, end, error: false, cost, inputTokens, outputTokens };
}

/** Five model calls, four tool runs and the root. */
function taskAt(number: number, end: number): { running: object[]; ended: object[] } {
  const [service, agent, customer] = ['fleet', AGENT_NAMES[number % AGENTS], CUSTOMER_NAMES[anyCustomer()]];
  const [model, provider, cost] = ['gpt-4.1', 'openai', anyCost()];
  const traceId = randomBytes(16).toString('hex');
  const calls = { spans: 5, modelCalls: 5, modelCost: 5 * cost, inputTokens: 15_000, outputTokens: 1250 };
  const task = (kind: string, key: string): object => ({
    kind,
    key,
    traceId,
    progressKey: traceId,
    revision: 1,
    outcome: 'completed',
    weight: 1,
    dimensions: { service, agent, customer },
    start: end - 5000,
    end,
    totals: Object.assign(emptyTotals(), calls),
    depth: 0,
    descendants: 0,
    models: [{ model, provider, calls: 5, errors: 0, cost: 5 * cost }],
    tools: TOOLS.map((tool) => ({ tool, calls: 1, errors: 0, retries: 0, cost: 0 })),
    nodes: [
      node('agent', agent, end, 0),
      ...Array.from({ length: 5 }, () => node('model', model, end, cost)),
      ...TOOLS.map((tool) => node('tool', tool, end, 0)),
    ],
  });
  return {
    running: [
      entry(end, { service, agent, customer, model, provider }, calls),
      ...TOOLS.map((tool) => entry(end, { service, agent, customer, tool }, { spans: 1, toolCalls: 1 })),
      task('progress', traceId),
    ],
    ended: [
      entry(end, { service, agent, customer }, { spans: 1, completed: 1, taskCost: 5 * cost }),
      task('task', randomBytes(24).toString('hex')),
    ],
  };
}

const folder = mkdtempSync(join(tmpdir(), 'burnline-bench-'));
const path = join(folder, 'view.db');
const view = createView({}, path);
view.database.pragma('journal_mode = wal');
view.database.pragma('synchronous = full');
let [tasks, microseconds, ending] = [0, 0, [] as object[]];

function measure(work: () => void): void {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  microseconds += user + system;
}

for (let now = T0; now < T0 + SECONDS * SECOND; now += SECOND) {
  view.database.exec('begin');
  for (let sent = 0; sent < TASKS_PER_SECOND; sent += TASKS_PER_REQUEST) {
    const begun = Array.from({ length: TASKS_PER_REQUEST }, () => taskAt(++tasks, now));
    const outputs = [...ending, ...begun.flatMap(({ running }) => running)];
    ending = begun.flatMap(({ ended }) => ended);
    measure(() => view.writer.apply(outputs));
  }
  measure(() => {
    view.writer.flush(now);
    view.database.exec('commit');
  });
}
// The next hour folds all that is fresh, so that work is counted too.
measure(() => {
  view.write(ending, T0 + HOUR);
  view.database.close();
});
console.log(
  `${tasks} tasks: ${(microseconds / tasks).toFixed(1)} µs of CPU ` +
    `and ${Math.round(statSync(path).size / tasks)} bytes for each`,
);
rmSync(folder, { recursive: true });

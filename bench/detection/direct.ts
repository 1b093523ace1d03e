// The short way: gives the rules the records that the tasks stage would make of a world's spans, at a tenth of the cost.
import { type Config, coreSettingsOf } from '../../src/config/schema.ts';
import { MemoryStore } from '../../src/core/engine/memory-store.ts';
import type { Sink, Stage, Stamped } from '../../src/core/engine/stage.ts';
import { Prices } from '../../src/core/pricing/index.ts';
import type { AnomalyEvent } from '../../src/core/records/events.ts';
import type { Fact, SettledTask, TaskFigures } from '../../src/core/records/facts.ts';
import type { Output } from '../../src/core/records/outputs.ts';
import { floorTo, MINUTE, SECOND } from '../../src/core/records/time.ts';
import { blankFigures } from '../../src/core/tasks/figures.ts';
import { createTopology } from '../../src/core/topology.ts';
import { providerOf } from './spans.ts';
import type { Step, Task } from './tasks.ts';
import { ORIGIN, type World } from './world.ts';

/** A task shows its progress after each this many steps. The built-in limits all lie beyond that. */
const PROGRESS_EVERY = 20;

/** Runs the rules and the anomalies stage alone, on the facts that it is given. */
export function createJudge(config: Config): (facts: Stamped<Fact>[], to: number) => Output[] {
  const { rules, anomalies } = createTopology(coreSettingsOf(config));
  const [ruleStore, anomalyStore] = [new MemoryStore(), new MemoryStore()];
  let from = 0;
  return (facts, to) => {
    const published: Output[] = [];
    const run = <In extends { kind: string }, Out>(
      stage: Stage<In, Out>,
      store: MemoryStore,
      records: Stamped<In>[],
    ): Stamped<Out>[] => {
      const sink: Sink<Out> = { emitted: [], published };
      stage.run(store, stage.route(records), from, to, sink);
      return sink.emitted;
    };
    run(anomalies, anomalyStore, run(rules, ruleStore, facts));
    from = to;
    return published;
  };
}

function entryOf<Use>(list: Use[], isWanted: (use: Use) => boolean, blank: Use): Use {
  return list.find(isWanted) ?? list[list.push(blank) - 1]!;
}

function addStep(figures: TaskFigures, step: Step, prices: Prices, failing: Set<string>): void {
  const { totals } = figures;
  totals.spans++;
  figures.end = step.end;
  if (step.role === 'agent') {
    const before = totals.modelCost;
    for (const inner of step.steps) addStep(figures, inner, prices, failing);
    const use = entryOf(figures.subagents, ({ subagent }) => subagent === step.name, {
      subagent: step.name,
      runs: 0,
      modelCalls: 0,
      cost: 0,
    });
    use.runs++;
    use.modelCalls += step.steps.length;
    use.cost += totals.modelCost - before;
    figures.descendants++;
    figures.depth = 1;
  } else if (step.role === 'tool') {
    const use = entryOf(figures.tools, ({ tool }) => tool === step.name, {
      tool: step.name,
      calls: 0,
      errors: 0,
      retries: 0,
      cost: 0,
    });
    use.calls++;
    use.errors += Number(step.error);
    use.retries += Number(failing.delete(step.name));
    if (step.error) failing.add(step.name);
    totals.toolCalls++;
    totals.toolErrors += Number(step.error);
  } else {
    const { model, input, cached, output } = step;
    const provider = providerOf(model);
    const usage = { input, cacheRead: cached, cacheWrite: 0, output, reasoning: 0 };
    const price = prices.model(
      {
        requestModel: model,
        responseModel: undefined,
        provider,
        host: undefined,
        serviceTier: undefined,
        usage,
        extras: undefined,
        calls: 1,
      },
      step.end,
    )!;
    const use = entryOf(figures.models, (known) => known.model === model, {
      model,
      provider,
      calls: 0,
      errors: 0,
      unpriced: 0,
      unmetered: 0,
      input: 0,
      cacheRead: 0,
      cacheWrite: 0,
      output: 0,
      reasoning: 0,
      cost: 0,
      cacheReadCost: 0,
      outputCost: 0,
    });
    use.calls++;
    use.input += input;
    use.cacheRead += cached;
    use.output += output;
    use.cost += price.cost;
    use.cacheReadCost += price.cacheReadCost;
    use.outputCost += price.outputCost;
    totals.modelCalls++;
    totals.inputTokens += input;
    totals.cacheReadTokens += cached;
    totals.outputTokens += output;
    totals.modelCost += price.cost;
  }
}

export function factsOf(task: Task, key: string, prices: Prices, lateness: number): Stamped<Fact>[] {
  const { agent, customer, version, start, end } = task;
  const dimensions = { agent: agent.name, customer, service: agent.service, version };
  const early = agent.namesOnRoot ? { agent: agent.service, service: agent.service, version } : dimensions;
  const figures = blankFigures(key, key, { taskId: undefined, dimensions, start, end });
  const facts: Stamped<Fact>[] = [];
  const failing = new Set<string>();
  task.steps.forEach((step, index) => {
    addStep(figures, step, prices, failing);
    if ((index + 1) % PROGRESS_EVERY > 0) return;
    const { totals, models, tools, subagents } = figures;
    const copy = <Use>(use: Use): Use => Object.assign({}, use);
    const sofar = {
      dimensions: early,
      totals: copy(totals),
      models: models.map(copy),
      tools: tools.map(copy),
      subagents: subagents.map(copy),
    };
    facts.push({
      at: floorTo(step.end, SECOND),
      from: key,
      record: Object.assign({ kind: 'progress' as const, over: false }, figures, sofar),
    });
  });
  figures.end = end;
  const outcome = task.failed ? 'failed' : 'completed';
  figures.totals[outcome] = 1;
  const ending = {
    kind: 'task',
    revision: 1,
    retracted: false,
    progressKey: key,
    outcome,
    weight: 1,
  } as const;
  facts.push({
    at: floorTo(end, SECOND) + lateness,
    from: key,
    record: Object.assign(figures, ending, { nodes: [] }),
  });
  return facts;
}

/** As `play`, for rules that read only tasks and their progress. */
export function playDirect(
  world: World,
  configs: readonly Config[],
  onTask: (task: SettledTask) => void,
): AnomalyEvent[][] {
  const { genai, rollup } = configs[0]!.processors;
  const prices = new Prices(genai.prices);
  const runs = configs.map((config) => ({ judge: createJudge(config), events: [] as AnomalyEvent[] }));
  let waiting: Stamped<Fact>[] = [];
  let serial = 0;
  for (let minute = 0; minute < world.days * 24 * 60; minute++) {
    for (const task of world.tasksOf(minute))
      waiting.push(...factsOf(task, (++serial).toString(16).padStart(32, '0'), prices, rollup.lateness));
    const to = ORIGIN + (minute + 1) * MINUTE;
    const due = waiting.filter(({ at }) => at < to);
    waiting = waiting.filter(({ at }) => at >= to);
    for (const { record } of due) if (record.kind === 'task') onTask(record);
    for (const { judge, events } of runs)
      for (const output of judge(due, to)) if (output.kind === 'anomaly') events.push(output.event);
  }
  return runs.map(({ events }) => events);
}

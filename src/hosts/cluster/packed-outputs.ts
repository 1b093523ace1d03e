// Outputs as a cluster's topics hold them. Every instance reads them all, so the kinds that each task brings are packed
// field by field, and their dimensions are read back as shared objects. The order of the fields is a stored format.
import type { Dimensions } from '../../core/records/dimensions.ts';
import {
  type LedgerEntry,
  type Outcome,
  type SettledTask,
  type TaskFigures,
  type TaskNode,
} from '../../core/records/facts.ts';
import type { Output } from '../../core/records/outputs.ts';
import { packUsage } from '../../core/records/packed-steps.ts';
import { packTotals, unpackTotals } from '../../core/records/packed-totals.ts';
import { Packer, Unpacker } from '../../core/records/packing.ts';
import type { TaskQuantities } from '../../core/records/quantities.ts';
import { NO_DIMENSIONS, withValue } from '../../core/records/shared-dimensions.ts';
import { packTaskQuantities, unpackTaskQuantities } from '../../storage/view/packs/quantities.ts';

/** An output begins with its place here, counted from 1. With 0, it is the next of the others. */
const PACKED_KINDS: readonly Output['kind'][] = ['ledger', 'progress', 'task', 'quantities'];
const NODE_ROLES: readonly TaskNode['role'][] = ['agent', 'model', 'tool'];
/** The bits beside a node's role. */
const [FAILED, FOLDED] = [4, 8];

export function packOutputs(outputs: readonly Output[]): Buffer {
  const packer = new Packer();
  packer.other(outputs.filter(({ kind }) => !PACKED_KINDS.includes(kind)));
  packer.count(outputs.length);
  for (const output of outputs) {
    packer.count(PACKED_KINDS.indexOf(output.kind) + 1);
    if (output.kind === 'ledger') packEntry(packer, output);
    else if (output.kind === 'task') packTask(packer, output);
    else if (output.kind === 'quantities') packQuantities(packer, output);
    else if (output.kind === 'progress') {
      packer.flag(output.over);
      packFigures(packer, output);
    }
  }
  return packer.finish();
}

export function unpackOutputs(bytes: Uint8Array): Output[] {
  const unpacker = new Unpacker(bytes);
  const others = (unpacker.other<Output[]>() ?? []).values();
  return unpackList(unpacker, (): Output => {
    const place = unpacker.count();
    switch (place > 0 && PACKED_KINDS[place - 1]) {
      case 'ledger':
        return unpackEntry(unpacker);
      case 'task':
        return unpackTask(unpacker);
      case 'quantities':
        return unpackQuantities(unpacker);
      case 'progress':
        return { kind: 'progress', over: unpacker.flag(), ...unpackFigures(unpacker) };
      default:
        return others.next().value as Output;
    }
  });
}

function unpackList<Item>(unpacker: Unpacker, unpack: (unpacker: Unpacker) => Item): Item[] {
  const items: Item[] = [];
  for (let left = unpacker.count(); left > 0; left--) items.push(unpack(unpacker));
  return items;
}

/** Value by value, since a batch has few names and values, and many sets of them. */
function packDimensions(packer: Packer, dimensions: Dimensions): void {
  for (const name in dimensions) {
    if (dimensions[name] === undefined) continue;
    packer.name(name);
    packer.name(dimensions[name]);
  }
  packer.name(undefined);
}

function unpackDimensions(unpacker: Unpacker): Dimensions {
  let dimensions = NO_DIMENSIONS;
  for (let name = unpacker.name(); name !== undefined; name = unpacker.name())
    dimensions = withValue(dimensions, name, unpacker.name() as string);
  return dimensions;
}

function packId(packer: Packer, id: string | undefined): void {
  if (packer.flag(id !== undefined)) packer.text(id as string);
}

const unpackId = (unpacker: Unpacker): string | undefined => (unpacker.flag() ? unpacker.text() : undefined);

function packEntry(packer: Packer, { minute, dimensions, totals, seenCost }: LedgerEntry): void {
  packer.number(minute);
  packDimensions(packer, dimensions);
  packTotals(packer, totals);
  packer.number(seenCost);
}

function unpackEntry(unpacker: Unpacker): LedgerEntry {
  return {
    kind: 'ledger',
    minute: unpacker.number(),
    dimensions: unpackDimensions(unpacker),
    totals: unpackTotals(unpacker),
    seenCost: unpacker.number(),
  };
}

function packFigures(packer: Packer, task: TaskFigures): void {
  packer.text(task.key);
  packId(packer, task.taskId);
  packId(packer, task.traceId);
  packId(packer, task.retryOf);
  packDimensions(packer, task.dimensions);
  packer.number(task.start);
  packer.number(task.end);
  packTotals(packer, task.totals);
  packer.number(task.depth);
  packer.number(task.descendants);
  packer.count(task.models.length);
  for (const use of task.models) {
    packer.name(use.model);
    packer.name(use.provider);
    packer.number(use.calls);
    packer.number(use.errors);
    packer.number(use.unpriced);
    packer.number(use.unmetered);
    packer.number(use.cost);
    packer.number(use.cacheReadCost);
    packer.number(use.outputCost);
    packUsage(packer, use);
  }
  packer.count(task.tools.length);
  for (const use of task.tools) {
    packer.name(use.tool);
    packer.number(use.calls);
    packer.number(use.errors);
    packer.number(use.retries);
    packer.number(use.cost);
  }
  packer.count(task.subagents.length);
  for (const use of task.subagents) {
    packer.name(use.subagent);
    packer.number(use.runs);
    packer.number(use.modelCalls);
    packer.number(use.cost);
  }
}

function unpackFigures(unpacker: Unpacker): TaskFigures {
  return {
    key: unpacker.text(),
    taskId: unpackId(unpacker),
    traceId: unpackId(unpacker),
    retryOf: unpackId(unpacker),
    dimensions: unpackDimensions(unpacker),
    start: unpacker.number(),
    end: unpacker.number(),
    totals: unpackTotals(unpacker),
    depth: unpacker.number(),
    descendants: unpacker.number(),
    models: unpackList(unpacker, () => ({
      model: unpacker.name(),
      provider: unpacker.name(),
      calls: unpacker.number(),
      errors: unpacker.number(),
      unpriced: unpacker.number(),
      unmetered: unpacker.number(),
      cost: unpacker.number(),
      cacheReadCost: unpacker.number(),
      outputCost: unpacker.number(),
      input: unpacker.number(),
      cacheRead: unpacker.number(),
      cacheWrite: unpacker.number(),
      output: unpacker.number(),
      reasoning: unpacker.number(),
    })),
    tools: unpackList(unpacker, () => ({
      tool: unpacker.name() as string,
      calls: unpacker.number(),
      errors: unpacker.number(),
      retries: unpacker.number(),
      cost: unpacker.number(),
    })),
    subagents: unpackList(unpacker, () => ({
      subagent: unpacker.name() as string,
      runs: unpacker.number(),
      modelCalls: unpacker.number(),
      cost: unpacker.number(),
    })),
  };
}

function packNode(packer: Packer, node: TaskNode): void {
  const { count } = node;
  packer.count(
    NODE_ROLES.indexOf(node.role) | (node.error ? FAILED : 0) | (count === undefined ? 0 : FOLDED),
  );
  packer.count(node.parent + 1);
  packer.name(node.name);
  packer.number(node.start);
  packer.number(node.end);
  packer.number(node.cost);
  packer.number(node.inputTokens);
  packer.number(node.outputTokens);
  if (count !== undefined) packer.number(count);
}

function unpackNode(unpacker: Unpacker): TaskNode {
  const bits = unpacker.count();
  const node: TaskNode = {
    parent: unpacker.count() - 1,
    role: NODE_ROLES[bits & (FAILED - 1)] as TaskNode['role'],
    name: unpacker.name() as string,
    start: unpacker.number(),
    end: unpacker.number(),
    error: (bits & FAILED) > 0,
    cost: unpacker.number(),
    inputTokens: unpacker.number(),
    outputTokens: unpacker.number(),
  };
  if (bits & FOLDED) node.count = unpacker.number();
  return node;
}

function packTask(packer: Packer, task: SettledTask): void {
  packFigures(packer, task);
  packer.number(task.revision);
  packer.flag(task.retracted);
  packId(packer, task.progressKey);
  packer.name(task.outcome);
  packer.number(task.weight);
  packer.count(task.nodes.length);
  for (const node of task.nodes) packNode(packer, node);
  packer.optionalNumber(task.ahead);
}

function unpackTask(unpacker: Unpacker): SettledTask {
  const task: SettledTask = Object.assign(unpackFigures(unpacker), {
    kind: 'task' as const,
    revision: unpacker.number(),
    retracted: unpacker.flag(),
    progressKey: unpackId(unpacker),
    outcome: unpacker.name() as Outcome,
    weight: unpacker.number(),
    nodes: unpackList(unpacker, unpackNode),
  });
  if (unpacker.flag()) task.ahead = unpacker.number();
  return task;
}

function packQuantities(packer: Packer, task: TaskQuantities): void {
  packTaskQuantities(packer, task);
  packDimensions(packer, task.dimensions);
}

function unpackQuantities(unpacker: Unpacker): TaskQuantities {
  const task = unpackTaskQuantities(unpacker);
  task.dimensions = unpackDimensions(unpacker);
  return task;
}

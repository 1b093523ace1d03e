// A task's quantities are what each of its calls used, kept so that it can be priced again. This packs those of many
// tasks as bytes. The order of the fields is a stored format.
import { packQuote, packUsage, unpackQuote, unpackUsage } from '../../../core/records/packed-steps.ts';
import { Packer, Unpacker } from '../../../core/records/packing.ts';
import type { BilledCall, TaskQuantities } from '../../../core/records/quantities.ts';
import { hashOf } from '../layout/tables.ts';

/** The task's dimensions are in `view_keys`, under `dimensionKey`. */
export type StoredQuantities = [task: TaskQuantities, dimensionKey: number];

const [FAILED, PARTIAL, KEY_IS_SPAN, HAS_INFRASTRUCTURE] = [1, 2, 4, 8];
const [TOOL, GIVEN, HAS_COST, HAS_QUOTE, UNUSUAL] = [1, 2, 4, 8, 16];

function packCall(packer: Packer, call: BilledCall, task: TaskQuantities): void {
  const { cost, quote, subagent, dimensions, count, weight } = call;
  const isUnusual =
    subagent !== undefined || dimensions !== undefined || count !== 1 || weight !== task.weight;
  packer.count(
    (call.role === 'tool' ? TOOL : 0) |
      (call.isGiven ? GIVEN : 0) |
      (cost === undefined ? 0 : HAS_COST) |
      (quote ? HAS_QUOTE : 0) |
      (isUnusual ? UNUSUAL : 0),
  );
  packer.number(task.end - call.end);
  packer.name(call.name);
  packer.name(call.provider);
  if (isUnusual) packer.name(subagent);
  if (isUnusual) packer.dimensions(dimensions);
  if (isUnusual) packer.number(count);
  if (isUnusual) packer.number(weight);
  if (cost !== undefined) packer.number(cost);
  if (!quote) return;
  packUsage(packer, quote.usage);
  packQuote(packer, quote);
}

function unpackCall(unpacker: Unpacker, task: TaskQuantities): BilledCall {
  const bits = unpacker.count();
  const isUnusual = bits & UNUSUAL;
  return {
    role: bits & TOOL ? 'tool' : 'model',
    isGiven: (bits & GIVEN) > 0,
    end: task.end - unpacker.number(),
    name: unpacker.name(),
    provider: unpacker.name(),
    subagent: isUnusual ? unpacker.name() : undefined,
    dimensions: isUnusual ? unpacker.dimensions() : undefined,
    count: isUnusual ? unpacker.number() : 1,
    weight: isUnusual ? unpacker.number() : task.weight,
    cost: bits & HAS_COST ? unpacker.number() : undefined,
    quote: bits & HAS_QUOTE ? unpackQuote(unpacker, unpackUsage(unpacker)) : undefined,
  };
}

/** Most keys are a trace id, a hyphen and a span id. */
const isSpanKey = ({ key, traceId, spanId }: TaskQuantities): boolean =>
  traceId !== undefined && spanId !== undefined && key === `${traceId}-${spanId}`;

/** Of its dimensions, it writes only `session` and `run`. */
export function packTaskQuantities(packer: Packer, task: TaskQuantities): void {
  const { infrastructureCost } = task;
  const isShort = isSpanKey(task);
  packer.count(
    (task.failed ? FAILED : 0) |
      (task.isPartial ? PARTIAL : 0) |
      (isShort ? KEY_IS_SPAN : 0) |
      (infrastructureCost === undefined ? 0 : HAS_INFRASTRUCTURE),
  );
  packer.text(task.traceId ?? '');
  packer.text(task.spanId ?? '');
  if (!isShort) packer.text(task.key);
  packer.number(task.revision);
  packer.name(task.dimensions.session);
  packer.name(task.dimensions.run);
  packer.number(task.end);
  packer.number(task.duration);
  packer.number(task.weight);
  packer.number(task.cost);
  packer.number(task.uncosted);
  if (infrastructureCost !== undefined) packer.number(infrastructureCost);
  packer.count(task.calls.length);
  for (const call of task.calls) packCall(packer, call, task);
}

export function unpackTaskQuantities(unpacker: Unpacker): TaskQuantities {
  const bits = unpacker.count();
  const traceId = unpacker.text() || undefined;
  const spanId = unpacker.text() || undefined;
  const key = bits & KEY_IS_SPAN ? `${traceId}-${spanId}` : unpacker.text();
  const revision = unpacker.number();
  const [session, run] = [unpacker.name(), unpacker.name()];
  const task: TaskQuantities = {
    kind: 'quantities',
    key,
    revision,
    traceId,
    spanId,
    dimensions: { ...(session !== undefined && { session }), ...(run !== undefined && { run }) },
    failed: (bits & FAILED) > 0,
    isPartial: (bits & PARTIAL) > 0,
    end: unpacker.number(),
    duration: unpacker.number(),
    weight: unpacker.number(),
    cost: unpacker.number(),
    uncosted: unpacker.number(),
    infrastructureCost: bits & HAS_INFRASTRUCTURE ? unpacker.number() : undefined,
    calls: [],
  };
  for (let left = unpacker.count(); left > 0; left--) task.calls.push(unpackCall(unpacker, task));
  return task;
}

function packTasks(tasks: readonly StoredQuantities[]): Buffer {
  const packer = new Packer();
  packer.count(tasks.length);
  for (const [task, dimensionKey] of tasks) {
    packTaskQuantities(packer, task);
    packer.number(dimensionKey);
  }
  return packer.finish();
}

export function unpackQuantities(bytes: Uint8Array): StoredQuantities[] {
  const unpacker = new Unpacker(bytes);
  return Array.from({ length: unpacker.count() }, () => [unpackTaskQuantities(unpacker), unpacker.number()]);
}

/** The columns of `view_quantities`. `names` has the hash of each task's key. */
export function quantityColumnsOf(
  tasks: readonly StoredQuantities[],
): [first: number, last: number, names: Buffer, body: Buffer] {
  let [first, last] = [Infinity, -Infinity];
  const names = new Int32Array(tasks.length);
  tasks.forEach(([{ key, end, calls }], at) => {
    names[at] = hashOf(key);
    first = Math.min(first, end);
    last = Math.max(last, end);
    for (const call of calls) {
      first = Math.min(first, call.end);
      last = Math.max(last, call.end);
    }
  });
  return [first, last, Buffer.from(names.buffer), packTasks(tasks)];
}

import type { SettledTask } from '../records/facts.ts';
import { addSums, type CostSums, emptySums, sumsOf, totalCostOf } from './sums.ts';

export type SliceDimension = 'tool' | 'model' | 'subagent' | 'version' | 'customer';

/** The part of some tasks that belongs to one value of one dimension. */
export interface Slice {
  dimension: SliceDimension;
  value: string;
  /** The tasks in which it appeared. */
  tasks: number;
  /** Runs of a tool or sub-agent, or else model calls. */
  runs: number;
  errors: number;
  cost: number;
}

export type Slices = Map<string, Slice>;

/** Sums over ended tasks, with enough detail to explain a change. Plain data. */
export interface Profile {
  sums: CostSums;
  slices: Slices;
}

/** For each dimension. Past it the rarest values are left out, and so cannot be named as causes. */
const MAX_VALUES = 32;

export function sliceKey({ dimension, value }: Pick<Slice, 'dimension' | 'value'>): string {
  return `${dimension}=${value}`;
}

export function emptyProfile(): Profile {
  return { sums: emptySums(), slices: new Map() };
}

export function slicesOf({ tools, models, subagents, dimensions }: SettledTask, sums: CostSums): Slice[] {
  const slices: Slice[] = [];
  const add = (
    dimension: SliceDimension,
    value: string | undefined,
    runs: number,
    errors: number,
    cost: number,
  ): void => {
    if (value) slices.push({ dimension, value, tasks: 1, runs, errors, cost });
  };
  for (const use of tools) add('tool', use.tool, use.calls, use.errors, use.cost);
  for (const use of models) add('model', use.model, use.calls, use.errors, use.cost);
  for (const use of subagents) add('subagent', use.subagent, use.runs, 0, use.cost);
  add('version', dimensions.version, sums.calls, 0, totalCostOf(sums));
  add('customer', dimensions.customer, sums.calls, 0, totalCostOf(sums));
  return slices;
}

/** Adds `times` × `from` to `into`, which shares nothing with it afterwards. */
export function addSlices(into: Slices, from: Iterable<Slice>, times = 1): Slices {
  const sizeBefore = into.size;
  for (const slice of from) addSlice(into, sliceKey(slice), slice, times);
  if (into.size > sizeBefore) trim(into);
  return into;
}

/** The same, where the keys are at hand. */
export function mergeSlices(into: Slices, from: Slices, times = 1): Slices {
  const sizeBefore = into.size;
  for (const [key, slice] of from) addSlice(into, key, slice, times);
  if (into.size > sizeBefore) trim(into);
  return into;
}

function addSlice(into: Slices, key: string, slice: Slice, times: number): void {
  let sum = into.get(key);
  if (!sum)
    into.set(
      key,
      (sum = { dimension: slice.dimension, value: slice.value, tasks: 0, runs: 0, errors: 0, cost: 0 }),
    );
  sum.tasks += slice.tasks * times;
  sum.runs += slice.runs * times;
  sum.errors += slice.errors * times;
  sum.cost += slice.cost * times;
  if (sum.tasks < 1e-3) into.delete(key);
}

/** Trimming to half leaves room, so that a value that has just appeared can grow before the next trim. */
function trim(slices: Slices): void {
  if (slices.size <= 2 * MAX_VALUES) return;
  const byDimension = new Map<SliceDimension, Slice[]>();
  for (const slice of slices.values()) {
    const list = byDimension.get(slice.dimension);
    if (list) list.push(slice);
    else byDimension.set(slice.dimension, [slice]);
  }
  for (const list of byDimension.values()) {
    if (list.length <= 2 * MAX_VALUES) continue;
    list.sort((a, b) => b.tasks + b.errors - (a.tasks + a.errors));
    for (const slice of list.slice(MAX_VALUES)) slices.delete(sliceKey(slice));
  }
}

export function addTask(into: Profile, task: SettledTask, times = 1): Profile {
  const sums = sumsOf(task);
  addSums(into.sums, sums, times);
  addSlices(into.slices, slicesOf(task, sums), times);
  return into;
}

/** Adds `times` × `from` to `into`. To fade a profile, add it to an empty one with `times` below 1. */
export function addProfile(into: Profile, from: Profile, times = 1): Profile {
  addSums(into.sums, from.sums, times);
  mergeSlices(into.slices, from.slices, times);
  return into;
}

// Nearly every span repeats the dimensions of an earlier one. As one object, they are compared and packed at once.
import { CALL_DIMENSIONS, type Dimensions } from './dimensions.ts';

/** Past this many, each new one takes the place of one that has not been used lately. */
export const MAX_SHARED = 40_000;
/**
 * Each time that a call comes back to dimensions which were evicted, the limit grows by a step. So many customers get
 * room, and a flood of values that never repeat does not.
 */
const GROWTH = { step: 32, limit: 160_000 };

const NODE = Symbol('node');

/** One set of dimensions, in a tree of those that extend it by one value. */
class Node {
  readonly dimensions: Dimensions;
  readonly parent: Node | undefined;
  readonly name: string;
  readonly value: string;
  /** Most have one child, and need no map. The others are by value. */
  firstChild: Node | undefined;
  children: Map<string, Node> | undefined;
  /** What each `cachedByDimensions` has worked out. */
  results: unknown[] | undefined;
  isUsed = false;

  constructor(parent: Node | undefined, name: string, value: string) {
    const dimensions = parent ? { ...parent.dimensions, [name]: value } : {};
    // It is not enumerable, so copies and encoders do not see it.
    this.dimensions = Object.defineProperty(dimensions, NODE, { value: this });
    this.parent = parent;
    this.name = name;
    this.value = value;
  }
}

export const NO_DIMENSIONS: Dimensions = new Node(undefined, '', '').dimensions;

const nodeOf = (dimensions: Dimensions): Node | undefined => (dimensions as { [NODE]?: Node })[NODE];

const nodes: Node[] = [];
let [hand, capacity] = [0, MAX_SHARED];

/** Hashes of the dimensions of calls that were evicted. A later one may take the place of an earlier. */
const evictedCalls = new Int32Array(2 ** 17);

function hashOfCall({ name, dimensions }: Node): number | undefined {
  if (!CALL_DIMENSIONS.includes(name)) return undefined;
  let hash = 0;
  for (const value of Object.values(dimensions) as string[])
    for (let at = 0; at < value.length; at++) hash = Math.imul(hash ^ value.charCodeAt(at), 0x01000193) + 1;
  return hash >>> 2;
}

/** Evicts by the clock algorithm. An evicted node's dimensions stay valid; equal ones are then another object. */
function admit(node: Node): void {
  if (nodes.length === capacity && capacity < GROWTH.limit) {
    const hash = hashOfCall(node);
    if (hash && evictedCalls[hash % evictedCalls.length] === hash) capacity += GROWTH.step;
  }
  if (nodes.length < capacity) return void nodes.push(node);
  for (; ; hand = (hand + 1) % capacity) {
    const old = nodes[hand] as Node;
    if (!old.isUsed) break;
    old.isUsed = false;
  }
  const evicted = nodes[hand] as Node;
  const { parent, value } = evicted;
  if (parent?.firstChild === evicted) parent.firstChild = undefined;
  else if (parent?.children?.get(value) === evicted) parent.children.delete(value);
  const hash = hashOfCall(evicted);
  if (hash) evictedCalls[hash % evictedCalls.length] = hash;
  nodes[hand] = node;
  hand = (hand + 1) % capacity;
}

/** `dimensions` with one value more, or changed. The same arguments mostly give the same object. */
export function withValue(dimensions: Dimensions, name: string, value: string): Dimensions {
  const parent = nodeOf(dimensions) ?? (nodeOf(withValues(NO_DIMENSIONS, dimensions)) as Node);
  const { firstChild } = parent;
  const isFirst = firstChild?.name === name && firstChild.value === value;
  const known = isFirst ? firstChild : parent.children?.get(value);
  if (known?.name === name) {
    known.isUsed = true;
    return known.dimensions;
  }
  const child = new Node(parent, name, value);
  if (firstChild) (parent.children ??= new Map()).set(value, child);
  else parent.firstChild = child;
  admit(child);
  return child.dimensions;
}

/** The uses of `cachedByDimensions`. Each keeps a function and its result, from this place in `results` on. */
const PLACES = { text: 0, viewKey: 2, budgets: 4, metrics: 6 };
const NO_RESULTS: unknown[] = Object.keys(PLACES).flatMap(() => [undefined, undefined]);

/** `compute`, with its result kept beside shared dimensions. A new function for the same `use` replaces the old. */
export function cachedByDimensions<Result>(
  use: keyof typeof PLACES,
  compute: (dimensions: Dimensions) => Result,
): (dimensions: Dimensions) => Result {
  const place = PLACES[use];
  return (dimensions) => {
    const node = nodeOf(dimensions);
    if (!node) return compute(dimensions);
    const results = (node.results ??= NO_RESULTS.slice());
    if (results[place] !== compute) {
      results[place + 1] = compute(dimensions);
      results[place] = compute;
    }
    return results[place + 1] as Result;
  };
}

/** `dimensions` with all the values of `over`. */
export function withValues(dimensions: Dimensions, over: Dimensions | undefined): Dimensions {
  if (over === dimensions) return dimensions;
  for (const name in over) {
    const value = over[name];
    if (value !== undefined && value !== dimensions[name]) dimensions = withValue(dimensions, name, value);
  }
  return dimensions;
}

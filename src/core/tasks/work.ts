import type { Usage } from '../records/facts.ts';
import { COST_BASES, type Meter, type Step } from '../records/step.ts';
import type { Node } from './tree.ts';

const MAX_SOURCES = 8;

/** One real model call or tool run, however many spans tell of it. */
export interface Work {
  role: 'model' | 'tool';
  /** The span that places it in the tree and in time. */
  node: Node;
  spans: Node[];
  /** The tool's name. */
  name: string | undefined;
  meter: Meter | undefined;
  error: string | undefined;
  callId: string | undefined;
  /** The instrumentations that told of it, in order. */
  sources: number[];
  /** It is usage on an agent or a link, counted because nothing below has any. */
  isSum: boolean;
  /** 0 for a sum whose calls have spans of their own. */
  calls: number;
  /** A sum above holds the usage that this call lacks. */
  covered: boolean;
}

export function workOf(node: Node): Work {
  const { role, meter, error, callId, source } = node.step;
  const isSum = role !== 'model' && role !== 'tool';
  return {
    role: role === 'tool' ? 'tool' : 'model',
    node,
    spans: [node],
    name: node.step.name,
    meter,
    error: isSum ? undefined : error,
    callId,
    sources: [source],
    isSum,
    calls: 1,
    covered: false,
  };
}

export const isMetered = (meter: Meter | undefined): boolean => (meter?.usage ?? meter?.price) !== undefined;

/** Some libraries make up an id. Two that begin alike were given by the provider, for two calls. */
export const haveRivalIds = ({ callId: a }: Work, { callId: b }: Work): boolean =>
  a !== undefined && b !== undefined && a !== b && a.slice(0, 4) === b.slice(0, 4);

/** Equal, or equal but for cached or reasoning tokens that only one of them saw. */
export function haveSameCounts(a: Usage | undefined, b: Usage | undefined): boolean {
  if (!a || !b) return false;
  const fresh = (usage: Usage): number => usage.input - usage.cacheRead - usage.cacheWrite;
  const visible = (usage: Usage): number => usage.output - usage.reasoning;
  return (
    (a.input === b.input || fresh(a) === b.input || a.input === fresh(b)) &&
    (a.output === b.output || visible(a) === b.output || a.output === visible(b))
  );
}

/** Whether they can be one name, with and without a date, a provider or a server. */
export function couldBeSameName(a: string | undefined, b: string | undefined): boolean {
  if (a === undefined || b === undefined || a === b) return true;
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  const at = long.indexOf(short);
  return (
    at >= 0 &&
    /(^|[/.:]|__)$/.test(long.slice(0, at)) &&
    /^($|[-@:]\d|-v\d|-latest)/.test(long.slice(at + short.length))
  );
}

/** Whether most of the shorter span lies within the other. */
export function coincide(a: Pick<Step, 'start' | 'end'>, b: Step): boolean {
  const overlap = Math.min(a.end, b.end) - Math.max(a.start, b.start);
  return overlap >= Math.min(a.end - a.start, b.end - b.start) / 2;
}

function detailOf(meter: Meter | undefined): number[] {
  const { usage, price } = meter ?? {};
  if (!usage) return [0, 0, 0, 0];
  return [1, usage.cacheRead + usage.cacheWrite, usage.input + usage.output, price?.cost ?? -1];
}

const authorityOf = (meter: Meter | undefined): number =>
  meter?.price ? COST_BASES.indexOf(meter.price.basis) : -1;

/** The fuller usage of two, with the price that has most authority. */
export function combine(a: Meter | undefined, b: Meter | undefined): Meter | undefined {
  if (!a || !b) return a ?? b;
  const [detailA, detailB] = [detailOf(a), detailOf(b)];
  const differs = detailA.findIndex((figure, index) => figure !== detailB[index]);
  const [best, other] = (detailB[differs] ?? 0) > (detailA[differs] ?? 0) ? [b, a] : [a, b];
  const priced = authorityOf(other) > authorityOf(best) ? other : best;
  const reasoning = Math.max(best.usage?.reasoning ?? 0, other.usage?.reasoning ?? 0);
  return {
    model: best.model ?? other.model,
    provider: best.provider ?? other.provider,
    usage: best.usage && { ...best.usage, reasoning: Math.min(reasoning, best.usage.output) },
    price: priced.price,
    quote: priced.price ? undefined : best.quote,
  };
}

/** Makes `twin` a part of `work`. With `trustFigures` off, it adds nothing to usage that is already there. */
export function absorb(work: Work, twin: Work, trustFigures = true): void {
  const served = [work, twin].some(({ meter, error }) => meter?.usage && error === undefined);
  work.error = served ? undefined : (work.error ?? twin.error);
  if (trustFigures || !isMetered(work.meter)) work.meter = combine(work.meter, twin.meter);
  work.callId ??= twin.callId;
  work.name ??= twin.name;
  if (twin.node.level > work.node.level) work.node = twin.node;
  for (const span of twin.spans) work.spans.push(span);
  if (twin.sources.some((source) => !work.sources.includes(source)))
    work.sources = [...new Set([...work.sources, ...twin.sources])]
      .sort((a, b) => a - b)
      .slice(0, MAX_SOURCES);
}

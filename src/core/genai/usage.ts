import type { Usage } from '../records/facts.ts';
import { type Nanos, toNanos } from '../records/money.ts';
import type { AttributeValue } from '../records/span.ts';
import type { Extras } from '../records/step.ts';
import { type CallContext, type CountField, type Dialect, type Field, isGemini } from './dialect.ts';
import type { Fields } from './fields.ts';

export const MAX_TOKENS = 1e9;
export const MAX_COST_USD = 100_000;

export type Count = (reason: string) => void;

const DECIMAL = /^\s{0,9}[+-]?\d{1,400}(\.\d{0,400})?(e[+-]?\d{1,4})?\s{0,9}$/i;

/** Each extra, and the count that it is a part of. */
const EXTRAS: readonly (readonly [keyof Extras, keyof Usage | undefined])[] = [
  ['cacheWrite1h', 'cacheWrite'],
  ['audioInput', 'input'],
  ['audioCacheRead', 'cacheRead'],
  ['audioOutput', 'output'],
  ['imageOutput', 'output'],
  ['webSearches', undefined],
];

/** A number from 0 to `limit`, or what is wrong with the value. */
function figureOf(value: AttributeValue, limit: number): number | 'negative' | 'absurd' | 'non_numeric' {
  const figure = typeof value === 'string' && DECIMAL.test(value) ? Number(value) : value;
  if (typeof figure !== 'number' || Number.isNaN(figure)) return 'non_numeric';
  return figure < 0 ? 'negative' : figure > limit ? 'absurd' : figure;
}

export function readCost(fields: Fields, field: Field, count: Count): Nanos | undefined {
  const value = fields.get(field);
  if (value === undefined) return undefined;
  const usd = figureOf(value, MAX_COST_USD);
  if (typeof usd === 'number') return toNanos(usd);
  count(`${usd}_cost`);
  return undefined;
}

/**
 * Usage with the cache inside input and reasoning inside output, however the span counted. There is none if
 * every count is zero, or if input or output is bad: half of a call's usage would pass for all of it.
 */
export function readUsage(
  fields: Fields,
  dialect: Dialect,
  context: () => CallContext,
  count: Count,
): { usage: Usage; extras: Extras | undefined } | undefined {
  let fault: string | undefined;
  const tokens = (field: CountField): number | undefined => {
    const value = fields.get(field);
    if (value === undefined) return undefined;
    const figure = figureOf(value, MAX_TOKENS);
    if (typeof figure === 'number') return Math.round(figure) + 0;
    if (!fault) count(`${figure}_count`);
    fault = figure;
    return undefined;
  };
  const givenInput = tokens('input');
  const givenOutput = tokens('output');
  if (fault) return undefined;

  const total = tokens('total');
  const cacheRead = tokens('cacheRead') ?? 0;
  const cacheWrite = tokens('cacheWrite') ?? 0;
  const cached = cacheRead + cacheWrite;
  let reasoning = tokens('reasoning') ?? 0;
  let output = givenOutput ?? 0;
  // Embeddings often give a total alone.
  let input = givenInput ?? Math.max(0, (total ?? 0) - output);
  const unexplained = total === undefined ? 0 : total - input - output;

  const isOutside = (
    part: number,
    whole: number,
    without: CountField,
    rule: 'cacheOutside' | 'reasoningOutside',
  ): boolean => {
    if (part === 0) return false;
    if (part > whole || unexplained === part || unexplained === cached + reasoning) return true;
    const known = tokens(without);
    return known === undefined ? (dialect[rule]?.(context()) ?? false) : known === whole;
  };
  const cacheOutside = isOutside(cached, input, 'freshInput', 'cacheOutside');
  if (isOutside(reasoning, output, 'visibleOutput', 'reasoningOutside')) output += reasoning;
  else if (reasoning === 0 && unexplained > 0 && !cacheOutside && isGemini(context())) {
    reasoning = unexplained;
    output += reasoning;
  }
  if (cacheOutside) input += cached;
  if (input + output === 0) return undefined;

  const usage = { input, cacheRead, cacheWrite, output, reasoning };
  let extras: Extras | undefined;
  for (const [extra, whole] of EXTRAS) {
    const part = Math.min(tokens(extra) ?? 0, whole ? usage[whole] : Infinity);
    if (part > 0) (extras ??= {})[extra] = part;
  }
  return { usage, extras };
}

import type { Usage } from '../records/facts.ts';
import { type Nanos, toNanos } from '../records/money.ts';
import type { AttributeValue } from '../records/span.ts';
import type { Extras } from '../records/step.ts';
import { type CallContext, type Dialect, isGemini } from './dialect.ts';
import type { Fields } from './fields.ts';

export const MAX_TOKENS = 1e9;
export const MAX_COST_USD = 100_000;

export type Count = (reason: string) => void;

const DECIMAL = /^\s{0,9}[+-]?\d{1,400}(\.\d{0,400})?(e[+-]?\d{1,4})?\s{0,9}$/i;

/** A number from 0 to `limit`, or what is wrong with the value. */
function figureOf(value: AttributeValue, limit: number): number | 'negative' | 'absurd' | 'non_numeric' {
  const figure = typeof value === 'string' && DECIMAL.test(value) ? Number(value) : value;
  if (typeof figure !== 'number' || Number.isNaN(figure)) return 'non_numeric';
  return figure < 0 ? 'negative' : figure > limit ? 'absurd' : figure;
}

export function readCost(value: AttributeValue | undefined, count: Count): Nanos | undefined {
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
  const tokens = (value: AttributeValue | undefined): number | undefined => {
    if (value === undefined) return undefined;
    const figure = figureOf(value, MAX_TOKENS);
    if (typeof figure === 'number') return Math.round(figure) + 0;
    if (!fault) count(`${figure}_count`);
    fault = figure;
    return undefined;
  };
  const givenInput = tokens(fields.input);
  const givenOutput = tokens(fields.output);
  if (fault) return undefined;

  const total = tokens(fields.total);
  const cacheRead = tokens(fields.cacheRead) ?? 0;
  const cacheWrite = tokens(fields.cacheWrite) ?? 0;
  const cached = cacheRead + cacheWrite;
  let reasoning = tokens(fields.reasoning) ?? 0;
  let output = givenOutput ?? 0;
  // Embeddings often give a total alone.
  let input = givenInput ?? Math.max(0, (total ?? 0) - output);
  const unexplained = total === undefined ? 0 : total - input - output;

  const isOutside = (
    part: number,
    whole: number,
    without: AttributeValue | undefined,
    rule: 'cacheOutside' | 'reasoningOutside',
  ): boolean => {
    if (part === 0) return false;
    if (part > whole || unexplained === part || unexplained === cached + reasoning) return true;
    const known = tokens(without);
    return known === undefined ? (dialect[rule]?.(context()) ?? false) : known === whole;
  };
  const cacheOutside = isOutside(cached, input, fields.freshInput, 'cacheOutside');
  if (isOutside(reasoning, output, fields.visibleOutput, 'reasoningOutside')) output += reasoning;
  else if (reasoning === 0 && unexplained > 0 && !cacheOutside && isGemini(context())) {
    reasoning = unexplained;
    output += reasoning;
  }
  if (cacheOutside) input += cached;
  if (input + output === 0) return undefined;

  const usage = { input, cacheRead, cacheWrite, output, reasoning };
  let extras: Extras | undefined;
  const add = (extra: keyof Extras, value: AttributeValue | undefined, whole: number): void => {
    const part = Math.min(tokens(value) ?? 0, whole);
    if (part > 0) (extras ??= {})[extra] = part;
  };
  add('cacheWrite1h', fields.cacheWrite1h, cacheWrite);
  add('audioInput', fields.audioInput, input);
  add('audioCacheRead', fields.audioCacheRead, cacheRead);
  add('audioOutput', fields.audioOutput, output);
  add('imageOutput', fields.imageOutput, output);
  add('webSearches', fields.webSearches, Infinity);
  return { usage, extras };
}

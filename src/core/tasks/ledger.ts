import { shardOf } from '../engine/shards.ts';
import { type Dimensions, scopeKey } from '../records/dimensions.ts';
import type { LedgerEntry, Outcome, Usage } from '../records/facts.ts';
import type { Nanos } from '../records/money.ts';
import { floorTo, MINUTE } from '../records/time.ts';
import { addTotals, costOf, emptyTotals, type Totals, TOTALS_FIELDS } from '../records/totals.ts';

const DITHER_STEPS = 1 << 16;
const NEVER_SCALED: readonly (keyof Totals)[] = ['spans', 'duplicates', 'sampledSpans'];

/** Ledger entries by minute and dimensions. */
export type Lines = Map<string, LedgerEntry>;

/** The dimensions that vary inside a task. */
export interface Detail {
  subagent?: string | undefined;
  model?: string | undefined;
  provider?: string | undefined;
  tool?: string | undefined;
}

export function withDetail(base: Dimensions, { subagent, model, provider, tool }: Detail): Dimensions {
  const dimensions = { ...base };
  if (subagent !== undefined) dimensions.subagent = subagent;
  if (model !== undefined) dimensions.model = model;
  if (provider !== undefined) dimensions.provider = provider;
  if (tool !== undefined) dimensions.tool = tool;
  return dimensions;
}

export function addUsage(totals: Totals, usage: Usage): void {
  totals.inputTokens += usage.input;
  totals.cacheReadTokens += usage.cacheRead;
  totals.cacheWriteTokens += usage.cacheWrite;
  totals.outputTokens += usage.output;
  totals.reasoningTokens += usage.reasoning;
}

/** What a task adds when it ends, given what its calls and tools cost. */
export function endingTotals(outcome: Outcome, spent: Nanos, infrastructureCost: Nanos): Totals {
  const totals = emptyTotals();
  totals[outcome] = 1;
  totals.infrastructureCost = infrastructureCost;
  totals.taskCost = spent + infrastructureCost;
  if (outcome === 'failed') totals.failedTaskCost = totals.taskCost;
  return totals;
}

/** Gathers the entries of one trace or summary line. */
export class Ledger {
  readonly lines: Lines = new Map();
  readonly #owner: string;
  #base: Dimensions | undefined;
  #baseKey = '';

  constructor(owner: string) {
    this.#owner = owner;
  }

  /** It takes `totals` over, so the caller must not use them again. */
  book(time: number, base: Dimensions, detail: Detail, totals: Totals, weight: number): void {
    if (base !== this.#base) [this.#base, this.#baseKey] = [base, scopeKey(base)];
    const minute = floorTo(time, MINUTE);
    const key =
      JSON.stringify([minute / MINUTE, detail.subagent, detail.model, detail.provider, detail.tool]) +
      this.#baseKey;
    const seenCost = costOf(totals);
    if (weight !== 1) this.#scale(totals, weight);
    const line = this.lines.get(key);
    if (line) {
      addTotals(line.totals, totals);
      line.seenCost += seenCost;
    } else
      this.lines.set(key, { kind: 'ledger', minute, dimensions: withDetail(base, detail), totals, seenCost });
  }

  /** A weight of 2.5 makes one call 2 in half of all traces and 3 in the rest, so sums are whole and unbiased. */
  #scale(totals: Totals, weight: number): void {
    const dither = (shardOf(this.#owner, DITHER_STEPS) + 0.5) / DITHER_STEPS;
    for (const field of TOTALS_FIELDS)
      if (!NEVER_SCALED.includes(field)) totals[field] = Math.floor(totals[field] * weight + dither);
    totals.sampledSpans = Math.max(1, totals.spans);
  }
}

function sumOf(a: LedgerEntry, b: LedgerEntry | undefined, times: number): LedgerEntry {
  if (!b) return a;
  return {
    ...a,
    totals: addTotals({ ...a.totals }, b.totals, times),
    seenCost: a.seenCost + b.seenCost * times,
  };
}

/** Entries that have been emitted are shared, so this makes new ones. */
export function addLines(into: Lines, more: Lines): void {
  for (const [key, line] of more) into.set(key, sumOf(line, into.get(key), 1));
}

/** Emits the entries that turn what was booked into what is known now. What is taken back goes first. */
export function emitCorrections(booked: Lines, known: Lines, emit: (entry: LedgerEntry) => void): void {
  for (const [key, line] of booked)
    if (!known.has(key)) emit(sumOf({ ...line, totals: emptyTotals(), seenCost: 0 }, line, -1));
  for (const [key, line] of known) {
    const old = booked.get(key);
    const isSame =
      old?.seenCost === line.seenCost &&
      TOTALS_FIELDS.every((field) => old.totals[field] === line.totals[field]);
    if (!isSame) emit(sumOf(line, old, -1));
  }
}

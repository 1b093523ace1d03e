// Adds up a trace's cost and counts by minute and dimensions, and turns a change in those lines into ledger entries.
import { shardOf } from '../engine/shards.ts';
import { areSame, type Dimensions, scopeKey } from '../records/dimensions.ts';
import type { LedgerEntry, Outcome, Usage } from '../records/facts.ts';
import type { Nanos } from '../records/money.ts';
import { withValue } from '../records/shared-dimensions.ts';
import { floorTo, MINUTE } from '../records/time.ts';
import { addTotals, costOf, emptyTotals, isZero, type Totals, TOTALS_FIELDS } from '../records/totals.ts';

const DITHER_STEPS = 1 << 16;
const NEVER_SCALED: readonly (keyof Totals)[] = ['spans', 'duplicates', 'sampledSpans'];
/** Most traces have a few lines, and searching those costs less than making keys for them. */
const MAX_SEARCHED = 12;

/** The dimensions that vary inside a task. */
export interface Detail {
  subagent: string | undefined;
  model: string | undefined;
  provider: string | undefined;
  tool: string | undefined;
}

export const NO_DETAIL: Detail = {
  subagent: undefined,
  model: undefined,
  provider: undefined,
  tool: undefined,
};

/** The totals of one minute and one set of dimensions. */
export interface Line {
  minute: number;
  base: Dimensions;
  detail: Detail;
  totals: Totals;
  seenCost: Nanos;
}

export function withDetail(base: Dimensions, { subagent, model, provider, tool }: Detail): Dimensions {
  let dimensions = base;
  if (subagent !== undefined) dimensions = withValue(dimensions, 'subagent', subagent);
  if (provider !== undefined) dimensions = withValue(dimensions, 'provider', provider);
  if (model !== undefined) dimensions = withValue(dimensions, 'model', model);
  if (tool !== undefined) dimensions = withValue(dimensions, 'tool', tool);
  return dimensions;
}

export function addUsage(totals: Totals, usage: Usage): void {
  totals.inputTokens += usage.input;
  totals.cacheReadTokens += usage.cacheRead;
  totals.cacheWriteTokens += usage.cacheWrite;
  totals.outputTokens += usage.output;
  totals.reasoningTokens += usage.reasoning;
}

export function totalsWith(some: Partial<Totals>): Totals {
  return Object.assign(emptyTotals(), some);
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

const keyOf = (minute: number, base: Dimensions, detail: Detail): string =>
  `${minute} ${scopeKey(withDetail(base, detail))}`;

const ditherOf = (owner: string): number => (shardOf(owner, DITHER_STEPS) + 0.5) / DITHER_STEPS;

/** One figure as the ledger of `owner` scales it. */
export const scaleFor = (owner: string, figure: number, weight: number): number =>
  weight === 1 ? figure : Math.floor(figure * weight + ditherOf(owner));

/** A weight of 2.5 makes one call 2 in half of all traces and 3 in the rest, so sums are whole and unbiased. */
export function scaleTotals(owner: string, seen: Totals, weight: number): Totals {
  const dither = ditherOf(owner);
  const totals = { ...seen, sampledSpans: Math.max(1, seen.spans) };
  for (const field of TOTALS_FIELDS)
    if (!NEVER_SCALED.includes(field)) totals[field] = Math.floor(seen[field] * weight + dither);
  return totals;
}

/** Adds up the lines of one trace or summary line. */
export class Ledger {
  readonly lines: Line[] = [];
  readonly #owner: string;
  #index: Map<string, Line> | undefined;

  /** `owner` decides how scaled figures are rounded. */
  constructor(owner = '') {
    this.#owner = owner;
  }

  book(time: number, base: Dimensions, detail: Detail, totals: Totals, weight = 1): void {
    const line = this.lineAt(time, base, detail);
    addTotals(line.totals, weight === 1 ? totals : scaleTotals(this.#owner, totals, weight));
    line.seenCost += costOf(totals);
  }

  bookSpans(time: number, base: Dimensions, count = 1): void {
    this.lineAt(time, base, NO_DETAIL).totals.spans += count;
  }

  lineAt(time: number, base: Dimensions, detail: Detail): Line {
    return this.#lineFor(floorTo(time, MINUTE), base, detail);
  }

  add(lines: readonly Line[], times = 1): this {
    for (const { minute, base, detail, totals, seenCost } of lines) {
      const line = this.#lineFor(minute, base, detail);
      addTotals(line.totals, totals, times);
      line.seenCost += seenCost * times;
    }
    return this;
  }

  #lineFor(minute: number, base: Dimensions, detail: Detail): Line {
    if (this.lines.length <= MAX_SEARCHED) {
      for (const line of this.lines) {
        const { model, tool, subagent, provider } = line.detail;
        const isSameDetail =
          model === detail.model &&
          tool === detail.tool &&
          subagent === detail.subagent &&
          provider === detail.provider;
        if (isSameDetail && line.minute === minute && areSame(line.base, base)) return line;
      }
      return this.#open(minute, base, detail);
    }
    this.#index ??= new Map(this.lines.map((line) => [keyOf(line.minute, line.base, line.detail), line]));
    const key = keyOf(minute, base, detail);
    let line = this.#index.get(key);
    if (!line) this.#index.set(key, (line = this.#open(minute, base, detail)));
    return line;
  }

  #open(minute: number, base: Dimensions, { subagent, model, provider, tool }: Detail): Line {
    // A copy, since a line is stored and its detail may be a whole charge.
    const detail = { subagent, model, provider, tool };
    const line = { minute, base, detail, totals: emptyTotals(), seenCost: 0 };
    this.lines.push(line);
    return line;
  }
}

/** The entries that turn what was booked into what is known now. What is taken back comes first. */
export function corrections(booked: readonly Line[], known: readonly Line[]): LedgerEntry[] {
  const changes = booked.length === 0 ? known : new Ledger().add(booked, -1).add(known).lines;
  const entries: LedgerEntry[] = [];
  for (const { minute, base, detail, totals, seenCost } of changes)
    if (seenCost !== 0 || !isZero(totals))
      entries.push({ kind: 'ledger', minute, dimensions: withDetail(base, detail), totals, seenCost });
  return entries;
}

// Totals as a list of sums in the order of `TOTALS_FIELDS`, and that list as bytes. Both are stored formats.
import type { Packer, Unpacker } from './packing.ts';
import { type Totals, TOTALS_FIELDS } from './totals.ts';

type Eight = [number, number, number, number, number, number, number, number];

/** The fraction makes V8 store these as plain doubles, so a large sum needs no object of its own. */
const NO_SUMS = TOTALS_FIELDS.map(() => 0.5).fill(0);

export const emptySums = (): number[] => NO_SUMS.slice();

/** Spelled out for speed, as `addTotals` is. */
export function addToSums(into: number[], totals: Totals): number[] {
  const sums = into as [...Eight, ...Eight, ...Eight];
  sums[0] += totals.spans;
  sums[1] += totals.duplicates;
  sums[2] += totals.completed;
  sums[3] += totals.failed;
  sums[4] += totals.interrupted;
  sums[5] += totals.abandoned;
  sums[6] += totals.modelCalls;
  sums[7] += totals.modelErrors;
  sums[8] += totals.toolCalls;
  sums[9] += totals.toolErrors;
  sums[10] += totals.inputTokens;
  sums[11] += totals.cacheReadTokens;
  sums[12] += totals.cacheWriteTokens;
  sums[13] += totals.outputTokens;
  sums[14] += totals.reasoningTokens;
  sums[15] += totals.modelCost;
  sums[16] += totals.toolCost;
  sums[17] += totals.infrastructureCost;
  sums[18] += totals.taskCost;
  sums[19] += totals.failedTaskCost;
  sums[20] += totals.unpricedCalls;
  sums[21] += totals.unmeteredCalls;
  sums[22] += totals.sampledSpans;
  return sums;
}

/** Most sums are 0, so a bit for each says whether it follows. */
export function packSums(packer: Packer, sums: readonly number[]): void {
  let bits = 0;
  for (let at = 0; at < sums.length; at++) if (sums[at] !== 0) bits |= 1 << at;
  packer.count(bits);
  for (let at = 0; bits > 0; bits >>>= 1, at++) if (bits & 1) packer.number(sums[at] as number);
}

export function packTotals(packer: Packer, totals: Totals): void {
  packSums(packer, addToSums(emptySums(), totals));
}

export function unpackTotals(unpacker: Unpacker): Totals {
  let bits = unpacker.count() << 1;
  const next = (): number => ((bits >>= 1) & 1 ? unpacker.number() : 0);
  // Spelled out, since setting fields by name is several times slower.
  return {
    spans: next(),
    duplicates: next(),
    completed: next(),
    failed: next(),
    interrupted: next(),
    abandoned: next(),
    modelCalls: next(),
    modelErrors: next(),
    toolCalls: next(),
    toolErrors: next(),
    inputTokens: next(),
    cacheReadTokens: next(),
    cacheWriteTokens: next(),
    outputTokens: next(),
    reasoningTokens: next(),
    modelCost: next(),
    toolCost: next(),
    infrastructureCost: next(),
    taskCost: next(),
    failedTaskCost: next(),
    unpricedCalls: next(),
    unmeteredCalls: next(),
    sampledSpans: next(),
  };
}

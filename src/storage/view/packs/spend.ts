// Spend that is not yet in the layers lies in packs: one row holds the cells of a minute that a commit changed.
import type { Database } from 'better-sqlite3';
import { decode } from '../../../core/records/codec.ts';
import { Packer, Unpacker } from '../../../core/records/packing.ts';
import { type Totals, TOTALS_FIELDS } from '../../../core/records/totals.ts';
import { addHistogram, type Histogram } from '../../../core/rollup/histogram.ts';

/** The keys are one for each cube, in the order of `CUBES`, and the sums in the order of `TOTALS_FIELDS`. */
export type Cell = [keys: readonly number[], sums: number[], costs: Histogram | undefined];

/** The fraction makes V8 store these as plain doubles, so a large sum needs no object of its own. */
const NO_SUMS = TOTALS_FIELDS.map(() => 0.5).fill(0);

export const emptyCell = (keys: readonly number[]): Cell => [keys, NO_SUMS.slice(), undefined];

type Eight = [number, number, number, number, number, number, number, number];

/** Spelled out for speed, as `addTotals` is. */
export function addToCell(cell: Cell, totals: Totals): void {
  const sums = cell[1] as [...Eight, ...Eight, ...Eight];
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
}

/** No pack of format 1, which is a list in MessagePack, begins with this byte. */
const MARK = 0;

/** Most sums are 0, so a bit for each says whether it follows. */
export function packCells(cells: readonly Cell[]): Buffer {
  const packer = new Packer();
  packer.count(MARK);
  packer.count(cells.length);
  for (const [keys, sums, costs] of cells) {
    packer.count(keys.length);
    for (const key of keys) packer.number(key);
    let bits = 0;
    for (let at = 0; at < sums.length; at++) if (sums[at] !== 0) bits |= 1 << at;
    packer.count(bits);
    for (const sum of sums) if (sum !== 0) packer.number(sum);
    packer.count(costs?.size ?? 0);
    costs?.forEach((weight, bucket) => {
      packer.number(bucket);
      packer.number(weight);
    });
  }
  return packer.finish();
}

export function unpackCells(bytes: Buffer): Cell[] {
  const unpacker = new Unpacker(bytes);
  if (unpacker.count() !== MARK) return decode(bytes);
  return Array.from({ length: unpacker.count() }, () => {
    const keys: number[] = [];
    for (let left = unpacker.count(); left > 0; left--) keys.push(unpacker.number());
    const cell = emptyCell(keys);
    for (let bits = unpacker.count(), at = 0; bits > 0; bits >>>= 1, at++)
      if (bits & 1) cell[1][at] = unpacker.number();
    for (let left = unpacker.count(); left > 0; left--)
      (cell[2] ??= new Map()).set(unpacker.number(), unpacker.number());
    return cell;
  });
}

/** The cells of each minute, in order of time. A later pack's cell replaces an earlier one's. */
export function readFresh(database: Database, from = -Infinity, to = Infinity): Map<number, Cell[]> {
  const packs = database.prepare<[number, number], [number, Buffer]>(
    'select time, cells from view_fresh where time >= ? and time < ? order by id',
  );
  const minutes = new Map<number, Map<number | undefined, Cell>>();
  for (const [time, pack] of packs.raw().iterate(from, to)) {
    const cells = minutes.get(time) ?? new Map();
    for (const cell of unpackCells(pack)) cells.set(cell[0].at(-1), cell);
    minutes.set(time, cells);
  }
  return new Map([...minutes].sort(([a], [b]) => a - b).map(([time, cells]) => [time, [...cells.values()]]));
}

/** Adds cells up by time and by their key in one cube. */
export class CellSums {
  readonly byTime = new Map<number, Map<number, Cell>>();
  readonly #cube: number;

  /** `cube` is a place in `CUBES`. */
  constructor(cube: number) {
    this.#cube = cube;
  }

  /** With `mayChange`, it adds to the cells that it is given, and not to copies. */
  add(time: number, cells: Iterable<Cell>, mayChange = false): void {
    let byKey = this.byTime.get(time);
    if (!byKey) this.byTime.set(time, (byKey = new Map()));
    for (const next of cells) {
      const [keys, sums, costs] = next;
      const key = keys[this.#cube] as number;
      const cell = byKey.get(key);
      if (!cell) {
        byKey.set(key, mayChange ? next : [keys, sums.slice(), costs && new Map(costs)]);
        continue;
      }
      const into = cell[1];
      for (let at = 0; at < into.length; at++) (into[at] as number) += sums[at] as number;
      if (costs) addHistogram((cell[2] ??= new Map()), costs);
    }
  }
}

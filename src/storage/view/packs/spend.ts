// Spend that is not yet in the layers lies in packs: one row holds the cells of a minute that a commit changed.
import type { Database } from 'better-sqlite3';
import { decode } from '../../../core/records/codec.ts';
import { addToSums, emptySums, packSums, unpackTotals } from '../../../core/records/packed-totals.ts';
import { Packer, Unpacker } from '../../../core/records/packing.ts';
import { addHistogram, type Histogram } from '../../../core/rollup/histogram.ts';

/** The keys are one for each cube, in the order of `CUBES`, and the sums in the order of `TOTALS_FIELDS`. */
export type Cell = [keys: readonly number[], sums: number[], costs: Histogram | undefined];

export const emptyCell = (keys: readonly number[]): Cell => [keys, emptySums(), undefined];

/** No pack of format 1, which is a list in MessagePack, begins with this byte. */
const MARK = 0;

export function packCells(cells: readonly Cell[]): Buffer {
  const packer = new Packer();
  packer.count(MARK);
  packer.count(cells.length);
  for (const [keys, sums, costs] of cells) {
    packer.count(keys.length);
    for (const key of keys) packer.number(key);
    packSums(packer, sums);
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
    addToSums(cell[1], unpackTotals(unpacker));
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

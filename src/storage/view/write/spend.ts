// Writes spend. The latest is "fresh": it is summed in memory and logged in `view_fresh`. To fold it is to add it to
// the layers of `view_spend`.
import type { Database, Statement } from 'better-sqlite3';
import type { LedgerEntry } from '../../../core/records/facts.ts';
import type { Nanos } from '../../../core/records/money.ts';
import { addToSums } from '../../../core/records/packed-totals.ts';
import { floorTo, MINUTE } from '../../../core/records/time.ts';
import { addValue } from '../../../core/rollup/histogram.ts';
import { addIncomplete } from '../layout/costs.ts';
import { QUARTER } from '../layout/layers.ts';
import { type Cell, emptyCell, packCells, readFresh } from '../packs/spend.ts';
import type { Key, Keys } from './keys.ts';
import { LayerWriter } from './layers.ts';
import { fillNewCubes, withAllKeys } from './new-cubes.ts';

/** Fresh spend is held in memory, and every query reads it whole. With this many cells, it is folded each minute. */
const MANY_FRESH = 20_000;
/** It is folded at once with as many cells as keys are cached, or with this many minutes, as in a reprice. */
const MAX_MINUTES = 1000;
/** Its packs are joined when they repeat its cells this many times, or when there are this many packs. */
const MAX_REPEATS = 3;
const MAX_PACKS = 200;

/** Adds spend up in memory, writes what changed as packs, and each quarter hour folds it into the layers. */
export class SpendWriter {
  readonly layers: LayerWriter;
  readonly #database: Database;
  readonly #keys: Keys;
  readonly #append: Statement<[number, Buffer]>;
  /** Both are by minute. */
  #fresh = new Map<number, Map<number, Cell>>();
  #changed = new Map<number, Set<Cell>>();
  #size = 0;
  #packs = 0;
  #packedCells = 0;
  #foldedAt = 0;

  /** The caller owns the transaction. */
  constructor(database: Database, keys: Keys) {
    this.#database = database;
    this.#keys = keys;
    this.#append = database.prepare('insert into view_fresh values (null, ?, ?)');
    this.layers = new LayerWriter(database);
    fillNewCubes(database, keys);
    for (const [time, cells] of withAllKeys(database, keys, readFresh(database)))
      this.#fresh.set(time, new Map(cells.map((cell) => [cell[0].at(-1) as number, cell])));
    this.#fold();
  }

  book({ minute, dimensions, totals }: LedgerEntry): void {
    addToSums(this.#cell(minute, this.#keys.of(dimensions, minute))[1], totals);
  }

  /** Counts an ended task in the distribution of costs. A negative weight takes it out again. */
  countTask(end: number, key: Key, cost: Nanos, isIncomplete: boolean, weight: number): void {
    const costs = (this.#cell(floorTo(end, MINUTE), key)[2] ??= new Map());
    addValue(costs, cost, weight);
    if (isIncomplete) addIncomplete(costs, weight);
  }

  flush(streamTime: number): void {
    this.layers.rollUp(streamTime);
    if (floorTo(streamTime, this.#size < MANY_FRESH ? QUARTER : MINUTE) > this.#foldedAt) {
      this.#foldedAt = streamTime;
      return this.#fold();
    }
    const mustJoin =
      this.#packedCells > MAX_REPEATS * this.#size || this.#packs > MAX_PACKS + this.#fresh.size;
    if (mustJoin) this.#clearPacks();
    for (const [time, cells] of mustJoin ? this.#fresh : this.#changed) {
      this.#append.run(time, packCells([...cells.values()]));
      this.#packs++;
      this.#packedCells += cells.size;
    }
    this.#changed = new Map();
  }

  #cell(time: number, { id, ids }: Key): Cell {
    let cell = this.#fresh.get(time)?.get(id);
    if (!cell) {
      if (this.#size >= this.#keys.capacity || this.#fresh.size > MAX_MINUTES) this.#fold();
      cell = emptyCell(ids);
      if (!this.#fresh.get(time)?.set(id, cell)) this.#fresh.set(time, new Map([[id, cell]]));
      this.#size++;
    }
    if (!this.#changed.get(time)?.add(cell)) this.#changed.set(time, new Set([cell]));
    return cell;
  }

  #fold(): void {
    this.#clearPacks();
    this.layers.add(this.#fresh);
    this.#fresh = new Map();
    this.#changed = new Map();
    this.#size = 0;
  }

  #clearPacks(): void {
    this.#database.exec('delete from view_fresh');
    this.#packs = this.#packedCells = 0;
  }
}

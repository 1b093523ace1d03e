import type { Database, Statement } from 'better-sqlite3';
import type { Dimensions } from '../../core/records/dimensions.ts';
import type { LedgerEntry } from '../../core/records/facts.ts';
import type { Nanos } from '../../core/records/money.ts';
import { floorTo, MINUTE } from '../../core/records/time.ts';
import { addTotals, emptyTotals, type Totals, TOTALS_FIELDS } from '../../core/records/totals.ts';
import { addHistogram, addValue, type Histogram } from '../../core/rollup/histogram.ts';
import { formatCosts, parseCosts } from '../costs.ts';
import { CUBES, FRESH_LAYER, layerOf } from '../layers.ts';
import type { Key, Keys } from './keys.ts';

/** Cells in memory, and rows in the fresh layer, which every query reads whole. */
const MAX_PENDING = 20_000;
const MAX_FRESH = 20_000;

interface Cell {
  time: number;
  key: Pick<Key, 'id' | 'dimensions'>;
  totals: Totals;
  costs: Histogram | undefined;
}

type FreshRow = Totals & { time: number; key: number; dimensions: string; costs: string };

/** Sums by time and key. */
class Cells {
  readonly #byTime = new Map<number, Map<number, Cell>>();
  size = 0;

  at(time: number, key: Cell['key']): Cell {
    let byKey = this.#byTime.get(time);
    if (!byKey) this.#byTime.set(time, (byKey = new Map()));
    let cell = byKey.get(key.id);
    if (!cell) {
      byKey.set(key.id, (cell = { time, key, totals: emptyTotals(), costs: undefined }));
      this.size++;
    }
    return cell;
  }

  add(time: number, key: Cell['key'], { totals, costs }: Pick<Cell, 'totals' | 'costs'>): void {
    const cell = this.at(time, key);
    addTotals(cell.totals, totals);
    if (costs) addHistogram((cell.costs ??= new Map()), costs);
  }

  *[Symbol.iterator](): Iterator<Cell> {
    for (const byKey of this.#byTime.values()) yield* byKey.values();
  }
}

/** Adds spend up in memory, writes it to the fresh layer, and about once a minute folds that into the others. */
export class SpendWriter {
  readonly #keys: Keys;
  readonly #upsert: Statement<unknown[]>;
  readonly #countFresh: Statement<[], number>;
  readonly #readFresh: Statement<[], FreshRow>;
  readonly #clearFresh: Statement;
  #pending = new Cells();
  #foldedAt = 0;

  constructor(database: Database, keys: Keys) {
    database.function('merge_costs', (a: string, b: string) => formatCosts(parseCosts(a + b)));
    this.#keys = keys;
    this.#upsert = database.prepare(`
      insert into view_spend values (?, ?, ?, ${TOTALS_FIELDS.map(() => '?').join(', ')}, ?)
      on conflict do update set ${TOTALS_FIELDS.map((field) => `${field} = ${field} + excluded.${field}`).join(', ')},
        costs = iif(layer = ${FRESH_LAYER} or costs = '' or excluded.costs = '',
          costs || excluded.costs, merge_costs(costs, excluded.costs))`);
    const fresh = `where layer = ${FRESH_LAYER}`;
    this.#countFresh = database.prepare<[], number>(`select count(*) from view_spend ${fresh}`).pluck();
    this.#readFresh = database.prepare(
      `select view_spend.*, dimensions from view_spend join view_keys on id = key ${fresh}`,
    );
    this.#clearFresh = database.prepare(`delete from view_spend ${fresh}`);
  }

  book({ minute, dimensions, totals }: LedgerEntry): void {
    addTotals(this.#cell(minute, this.#keys.of(dimensions, minute)).totals, totals);
  }

  /** Counts an ended task in the distribution of costs. A negative weight takes it out again. */
  countTask(end: number, key: Key, cost: Nanos, weight: number): void {
    addValue((this.#cell(floorTo(end, MINUTE), key).costs ??= new Map()), cost, weight);
  }

  flush(streamTime: number): void {
    const minute = floorTo(streamTime, MINUTE);
    const crowded = this.#pending.size > 0 && this.#pending.size + (this.#countFresh.get() ?? 0) > MAX_FRESH;
    if (minute > this.#foldedAt || crowded) this.#fold();
    else this.#write(FRESH_LAYER, this.#pending);
    this.#pending = new Cells();
    this.#foldedAt = Math.max(minute, this.#foldedAt);
  }

  #cell(minute: number, key: Key): Cell {
    if (this.#pending.size > MAX_PENDING) this.flush(0);
    return this.#pending.at(minute, key);
  }

  #fold(): void {
    for (const row of this.#readFresh.iterate()) {
      const key = { id: row.key, dimensions: JSON.parse(row.dimensions) as Dimensions };
      this.#pending.add(row.time, key, { totals: row, costs: row.costs ? parseCosts(row.costs) : undefined });
    }
    this.#clearFresh.run();
    for (const cube of CUBES) {
      let finer = this.#pending;
      for (const grain of cube.grains.toReversed()) {
        const projects = cube.dimensions !== undefined && finer === this.#pending;
        const cells = new Cells();
        for (const cell of finer) {
          const key = projects ? this.#keys.of(cell.key.dimensions, cell.time, cube) : cell.key;
          cells.add(floorTo(cell.time, grain), key, cell);
        }
        this.#write(layerOf(cube, grain), (finer = cells));
      }
    }
  }

  #write(layer: number, cells: Cells): void {
    for (const { time, key, totals, costs } of cells) {
      const figures = TOTALS_FIELDS.map((field) => totals[field]);
      this.#upsert.run(layer, time, key.id, ...figures, formatCosts(costs));
    }
  }
}

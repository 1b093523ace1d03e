// Adds spend to the layers of `view_spend`.
import type { Database, Statement } from 'better-sqlite3';
import { DAY, floorTo, HOUR, MINUTE } from '../../../core/records/time.ts';
import { TOTALS_FIELDS } from '../../../core/records/totals.ts';
import { formatCosts, parseCosts } from '../layout/costs.ts';
import { type Cube, CUBES, EVERYTHING, layerOf, QUARTER } from '../layout/layers.ts';
import { type Cell, CellSums } from '../packs/spend.ts';

/** Histograms are only joined. Their equal buckets are merged each time that the text has grown by this much. */
const MAX_UNMERGED = 64;

const ADD = `
  on conflict do update set ${TOTALS_FIELDS.map((field) => `${field} = ${field} + excluded.${field}`).join()},
    costs = iif(costs = '' or length(costs) % ${MAX_UNMERGED} + length(excluded.costs) < ${MAX_UNMERGED},
      costs || excluded.costs, merge_costs(costs, excluded.costs))`;

/** The cells of each time, by their key in one cube. */
export type CellsByTime = ReadonlyMap<number, ReadonlyMap<number, Cell>>;

/**
 * The cube with every dimension can have a row for nearly every call. So the present quarter hour goes only to its
 * minutes, and is rolled up into the coarser grains once, when it is over.
 */
export class LayerWriter {
  readonly #database: Database;
  readonly #add: Statement<unknown[]>;
  readonly #sumQuarters: Statement<[number, number]>;
  readonly #addQuarters: Statement<[{ layer: number; grain: number; from: number; to: number }]>;
  #rolledUpUntil: number;

  /** It rolls up all that is stored. The caller owns the transaction. */
  constructor(database: Database) {
    database.function('merge_costs', (a: string, b: string) => formatCosts(parseCosts(a + b)));
    const [minutes, quarters] = [MINUTE, QUARTER].map((grain) => layerOf(EVERYTHING, grain));
    this.#database = database;
    this.#add = database.prepare(
      `insert into view_spend values (?, ?, ?, ${TOTALS_FIELDS.map(() => '?').join()}, ?) ${ADD}`,
    );
    this.#sumQuarters = database.prepare(`
      insert into view_spend
      select ${quarters}, time - time % ${QUARTER}, key, ${TOTALS_FIELDS.map((field) => `total(${field})`).join()},
        iif(max(costs) = '', '', merge_costs(group_concat(costs, ''), ''))
      from view_spend where layer = ${minutes} and time >= ? and time < ? group by 2, 3`);
    this.#addQuarters = database.prepare(`
      insert into view_spend select @layer, time - time % @grain, key, ${TOTALS_FIELDS.join()}, costs
      from view_spend where layer = ${quarters} and time >= @from and time < @to ${ADD}`);
    const first = (sql: string): number | undefined =>
      database.prepare<[], number | null>(sql).pluck().get() ?? undefined;
    const endOf = (layer?: number): number =>
      QUARTER + (first(`select max(time) from view_spend where layer = ${layer}`) ?? -QUARTER);
    // Format 1 wrote all grains at once.
    this.#rolledUpUntil = first('select until from view_rolled_up') ?? endOf(quarters);
    this.#setRolledUp();
    this.rollUp(endOf(minutes));
  }

  /** It changes the cells. */
  add(minutes: CellsByTime): void {
    CUBES.forEach((cube, place) => {
      let finer = minutes;
      for (const grain of cube.grains.toReversed()) {
        const isEverything = cube === EVERYTHING;
        if (!isEverything || grain !== MINUTE) {
          const sums = new CellSums(place);
          // Cells that have been written are of no more use. The cube with every dimension is the last.
          const mayChange = isEverything || finer !== minutes;
          for (const [time, cells] of finer)
            if (!isEverything || time < this.#rolledUpUntil)
              sums.add(floorTo(time, grain), cells.values(), mayChange);
          finer = sums.byTime;
        }
        this.#write(cube, grain, finer);
      }
    });
  }

  /** Rolls up the quarter hours that are over at `time`. */
  rollUp(time: number): void {
    const [from, to] = [this.#rolledUpUntil, floorTo(time, QUARTER)];
    if (to <= from) return;
    if (this.#sumQuarters.run(from, to).changes > 0)
      for (const grain of [HOUR, DAY])
        this.#addQuarters.run({ layer: layerOf(EVERYTHING, grain), grain, from, to });
    this.#rolledUpUntil = to;
    this.#setRolledUp();
  }

  #setRolledUp(): void {
    this.#database
      .prepare('replace into view_rolled_up (rowid, until) values (1, ?)')
      .run(this.#rolledUpUntil);
  }

  #write(cube: Cube, grain: number, byTime: CellsByTime): void {
    const layer = layerOf(cube, grain);
    for (const [time, cells] of byTime) {
      // In the table's own order, each row lies beside the last.
      for (const key of Float64Array.from(cells.keys()).sort()) {
        const [, sums, costs] = cells.get(key) as Cell;
        this.#add.run(layer, time, key, sums, formatCosts(costs));
      }
    }
  }
}

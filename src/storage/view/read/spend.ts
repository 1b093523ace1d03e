// Finds the rows of spend that answer a question: the coarsest that fit its range, periods and dimensions.
import type { Database } from 'better-sqlite3';
import { DAY, floorTo, formatTime, HOUR, MINUTE } from '../../../core/records/time.ts';
import { AGENTS, CUBES, EVERYTHING, GRAINS, layerOf, QUARTER, smallestCube, WEEK } from '../layout/layers.ts';
import { type Cell, CellSums, readFresh } from '../packs/spend.ts';
import type { Calendar } from './periods.ts';
import { Conditions, type Filter, type Range } from './query.ts';

/** With more keys than both this number and this share of all, reading a slot whole is quicker than a seek for each. */
const MAX_SEEKS = 1000;
const MAX_SHARE_SOUGHT = 0.03;

export const KEY_COLUMNS: readonly string[] = ['agent', 'customer'];

const GRAIN_NAMES: Record<number, string> = {
  [DAY]: 'UTC day',
  [HOUR]: 'UTC hour',
  [QUARTER]: 'quarter hour',
};

/** One stored minute, quarter, hour or day, and the start of the period in which it counts. */
interface Slot {
  grain: number;
  time: number;
  period: number;
  /** The start of a day's week, if all of that week counts in the same period. */
  week: number | undefined;
}

interface Plan {
  slots: Slot[];
  /** The minutes that the cube with every dimension has in no coarser grain yet. */
  unrolled: number[];
  /** The minutes that are not yet in the layers. */
  fresh: { period: number; cells: Cell[] }[];
  notes: string[];
}

/** Walks down from days, into only those that hold spend and that the range or a period cuts through. */
export function planSlots(database: Database, { from, to }: Required<Range>, calendar?: Calendar): Plan {
  const horizons = new Map(database.prepare<[], [number, number]>('select * from view_horizons').raw().all());
  const first = database
    .prepare<[number, number], number | null>(
      'select min(time) from view_spend where layer = ? and time >= ?',
    )
    .pluck();
  const slots: Slot[] = [];
  const notes = new Set<string>();

  function* timesIn(layer: number, start: number, end: number): Generator<number> {
    for (
      let time = first.get(layer, start);
      typeof time === 'number' && time < end;
      time = first.get(layer, time + 1)
    ) {
      yield time;
    }
  }

  function walk(level: number, start: number, end: number): void {
    const [grain = MINUTE, finer] = GRAINS.slice(level);
    for (const time of timesIn(
      layerOf(AGENTS, grain),
      Math.max(start, from - grain + 1),
      Math.min(end, to),
    )) {
      const period = calendar?.around(Math.max(time, from));
      const isCut = time < from || time + grain > Math.min(to, period?.end ?? to);
      const horizon = finer === undefined ? Infinity : (horizons.get(finer) ?? 0);
      if (isCut && time >= horizon) {
        walk(level + 1, time, time + grain);
        continue;
      }
      if (isCut && finer !== undefined) {
        notes.add(
          `Spend before ${formatTime(horizon)} is kept by the ${GRAIN_NAMES[grain]}, and each counts where it begins.`,
        );
      }
      const week = floorTo(time, WEEK);
      const isWholeWeek =
        grain === DAY &&
        week >= Math.max(from, period?.start ?? 0, horizons.get(DAY) ?? 0) &&
        week + WEEK <= Math.min(to, period?.end ?? to);
      if (time >= from)
        slots.push({ grain, time, period: period?.start ?? 0, week: isWholeWeek ? week : undefined });
    }
  }

  walk(0, 0, to);
  const fresh = [...readFresh(database, from, to)].map(([time, cells]) => ({
    period: calendar?.around(time).start ?? 0,
    cells,
  }));
  const rolledUpUntil = database.prepare<[], number>('select until from view_rolled_up').pluck().get();
  const unrolled = [...timesIn(layerOf(EVERYTHING, MINUTE), rolledUpUntil ?? Infinity, Infinity)];
  return { slots, unrolled, fresh, notes: [...notes] };
}

/** The rows of spend that a question is about. */
export interface Rows extends Omit<Plan, 'notes'> {
  database: Database;
  filter: Filter;
}

/** The keys with every dimension that meet the conditions. Stored tasks name theirs. */
export function keysWhere(database: Database, conditions: Conditions): number[] {
  return database
    .prepare<unknown[], number>(
      `select id from view_keys where cube = ${EVERYTHING.id} and ${conditions.toString()}`,
    )
    .pluck()
    .all(...conditions.values);
}

export type KeyCondition = [sql: string, value: unknown];

interface Source {
  /** A `with` clause. */
  head: string;
  /** A `from` and a `where` clause, which give the columns of `view_spend` and `period`. */
  body: string;
  values: unknown[];
  /** The rest, which is in no table. */
  fresh: [key: number, period: number, cell: Cell][];
}

/** Reads from the smallest cubes that know `dimensions`. `narrow` adds conditions on keys. */
export function sourceOf(
  { database, slots, unrolled, fresh, filter }: Rows,
  dimensions: readonly string[],
  narrow: readonly KeyCondition[] = [],
): Source {
  const needed = [...dimensions, ...Object.keys(filter)];
  const freshCube = smallestCube(needed, DAY);
  const cubes = new Set([freshCube.id]);
  const places = slots.flatMap(({ grain, time, period, week }, index) => {
    const cube = smallestCube(needed, grain);
    cubes.add(cube.id);
    if (cube === EVERYTHING && grain > MINUTE) {
      const minutes = unrolled.filter((minute) => floorTo(minute, grain) === time);
      return [
        [layerOf(cube, grain), time, period, cube.id],
        ...minutes.map((minute) => [layerOf(cube, MINUTE), minute, period, cube.id]),
      ];
    }
    if (week === undefined || !cube.grains.includes(WEEK))
      return [[layerOf(cube, grain), time, period, cube.id]];
    return slots[index - 1]?.week === week ? [] : [[layerOf(cube, WEEK), week, period, cube.id]];
  });
  const sums = new CellSums(CUBES.indexOf(freshCube));
  for (const { period, cells } of fresh) sums.add(period, cells);
  const source: Source = {
    head: `with slots (layer, time, period, cube) as materialized (
      select value ->> 0, value ->> 1, value ->> 2, value ->> 3 from json_each(?))`,
    body: 'from slots cross join view_spend using (layer, time)',
    values: [JSON.stringify(places)],
    fresh: [...sums.byTime].flatMap(([period, cells]) =>
      [...cells].map(([key, cell]): Source['fresh'][number] => [key, period, cell]),
    ),
  };
  const conditions = new Conditions().matching(filter, 'dimensions', KEY_COLUMNS);
  for (const condition of narrow) conditions.and(...condition);
  if (conditions.values.length === 0) return source;

  const keys = database
    .prepare<unknown[], [key: number, cube: number]>(
      `select id, cube from view_keys where cube in (${[...cubes].join()}) and ${conditions.toString()}`,
    )
    .raw()
    .all(...conditions.values);
  const wanted = new Set(keys.map(([key]) => key));
  const known = database.prepare<[], number>('select max(id) from view_keys').pluck().get() ?? 0;
  const scans = keys.length > Math.max(MAX_SEEKS, MAX_SHARE_SOUGHT * known);
  return {
    head: `${source.head}, wanted (key, cube) as materialized (select value ->> 0, value ->> 1 from json_each(?))`,
    body: scans
      ? `${source.body} where +key in (select key from wanted)`
      : 'from slots cross join wanted using (cube) cross join view_spend using (layer, time, key)',
    values: [...source.values, JSON.stringify(keys)],
    fresh: source.fresh.filter(([key]) => wanted.has(key)),
  };
}

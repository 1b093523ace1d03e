import type { Database, Statement } from 'better-sqlite3';
import { LRUCache } from 'lru-cache';
import {
  CALL_DIMENSIONS,
  type Dimensions,
  pick,
  scopeKey,
  UNBOUNDED_DIMENSIONS,
} from '../../../core/records/dimensions.ts';
import { cachedByDimensions } from '../../../core/records/shared-dimensions.ts';
import { DAY, floorTo } from '../../../core/records/time.ts';
import { type Cube, CUBES, EVERYTHING } from '../layout/layers.ts';
import { hashOf } from '../layout/tables.ts';

/**
 * The cache grows by a step each time that a call's key has to be read from the table. So many customers get room, and
 * a flood of values that never repeat does not.
 */
const CACHED = { least: 30_000, step: 64, most: 130_000 };
/** V8 stores an integer of 30 bits with no heap allocation. */
const SMALL_INTEGER = 2 ** 30 - 1;

const NO_IDS: readonly number[] = [];

/** One set of dimension values in one cube. */
export interface Key {
  readonly cube: Cube;
  readonly dimensions: Dimensions;
  readonly size: number;
  /** It is 0 until the key's first day. */
  id: number;
  lastDay: number;
  /** For a key with every dimension: its id in each cube, in the order of `CUBES`. */
  ids: readonly number[];
}

/** Numbers each set of dimension values. The numbers live on disk, and the recent ones in memory as well. */
export class Keys {
  /** How many keys it holds at most. */
  capacity = CACHED.least;
  /** By a hash, since making a string of the values would cost more than all else that a ledger entry does. */
  readonly #keys = new LRUCache<number, Key>({ maxSize: Number.MAX_SAFE_INTEGER, sizeCalculation: () => 1 });
  #keyOf = this.#newCache();
  readonly #select: Statement<[number, number, string], [id: number, lastDay: number]>;
  readonly #insert: Statement<[number, number, string, string | null, string | null, number]>;
  readonly #touch: Statement<[number, number]>;

  constructor(database: Database) {
    this.#select = database
      .prepare<[number, number, string], [number, number]>(
        'select id, last_day from view_keys indexed by view_keys_by_hash where hash = ? and cube = ? and dimensions = ?',
      )
      .raw();
    this.#insert = database.prepare('insert into view_keys values (null, ?, ?, ?, ?, ?, ?)');
    this.#touch = database.prepare('update view_keys set last_day = ? where id = ?');
  }

  /** The key is kept for as long as the day of `time` is. */
  of(dimensions: Dimensions, time: number): Key {
    const key = this.#keyOf(dimensions);
    if (time < key.lastDay + DAY && key.ids !== NO_IDS) return key;
    const day = floorTo(time, DAY);
    key.ids = CUBES.map((cube) => this.#keep(cube === EVERYTHING ? key : this.#find(cube, dimensions), day));
    return key;
  }

  /** The id of the key that `all` is summed under in a cube. */
  idIn(cube: Cube, all: Dimensions, day: number): number {
    return this.#keep(this.#find(cube, all), day);
  }

  /** Call it after keys were deleted from the table. */
  forget(): void {
    this.#keys.clear();
    this.#keyOf = this.#newCache();
  }

  #newCache(): (dimensions: Dimensions) => Key {
    return cachedByDimensions('viewKey', (dimensions) => this.#find(EVERYTHING, dimensions));
  }

  #find(cube: Cube, all: Dimensions): Key {
    let [hash, size] = [cube.id, 0];
    for (const name in all) {
      const value = all[name];
      if (value === undefined || !isIn(cube, name)) continue;
      // A sum ignores the order of the names. Unmixed, it would be the same for a-1, b-2 and for a-2, b-1.
      const part = hashOf(value, name.length + 256 * name.charCodeAt(0));
      hash = (hash + Math.imul(part ^ (part >>> 15), 0x85_eb_ca_6b)) & SMALL_INTEGER;
      size++;
    }
    const known = this.#keys.get(hash);
    if (known?.cube === cube && known.size === size && isPartOf(known.dimensions, all)) return known;
    const dimensions = pick(
      all,
      Object.keys(all).filter((name) => isIn(cube, name)),
    );
    const key = { cube, dimensions, size, id: 0, lastDay: 0, ids: NO_IDS };
    if (this.#keys.set(hash, key).size > this.capacity) this.#keys.pop();
    return key;
  }

  /** Makes sure that the table has the key until `day`, and gives its id. */
  #keep(key: Key, day: number): number {
    if (key.id === 0) {
      const text = scopeKey(key.dimensions);
      const hash = hashOf(text);
      const { agent = null, customer = null } = key.dimensions;
      const stored = this.#select.get(hash, key.cube.id, text);
      if (stored && CALL_DIMENSIONS.some((name) => key.dimensions[name] !== undefined))
        this.capacity = Math.min(CACHED.most, this.capacity + CACHED.step);
      [key.id, key.lastDay] = stored ?? [
        Number(this.#insert.run(key.cube.id, hash, text, agent, customer, day).lastInsertRowid),
        day,
      ];
    }
    if (day > key.lastDay) this.#touch.run((key.lastDay = day), key.id);
    return key.id;
  }
}

function isIn({ dimensions }: Cube, name: string): boolean {
  return dimensions ? dimensions.includes(name) : !UNBOUNDED_DIMENSIONS.includes(name);
}

function isPartOf(part: Dimensions, whole: Dimensions): boolean {
  for (const name in part) if (part[name] !== whole[name]) return false;
  return true;
}

import type { Database, Statement } from 'better-sqlite3';
import { LRUCache } from 'lru-cache';
import { type Dimensions, pick, scopeKey, UNBOUNDED_DIMENSIONS } from '../../core/records/dimensions.ts';
import { DAY, floorTo } from '../../core/records/time.ts';
import { type Cube, EVERYTHING } from '../layers.ts';
import { hashOf } from '../tables.ts';

const MAX_CACHED = 40_000;

export interface Key {
  id: number;
  dimensions: Dimensions;
  lastDay: number;
}

/** Numbers each set of dimension values. The numbers live on disk, and the recent ones in memory as well. */
export class Keys {
  readonly #cache = new LRUCache<string, Key>({ max: MAX_CACHED });
  readonly #select: Statement<[number, number, string], { id: number; lastDay: number }>;
  readonly #insert: Statement<[number, number, string, string | null, string | null, number]>;
  readonly #touch: Statement<[number, number]>;

  constructor(database: Database) {
    this.#select = database.prepare(`
      select id, last_day as lastDay from view_keys indexed by view_keys_by_hash
      where hash = ? and cube = ? and dimensions = ?`);
    this.#insert = database.prepare('insert into view_keys values (null, ?, ?, ?, ?, ?, ?)');
    this.#touch = database.prepare('update view_keys set last_day = ? where id = ?');
  }

  /** The key of `dimensions` in a cube. It is kept for as long as the day of `time` is. */
  of(dimensions: Dimensions, time: number, cube: Cube = EVERYTHING): Key {
    const names = cube.dimensions ?? Object.keys(dimensions).filter(isBounded);
    let signature = String(cube.id);
    for (const name of names) {
      const value = dimensions[name];
      if (value !== undefined) signature += ` ${name} ${value.length} ${value}`;
    }
    const day = floorTo(time, DAY);
    let key = this.#cache.get(signature);
    if (!key) this.#cache.set(signature, (key = this.#load(pick(dimensions, names), cube, day)));
    if (day > key.lastDay) this.#touch.run((key.lastDay = day), key.id);
    return key;
  }

  /** Call it after keys were deleted from the table. */
  forget(): void {
    this.#cache.clear();
  }

  #load(dimensions: Dimensions, cube: Cube, day: number): Key {
    const text = scopeKey(dimensions);
    const hash = hashOf(text);
    const stored = this.#select.get(hash, cube.id, text);
    if (stored) return { id: stored.id, dimensions, lastDay: stored.lastDay };
    const { agent = null, customer = null } = dimensions;
    const { lastInsertRowid } = this.#insert.run(cube.id, hash, text, agent, customer, day);
    return { id: Number(lastInsertRowid), dimensions, lastDay: day };
  }
}

function isBounded(name: string): boolean {
  return !UNBOUNDED_DIMENSIONS.includes(name);
}

import type { Database, Statement } from 'better-sqlite3';
import type { SettledTask } from '../../core/records/facts.ts';
import { floorTo, HOUR } from '../../core/records/time.ts';
import { columnsOf, COST, decodeTasks, DIMENSIONS, END, KEY, NAMES_WIDTH } from '../packs/tasks.ts';
import { type PackedTask, packTask, WEIGHT } from '../packs/tasks.ts';
import { FULL_PACK, hashOf, SMALL_PACK } from '../tables.ts';
import type { Keys } from './keys.ts';
import type { SpendWriter } from './spend.ts';

/** Few, so that they are written before the garbage collector has moved them. */
const MAX_PENDING = 4 * FULL_PACK;
const MAX_REVISED = 20_000;
/** A quiet service writes a small pack with each commit. So many of one hour are joined. */
const MAX_SMALL_PACKS = 16;

interface Place {
  last: number;
  id: number;
}

/** Keeps ended tasks in packs, each of one hour. */
export class TaskWriter {
  readonly #keys: Keys;
  readonly #spend: SpendWriter;
  readonly #pending = new Map<string, PackedTask>();
  /** The start of each task whose earlier revision is still in a pack. */
  readonly #revised = new Map<string, number>();
  readonly #insert: Statement<unknown[]>;
  readonly #update: Statement<unknown[]>;
  readonly #delete: Statement<[number]>;
  readonly #body: Statement<[number], Buffer>;
  readonly #next: Statement<[Place], Place & { names: Buffer }>;
  readonly #small: Statement<[number, number], number>;

  constructor(database: Database, keys: Keys, spend: SpendWriter) {
    this.#keys = keys;
    this.#spend = spend;
    this.#insert = database.prepare('insert into view_tasks values (null, ?, ?, ?, ?, ?, ?, ?)');
    this.#update = database.prepare(
      'update view_tasks set size = ?, figures = ?, names = ?, body = ? where id = ?',
    );
    this.#delete = database.prepare('delete from view_tasks where id = ?');
    this.#body = database.prepare<[number], Buffer>('select body from view_tasks where id = ?').pluck();
    this.#next = database.prepare(
      'select last, id, names from view_tasks where (last, id) > (@last, @id) order by last, id limit 1',
    );
    this.#small = database
      .prepare<[number, number], number>(
        `select id from view_tasks indexed by view_tasks_small where size < ${SMALL_PACK} and last >= ? and last < ?`,
      )
      .pluck();
  }

  settle(task: SettledTask): void {
    if (task.revision > 1) {
      const earlier = this.#pending.get(task.key);
      if (earlier) this.#uncount(earlier);
      else this.#revised.set(task.key, task.start);
      this.#pending.delete(task.key);
    }
    if (!task.retracted) {
      const key = this.#keys.of(task.dimensions, task.end);
      const packed = packTask(task, key.id);
      this.#spend.countTask(task.end, key, packed[COST], task.weight);
      this.#pending.set(task.key, packed);
    }
    // Revisions wait for each other, since one search finds many.
    if (this.#pending.size + this.#revised.size >= (this.#revised.size > 0 ? MAX_REVISED : MAX_PENDING))
      this.flush();
  }

  flush(): void {
    this.#takeBackRevised();
    const hours = new Map<number, PackedTask[]>();
    for (const task of this.#pending.values()) {
      const hour = floorTo(task[END], HOUR);
      if (!hours.get(hour)?.push(task)) hours.set(hour, [task]);
    }
    this.#pending.clear();
    for (const [hour, tasks] of hours) {
      const small = tasks.length < SMALL_PACK ? this.#small.all(hour, hour + HOUR) : [];
      for (const id of small.length >= MAX_SMALL_PACKS ? small : []) {
        tasks.push(...this.#read(id));
        this.#delete.run(id);
      }
      const size = Math.ceil(tasks.length / Math.ceil(tasks.length / FULL_PACK));
      for (let at = 0; at < tasks.length; at += size) this.#write(tasks.slice(at, at + size));
    }
  }

  #write(tasks: readonly PackedTask[]): void {
    const ends = tasks.map((task) => task[END]);
    const dearest = Math.max(...tasks.map((task) => task[COST]));
    this.#insert.run(Math.min(...ends), Math.max(...ends), dearest, tasks.length, ...columnsOf(tasks));
  }

  #read(id: number): PackedTask[] {
    return decodeTasks(this.#body.get(id) as Buffer);
  }

  #uncount(task: PackedTask): void {
    this.#spend.countTask(task[END], this.#keys.of(task[DIMENSIONS], task[END]), task[COST], -task[WEIGHT]);
  }

  /** An earlier revision nearly always ended soon after the task's start, so the search begins there. */
  #takeBackRevised(): void {
    const hashes = new Set([...this.#revised.keys()].map((key) => hashOf(key)));
    const starts = [...this.#revised].sort(([, a], [, b]) => a - b);
    for (const isFirstTry of [true, false]) {
      let place: Place = { last: -Infinity, id: 0 };
      for (const [key, start] of starts) {
        if (isFirstTry && start > place.last) place = { last: start, id: 0 };
        while (this.#revised.has(key)) {
          const pack = this.#next.get(place);
          if (!pack) break;
          place = { last: pack.last, id: pack.id };
          const names = new Int32Array(new Uint8Array(pack.names).buffer);
          if (names.some((hash, at) => at % NAMES_WIDTH === 0 && hashes.has(hash)))
            this.#takeBackFrom(pack.id);
        }
      }
    }
    this.#revised.clear();
  }

  #takeBackFrom(id: number): void {
    const kept: PackedTask[] = [];
    for (const task of this.#read(id)) {
      if (this.#revised.delete(task[KEY])) this.#uncount(task);
      else kept.push(task);
    }
    if (kept.length === 0) this.#delete.run(id);
    else this.#update.run(kept.length, ...columnsOf(kept), id);
  }
}

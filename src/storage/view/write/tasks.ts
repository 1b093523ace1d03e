import type { Database, Statement } from 'better-sqlite3';
import type { SettledTask } from '../../../core/records/facts.ts';
import type { TaskQuantities } from '../../../core/records/quantities.ts';
import type { TaskChange } from '../../../core/records/repricing.ts';
import { floorTo, HOUR } from '../../../core/records/time.ts';
import { FULL_PACK, hashOf, SMALL_PACK } from '../layout/tables.ts';
import {
  applyPrices,
  columnsOf,
  COST,
  decodeTasks,
  DIMENSIONS,
  END,
  KEY,
  NAMES_WIDTH,
} from '../packs/tasks.ts';
import { isIncomplete, type PackedTask, packTask, WEIGHT } from '../packs/tasks.ts';
import type { Keys } from './keys.ts';
import { QuantityWriter } from './quantities.ts';
import type { SpendWriter } from './spend.ts';

/** Few, so that they are written before the garbage collector has moved them. */
const MAX_PENDING = FULL_PACK;
const MAX_REVISED = 20_000;
/** A quiet service writes a small pack with each commit. Once an hour has this many, they are joined. */
const MAX_SMALL_PACKS = 16;

interface Place {
  last: number;
  id: number;
}

/** Keeps ended tasks in packs, each of one hour, and their quantities for longer. */
export class TaskWriter {
  readonly quantities: QuantityWriter;
  readonly #keys: Keys;
  readonly #spend: SpendWriter;
  #pending = new Map<string, PackedTask>();
  /** The start of each task whose earlier revision is still in a pack. */
  readonly #revised = new Map<string, number>();
  /** New prices for tasks that are still in a pack. */
  readonly #repriced = new Map<string, TaskChange[]>();
  /** The earlier revisions as their quantities have them, for those whose pack has expired. */
  readonly #replaced = new Map<string, TaskQuantities>();
  readonly #oldest: Statement<[], number | null>;
  readonly #insert: Statement<unknown[]>;
  readonly #update: Statement<unknown[]>;
  readonly #delete: Statement<[number]>;
  readonly #body: Statement<[number], Buffer>;
  readonly #next: Statement<[Place], Place & { names: Buffer }>;
  readonly #small: Statement<[number, number], number>;

  constructor(database: Database, keys: Keys, spend: SpendWriter) {
    this.#keys = keys;
    this.#spend = spend;
    this.quantities = new QuantityWriter(database, keys, {
      reprice: (change) => this.#applyReprice(change),
      replace: (task) => this.#replaced.set(task.key, task),
    });
    this.#insert = database.prepare('insert into view_tasks values (null, ?, ?, ?, ?, ?, ?, ?)');
    this.#update = database.prepare(
      'update view_tasks set size = ?, figures = ?, names = ?, body = ? where id = ?',
    );
    this.#oldest = database.prepare<[], number | null>('select min(last) from view_tasks').pluck();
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
      if (earlier) this.#count(earlier, -1);
      else this.#revised.set(task.key, task.start);
      this.#pending.delete(task.key);
      this.#repriced.delete(task.key);
      this.quantities.takeBack(task);
    }
    if (!task.retracted) {
      const key = this.#keys.of(task.dimensions, task.end);
      const packed = packTask(task, key.id);
      this.#spend.countTask(task.end, key, packed[COST], isIncomplete(packed), task.weight);
      this.#pending.set(task.key, packed);
    }
    this.#flushIfFull();
  }

  /** The ledger has this change. If the quantities take it, the task and the distribution of costs follow. */
  reprice(change: TaskChange): void {
    this.quantities.reprice(change);
    this.#flushIfFull();
  }

  #applyReprice(change: TaskChange): void {
    const { key, end } = change;
    const pending = this.#pending.get(key);
    if (pending) {
      this.#count(pending, -1);
      return this.#putRepriced(pending, [change]);
    }
    if (end < floorTo(this.#oldest.get() ?? Infinity, HOUR)) return this.#recount(change);
    if (!this.#repriced.get(key)?.push(change)) this.#repriced.set(key, [change]);
    this.#revised.set(key, end);
  }

  flush(): void {
    this.quantities.flush();
    this.#takeBackRevised();
    this.#writePending();
  }

  #writePending(): void {
    const hours = new Map<number, PackedTask[]>();
    for (const task of this.#pending.values()) {
      const hour = floorTo(task[END], HOUR);
      if (!hours.get(hour)?.push(task)) hours.set(hour, [task]);
    }
    // A cleared map keeps its entries alive until a full garbage collection.
    this.#pending = new Map();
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

  /** Revisions are batched, since one search of the packs finds many. */
  #flushIfFull(): void {
    if (this.#revised.size === 0) {
      if (this.#pending.size >= MAX_PENDING) this.#writePending();
    } else if (this.#pending.size + this.#revised.size >= MAX_REVISED) this.flush();
  }

  /** For a task whose pack has expired. */
  #recount(change: TaskChange): void {
    this.#countExpired(change, -1);
    this.#countExpired({ ...change, cost: change.newCost, uncosted: change.newUncosted }, 1);
  }

  #countExpired(
    { dimensions, end, cost, uncosted, weight, isPartial }: TaskChange | TaskQuantities,
    times: 1 | -1,
  ): void {
    if (!isPartial)
      this.#spend.countTask(end, this.#keys.of(dimensions, end), cost, uncosted > 0, times * weight);
  }

  #putRepriced(task: PackedTask, changes: readonly TaskChange[]): void {
    for (const change of changes) applyPrices(task, change);
    this.#count(task, 1);
    this.#pending.set(task[KEY], task);
  }

  #write(tasks: readonly PackedTask[]): void {
    const ends = tasks.map((task) => task[END]);
    const maxCost = Math.max(...tasks.map((task) => task[COST]));
    this.#insert.run(Math.min(...ends), Math.max(...ends), maxCost, tasks.length, ...columnsOf(tasks));
  }

  #read(id: number): PackedTask[] {
    return decodeTasks(this.#body.get(id) as Buffer);
  }

  #count(task: PackedTask, times: 1 | -1): void {
    const key = this.#keys.of(task[DIMENSIONS], task[END]);
    this.#spend.countTask(task[END], key, task[COST], isIncomplete(task), times * task[WEIGHT]);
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
    for (const key of this.#revised.keys()) {
      for (const change of this.#repriced.get(key) ?? []) this.#recount(change);
      const old = this.#replaced.get(key);
      if (old) this.#countExpired(old, -1);
    }
    for (const map of [this.#revised, this.#repriced, this.#replaced]) map.clear();
  }

  #takeBackFrom(id: number): void {
    const kept: PackedTask[] = [];
    for (const task of this.#read(id)) {
      if (!this.#revised.delete(task[KEY])) {
        kept.push(task);
        continue;
      }
      this.#count(task, -1);
      const changes = this.#repriced.get(task[KEY]);
      if (changes) this.#putRepriced(task, changes);
    }
    if (kept.length === 0) this.#delete.run(id);
    else this.#update.run(kept.length, ...columnsOf(kept), id);
  }
}

import type { Database, Statement } from 'better-sqlite3';
import type { SettledTask, TaskProgress } from '../../core/records/facts.ts';
import type { UnpricedCall } from '../../core/records/step.ts';
import { floorTo, HOUR } from '../../core/records/time.ts';
import { costOf } from '../../core/records/totals.ts';
import { decode, encode } from '../../store/codec.ts';
import { hashOf, TASK_HOURS } from '../tables.ts';
import type { Keys } from './keys.ts';
import type { SpendWriter } from './spend.ts';

const MAX_PENDING = 20_000;

/** Keeps ended tasks, running ones, and the calls that wait for a price. */
export class TaskWriter {
  readonly #keys: Keys;
  readonly #spend: SpendWriter;
  /** The latest progress of each task since the last flush; undefined for one that is over. */
  readonly #running = new Map<string, TaskProgress | undefined>();
  readonly #insert: Statement<unknown[]>;
  readonly #find: Statement<[number], { id: number; body: Buffer }>;
  readonly #delete: Statement<[number]>;
  readonly #putRunning: Statement<unknown[]>;
  readonly #deleteRunning: Statement<[string]>;
  readonly #putUnpriced: Statement<[string, number, Buffer]>;
  readonly #deleteUnpriced: Statement<[string]>;

  constructor(database: Database, keys: Keys, spend: SpendWriter) {
    this.#keys = keys;
    this.#spend = spend;
    this.#insert = database.prepare('insert into view_tasks values (null, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)');
    this.#find = database.prepare(`
      with recursive ${TASK_HOURS}
      select id, body from task_hours cross join view_tasks using (hour) where key_hash = ?`);
    this.#delete = database.prepare('delete from view_tasks where id = ?');
    this.#putRunning = database.prepare('replace into view_running values (?, ?, ?, ?, ?, ?, ?)');
    this.#deleteRunning = database.prepare('delete from view_running where task = ?');
    this.#putUnpriced = database.prepare('replace into view_unpriced values (?, ?, ?)');
    this.#deleteUnpriced = database.prepare('delete from view_unpriced where call = ?');
  }

  settle(task: SettledTask): void {
    if (task.progressKey !== undefined) this.#setRunning(task.progressKey, undefined);
    if (task.revision > 1) this.#takeBack(task.key);
    if (task.retracted) return;
    const key = this.#keys.of(task.dimensions, task.end);
    const cost = costOf(task.totals);
    this.#spend.countTask(task.end, key, cost, task.weight);
    this.#insert.run(
      floorTo(task.end, HOUR),
      task.end,
      cost,
      key.id,
      task.outcome,
      task.dimensions.session,
      task.dimensions.run,
      hashOf(task.key),
      task.taskId === undefined ? null : hashOf(task.taskId),
      task.traceId === undefined ? null : hashOf(task.traceId),
      encode(task),
    );
  }

  progress(task: TaskProgress): void {
    this.#setRunning(task.key, task.over ? undefined : task);
  }

  unpriced(call: UnpricedCall): void {
    if (call.gone) this.#deleteUnpriced.run(call.key);
    else this.#putUnpriced.run(call.key, call.end, encode(call));
  }

  flush(): void {
    for (const [key, task] of this.#running) {
      if (task) {
        const { taskId, traceId, end, totals, dimensions } = task;
        this.#putRunning.run(
          key,
          taskId,
          traceId,
          end,
          costOf(totals),
          JSON.stringify(dimensions),
          encode(task),
        );
      } else this.#deleteRunning.run(key);
    }
    this.#running.clear();
  }

  #setRunning(key: string, task: TaskProgress | undefined): void {
    if (this.#running.set(key, task).size > MAX_PENDING) this.flush();
  }

  #takeBack(key: string): void {
    const earlier = this.#stored(key);
    if (!earlier) return;
    const { end, dimensions, totals, weight } = earlier.task;
    this.#delete.run(earlier.id);
    this.#spend.countTask(end, this.#keys.of(dimensions, end), costOf(totals), -weight);
  }

  #stored(key: string): { id: number; task: SettledTask } | undefined {
    for (const { id, body } of this.#find.iterate(hashOf(key))) {
      const task = decode<SettledTask>(body);
      if (task.key === key) return { id, task };
    }
    return undefined;
  }
}

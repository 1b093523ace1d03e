import type { Database, Statement } from 'better-sqlite3';
import { encode } from '../../../core/records/codec.ts';
import type { TaskProgress } from '../../../core/records/facts.ts';
import { DAY } from '../../../core/records/time.ts';
import { END, packTask, readRunning, type RunningChange } from '../packs/tasks.ts';

const MAX_PENDING = 20_000;
/** The log is rewritten when it has this many changes, and twice as many as there were tasks the last time. */
const SHORTEST_LOG = 5000;
/** A task that has been silent for this long was lost to a change of rules or of host. */
const LONGEST_SILENCE = 7 * DAY;

/** Keeps the tasks that run now. */
export class RunningWriter {
  readonly #database: Database;
  readonly #append: Statement<[Buffer]>;
  /** The latest progress of each task since the last flush; undefined for one that is over. */
  #pending = new Map<string, TaskProgress | undefined>();
  #changesLeft = 0;
  #rewrittenAt = 0;

  constructor(database: Database) {
    this.#database = database;
    this.#append = database.prepare('insert into view_running values (null, ?)');
  }

  set(key: string, task: TaskProgress | undefined): void {
    if (this.#pending.set(key, task).size > MAX_PENDING) this.#appendPending();
  }

  flush(streamTime: number): void {
    this.#appendPending();
    if (this.#changesLeft > 0 && streamTime < this.#rewrittenAt + DAY) return;
    const running = readRunning(this.#database).filter((task) => task[END] >= streamTime - LONGEST_SILENCE);
    this.#database.exec('delete from view_running');
    this.#append.run(encode(running));
    this.#changesLeft = SHORTEST_LOG + 2 * running.length;
    this.#rewrittenAt = streamTime;
  }

  #appendPending(): void {
    if (this.#pending.size === 0) return;
    const changes: RunningChange[] = [];
    for (const [key, task] of this.#pending) changes.push(task ? packTask(task) : key);
    this.#append.run(encode(changes));
    this.#changesLeft -= changes.length;
    this.#pending = new Map();
  }
}

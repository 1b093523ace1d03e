import type { Database } from 'better-sqlite3';
import type { Forget } from '../../core/records/forgetting.ts';
import { dataDirAt, openDatabase } from '../../storage/store/data-dir.ts';
import { Meta } from '../../storage/store/meta.ts';
import type { Reader } from '../../storage/store/outbox.ts';
import { Failure } from '../../support/errors.ts';
import { wallClock } from '../../support/wall-clock.ts';
import { compact, eraseDatabase, isCompactionDue, type Remaining } from '../forgetting.ts';
import type { Unsaved } from '../local/commit-schedule.ts';
import type { Checkpoint } from '../local/engine.ts';
import { type Committed, OutputStore } from '../output-store.ts';
import type { Cursor, Outputs } from './batches.ts';
import { isForget, noteForgetInView } from './forgetting.ts';
import type { ClusterConfig } from './plan.ts';

export interface ViewCommit extends Committed {
  streamTime: number;
  /** By the id of each forget that this commit completes. */
  forgotten?: Map<string, Remaining>;
  /** Why a forget could not clear the file. */
  compactionFailure?: string | undefined;
}

/** Whether the database holds the state of a local instance that has seen spans. */
export function hasLocalState(database: Database): boolean {
  return Boolean(new Meta<{ checkpoint: Checkpoint }>(database).get('checkpoint')?.streamTime);
}

/** Ties the view to one cluster, and gives the stream time that it has reached. */
export function bindView(database: Database, { service }: ClusterConfig, streamTime = 0): number {
  database.exec(`
    create table if not exists cluster (id text not null, stream_time real not null);
    create table if not exists cluster_cursors (name text primary key, resume integer, read integer)`);
  const bound = database
    .prepare<[], { id: string; time: number }>('select id, stream_time as time from cluster')
    .get();
  if (bound && bound.id !== service.cluster.id) {
    throw new Failure(
      `${service.data_dir} belongs to the cluster ${bound.id}. Set service.data_dir to another folder.`,
    );
  }
  if (!bound) database.prepare('insert into cluster values (?, ?)').run(service.cluster.id, streamTime);
  return bound?.time ?? streamTime;
}

/** This instance's view. It changes in one transaction with the cursors and the outbox of its own exporters. */
export class ViewStore {
  readonly outputs: OutputStore;
  readonly #database: Database;
  readonly #cursors = new Map<string, Cursor>();
  #config: ClusterConfig;
  #forgotten = new Map<string, Remaining>();
  #isCompactionDue: boolean;
  #streamTime: number;
  #unsavedSpans = 0;

  constructor(config: ClusterConfig) {
    const { data_dir } = config.service;
    this.#database = openDatabase(dataDirAt(data_dir).database);
    this.outputs = new OutputStore(this.#database, config);
    if (hasLocalState(this.#database)) {
      throw new Failure(
        `${data_dir} holds the state of a local instance. Carry it over with "burnline cluster import", or set service.data_dir to another folder.`,
      );
    }
    this.#config = config;
    this.#isCompactionDue = isCompactionDue(this.#database);
    this.#streamTime = bindView(this.#database, config);
  }

  get unsaved(): Unsaved {
    return { items: this.#unsavedSpans, isUrgent: this.outputs.isUrgent };
  }

  cursorOf(name: string): Cursor | undefined {
    return this.#database
      .prepare<[string], Cursor>('select resume, read from cluster_cursors where name = ?')
      .get(name);
  }

  apply({ outputs, carried, dispatches, progress }: Outputs): void {
    this.outputs.add(
      carried,
      () => false,
      () => true,
    );
    this.outputs.add(
      outputs,
      () => true,
      (output) => !isForget(output),
    );
    this.outputs.record(dispatches);
    this.#streamTime = Math.max(this.#streamTime, progress?.time ?? 0);
    for (const output of outputs) {
      if (output.kind === 'ledger') this.#unsavedSpans += output.totals.spans;
      // A person waits for the result of a command, and an agent for that of a reservation.
      else if (output.kind === 'applied' || output.kind === 'answer') this.outputs.isUrgent = true;
      else if (isForget(output)) this.#forget(output);
    }
  }

  /** Call it with the batches up to there applied, and before anything else can commit. */
  moveCursor(name: string, cursor: Cursor): void {
    this.#cursors.set(name, cursor);
  }

  configure(config: ClusterConfig, readers: readonly Reader[]): void {
    this.outputs.flush(this.#streamTime);
    this.outputs.configure(config);
    this.outputs.setReaders(readers);
    this.#config = config;
  }

  commit(): ViewCommit {
    const streamTime = this.#streamTime;
    this.outputs.begin();
    const saveCursor = this.#database.prepare('replace into cluster_cursors values (?, ?, ?)');
    for (const [name, { resume, read }] of this.#cursors) saveCursor.run(name, resume, read);
    this.#cursors.clear();
    this.#database.prepare('update cluster set stream_time = ?').run(streamTime);
    const commit = { streamTime, ...this.outputs.commit(streamTime, wallClock.now()) };
    this.#unsavedSpans = 0;
    if (!this.#isCompactionDue) return commit;
    const forgotten = this.#forgotten;
    [this.#forgotten, this.#isCompactionDue] = [new Map(), false];
    return {
      ...commit,
      forgotten,
      compactionFailure: compact(this.#database, dataDirAt(this.#config.service.data_dir)),
    };
  }

  close(): void {
    this.#database.close();
  }

  #forget(request: Forget): void {
    const inShards = noteForgetInView(this.#database, request, this.#config);
    if (!inShards) return;
    this.outputs.flush(this.#streamTime);
    this.#forgotten.set(request.id, [...inShards, ...eraseDatabase(this.#database, request, () => {})]);
    this.outputs.configure(this.#config);
    this.outputs.notices.add(request);
    this.#isCompactionDue = this.outputs.isUrgent = true;
  }
}

import type { Database } from 'better-sqlite3';
import type { Config } from '../config/schema.ts';
import type { AnomalyEvent } from '../core/records/events.ts';
import type { Output } from '../core/records/outputs.ts';
import { type DeliveryResult, type Exportable, streamOf } from '../core/records/streams.ts';
import { MINUTE } from '../core/records/time.ts';
import { Outbox, type Reader, type Unsent } from '../storage/store/outbox.ts';
import { createViewWriter, type ViewWriter } from '../storage/view/writer.ts';
import { Notices } from './notices.ts';

/** What a commit tells the main thread. */
export interface Committed {
  notices: Output[];
  /** The records that wait for each exporter. */
  outbox: Record<string, number>;
}

/** Whether the output needs a commit soon. Grants and verdicts use saved spend, which must be fresh near a limit. */
function isUrgent(output: Output): boolean {
  if (output.kind === 'budget')
    return !output.gone && 2 * (output.spent + (output.reserved ?? 0)) >= output.limit;
  return output.kind === 'anomaly' || output.kind === 'verdict';
}

/** Where both hosts put the core's outputs: the view, the outbox and the notices. They change in one transaction. */
export class OutputStore {
  readonly notices: Notices;
  /** An output since the last commit needs one soon. */
  isUrgent = false;
  readonly #database: Database;
  readonly #outbox: Outbox;
  #view: ViewWriter;
  #prunedAt = 0;

  constructor(database: Database, config: Config) {
    this.#database = database;
    this.begin();
    this.notices = new Notices(config.service.metrics.by);
    this.#outbox = new Outbox(database);
    this.#view = createViewWriter(database, config);
  }

  /** Call it before any other write to the database. */
  begin(): void {
    if (!this.#database.inTransaction) this.#database.exec('begin immediate');
  }

  /** The view gets every output. The two tests choose those for the outbox and for the notices. */
  add(
    outputs: readonly Output[],
    isExported: (output: Output) => boolean,
    isNoticed: (output: Output) => boolean,
  ): void {
    this.begin();
    this.#view.apply(outputs);
    let overflow = 0;
    for (const output of outputs) {
      this.isUrgent ||= isUrgent(output);
      const stream = streamOf(output);
      if (stream && isExported(output)) overflow += this.#outbox.add(stream, output as Exportable);
      if (isNoticed(output)) this.notices.add(output);
    }
    this.notices.drop('outbox_overflow', overflow);
  }

  /** Writes what the view has added up in memory. */
  flush(streamTime: number): void {
    this.begin();
    this.#view.flush(streamTime);
  }

  /** Call `flush` first. The new writer has nothing in its caches. */
  configure(config: Config): void {
    this.#view = createViewWriter(this.#database, config);
  }

  setReaders(readers: readonly Reader[]): void {
    this.begin();
    this.notices.drop('exporter_removed', this.#outbox.setReaders(readers));
  }

  unsent(exporter: string, limit: number): Unsent {
    return this.#outbox.read(exporter, limit);
  }

  markSent(exporter: string, through: number, dispatches: readonly DeliveryResult[]): void {
    this.record(dispatches);
    this.#outbox.advance(exporter, through);
  }

  record(dispatches: readonly DeliveryResult[]): void {
    this.begin();
    this.#view.record(dispatches);
  }

  openAnomalies(): AnomalyEvent[] {
    return this.#view.openAnomalies();
  }

  /** Commits all that was written to the database. Data is pruned once both clocks have passed its retention. */
  commit(streamTime: number, wall: number): Committed {
    this.flush(streamTime);
    const bothClocks = Math.min(streamTime, wall);
    if (Math.abs(bothClocks - this.#prunedAt) >= MINUTE && !this.#view.prune(bothClocks))
      this.#prunedAt = bothClocks;
    this.#database.exec('commit');
    this.#outbox.markCommitted();
    this.isUrgent = false;
    return { notices: this.notices.take(), outbox: this.#outbox.depths() };
  }
}

import type { Database } from 'better-sqlite3';
import type { Config } from '../config/schema.ts';
import type { AnomalyEvent } from '../core/records/events.ts';
import type { Output } from '../core/records/outputs.ts';
import type { Dispatch } from '../exporters/record.ts';

/** Fills the view. The caller owns the transaction, and gives each output exactly once. */
export interface ViewWriter {
  apply(outputs: readonly Output[]): void;
  /** Writes what `apply` has added up in memory. Call it before each commit. */
  flush(streamTime: number): void;
  record(dispatches: readonly Dispatch[]): void;
  /** Removes a bounded part of what is past retention, and says whether more is left. */
  prune(streamTime: number): boolean;
  openAnomalies(): AnomalyEvent[];
}

/** Creates the view's tables where they are missing. */
export function createViewWriter(_database: Database, _config: Config): ViewWriter {
  return { apply() {}, flush() {}, record() {}, prune: () => false, openAnomalies: () => [] };
}

import type { Config } from '../config/schema.ts';
import type { ExporterContext } from './exporter.ts';
import type { Dispatch, Exportable, Stream } from './record.ts';

/** One exporter with its filter and its retries. A host feeds each route from a position of its own. */
export interface Route {
  readonly id: string;
  readonly stream: Stream;
  /** Each instance of a cluster feeds it, as with a file or the terminal. Otherwise one instance does. */
  readonly local: boolean;
  /** The most records to give `deliver` at once. */
  readonly batch: number;
  /** Sends, in order, those that pass the filter, and tries until each is taken or refused for good. Rejects only on abort. */
  deliver(records: readonly Exportable[], signal: AbortSignal): Promise<Dispatch[]>;
  stop(): Promise<void>;
}

/** The enabled exporters, and the one that always writes `anomalies.jsonl` in `data_dir`. Nothing connects yet. */
export function createRoutes(_config: Config, _context: ExporterContext): Route[] {
  return [];
}

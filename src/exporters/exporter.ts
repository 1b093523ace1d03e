import type { AnomalyEvent } from '../core/records/events.ts';
import type { Counters } from '../metrics/counters.ts';
import type { Log } from '../support/log.ts';

/** A record of a stream in its public form. */
export interface Message {
  /** Messages with one key keep their order. */
  key: string;
  /** A CloudEvent, or a line of the `tasks` or `rollups` stream. */
  body: object;
  isCloudEvent: boolean;
}

export interface Exporter {
  /** Resolves once the other side has them all. After an error they are sent again. */
  send(messages: readonly Message[]): Promise<void>;
  stop(): Promise<void>;
}

export interface ExporterContext {
  counters: Counters;
  log: Log;
  /** The latest event of each open anomaly, for a router that must be reminded of them. */
  openAnomalies(): readonly AnomalyEvent[];
}

import type { Config } from '../config/schema.ts';
import type { Output } from '../core/records/outputs.ts';
import type { HostStatus } from '../hosts/host.ts';
import type { Log } from '../support/log.ts';
import type { Counters } from './counters.ts';

export interface Metrics extends Counters {
  /** Takes the host's notices. */
  observe(outputs: readonly Output[]): void;
  /** The Prometheus text format. */
  render(): Promise<string>;
  stop(): Promise<void>;
}

export function startMetrics(_config: Config, _status: () => HostStatus, _log: Log): Metrics {
  return {
    accepted() {},
    refused() {},
    dropped() {},
    exported() {},
    observe() {},
    render: async () => '',
    stop: async () => {},
  };
}

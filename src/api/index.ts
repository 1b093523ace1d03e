import type { Config } from '../config/schema.ts';
import type { Output } from '../core/records/outputs.ts';
import type { Host } from '../hosts/host.ts';
import type { Metrics } from '../metrics/index.ts';
import type { Log } from '../support/log.ts';

export interface Api {
  /** Such as `http://localhost:4319`, with the real port. */
  readonly url: string;
  /** Takes the host's notices, for verdicts and live updates. */
  observe(outputs: readonly Output[]): void;
  reload(config: Config): void;
  stop(): Promise<void>;
}

export async function startApi(config: Config, _host: Host, _metrics: Metrics, _log: Log): Promise<Api> {
  return { url: `http://${config.service.api.endpoint}`, observe() {}, reload() {}, stop: async () => {} };
}

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Config } from '../config/schema.ts';
import type { Output } from '../core/records/outputs.ts';
import type { Host } from '../hosts/host.ts';
import { Notices } from '../hosts/notices.ts';
import { TemporaryView } from '../hosts/replay/temporary-view.ts';
import { lineOptionsOf } from '../input/lines/summary.ts';
import { UsageError } from '../support/errors.ts';
import { freeEndpoint } from '../support/listen.ts';
import { createLog } from '../support/log.ts';
import { startApi } from './api/index.ts';
import { startMetrics } from './metrics/index.ts';

export interface ReplayServer {
  readonly url: string;
  /** The configuration to replay with, so that the links in events lead here. */
  readonly config: Config;
  apply(outputs: readonly Output[], time: number): void;
  /** Call this after the replay's last output. */
  complete(): void;
  stop(): Promise<void>;
}

const refuse = (): Promise<never> => Promise.reject(new UsageError('A replay is read-only.'));

/** The API and the console over a temporary view. It leaves the configured port to a service that has it. */
export async function serveReplay(given: Config): Promise<ReplayServer> {
  const endpoint = await freeEndpoint(given.service.api.endpoint);
  const config: Config = {
    ...given,
    service: {
      ...given.service,
      api: { ...given.service.api, endpoint, public_url: undefined },
      // Yesterday's figures must not be pushed as today's.
      metrics: { ...given.service.metrics, otlp: undefined },
    },
  };
  const folder = mkdtempSync(join(tmpdir(), 'burnline-replay-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  const viewPath = join(folder, 'view.db');
  const view = new TemporaryView(config, viewPath);
  let behind = true;
  const host: Host = {
    viewPath,
    intake: {
      wanted: new Set(),
      lineOptions: lineOptionsOf(config),
      overloaded: false,
      accept: refuse,
      expect() {},
    },
    submit: refuse,
    reload: refuse,
    status: () => ({
      host: 'replay',
      streamTime: view.time,
      unready: behind ? 'the replay is still running' : undefined,
      behind,
      backlog: 0,
      outbox: {},
      lastInputAt: 0,
    }),
    stop: async () => view.close(),
  };
  const log = createLog(config.service.log);
  const metrics = startMetrics(config, host.status, log);
  const api = await startApi(config, host, metrics, log);
  const gatherer = new Notices(config.service.metrics.by);
  return {
    url: api.url,
    config,
    apply(outputs, time) {
      view.apply(outputs, time);
      for (const output of outputs) gatherer.add(output);
      const notices = gatherer.take();
      metrics.observe(notices);
      api.observe(notices);
    },
    complete() {
      view.commit();
      behind = false;
    },
    async stop() {
      await api.stop();
      await host.stop();
      await metrics.stop();
    },
  };
}

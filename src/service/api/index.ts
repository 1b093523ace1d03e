import { EventEmitter } from 'node:events';
import { createServer, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { isDeepStrictEqual } from 'node:util';
import Database from 'better-sqlite3';
import type { Config } from '../../config/schema.ts';
import { VerdictTable } from '../../core/anomalies/verdict-table.ts';
import { pricesVersion } from '../../core/pricing/served.ts';
import { Eraser } from '../../core/records/forgetting.ts';
import type { Output } from '../../core/records/outputs.ts';
import { SECOND } from '../../core/records/time.ts';
import type { Host } from '../../hosts/host.ts';
import type { CatalogueUpdates } from '../../input/catalogue/updates.ts';
import { listVerdicts } from '../../storage/view/read/anomalies.ts';
import { createReaders } from '../../storage/view/readers.ts';
import { Failure, messageOf } from '../../support/errors.ts';
import { listen } from '../../support/listen.ts';
import type { Log } from '../../support/log.ts';
import { readServerTls } from '../../support/tls.ts';
import type { Metrics } from '../metrics/index.ts';
import { Recounter } from '../recount/index.ts';
import { Repricer } from '../reprice/index.ts';
import { createListener } from './app.ts';
import { Channel } from './http/channel.ts';
import type { ApiParts } from './http/router.ts';

const CHANGE_INTERVAL = SECOND;
/** How long requests under way get to finish at a stop. */
const DRAIN_TIME = 2 * SECOND;
const TIMEOUTS = {
  headersTimeout: 10 * SECOND,
  requestTimeout: 30 * SECOND,
  connectionsCheckingInterval: 5 * SECOND,
};

export interface Api {
  /** Such as `http://localhost:4319`, with the real port. */
  readonly url: string;
  /** Takes the host's notices, for verdicts and live updates. */
  observe(outputs: readonly Output[]): void;
  reload(config: Config): void;
  stop(): Promise<void>;
}

function loadVerdicts({ host, config, verdicts }: ApiParts): void {
  const database = new Database(host.viewPath, { readonly: true });
  try {
    for (const { scope, action, reasons } of listVerdicts({ database, config, now: 0 }, {}).verdicts) {
      verdicts.apply({ scope, action, reasons });
    }
  } finally {
    database.close();
  }
}

function serverFor({ service: { api } }: Config): Server {
  if (!api.tls) return createServer(TIMEOUTS);
  const tls = readServerTls(api.tls);
  try {
    return createTlsServer({ ...TIMEOUTS, ...tls });
  } catch (error) {
    throw new Failure(`Cannot use the files of service.api.tls: ${messageOf(error)}`);
  }
}

export async function startApi(
  config: Config,
  host: Host,
  metrics: Metrics,
  log: Log,
  catalogue?: CatalogueUpdates,
): Promise<Api> {
  const readers = createReaders(host.viewPath);
  const parts: ApiParts = {
    config,
    host,
    metrics,
    catalogue,
    pricesVersion: pricesVersion(config.processors.genai.prices),
    repricer: new Repricer(host, (name, query) => parts.ask(name, query), log),
    verdicts: new VerdictTable(),
    verdictChanges: new Channel(),
    live: new Channel(),
    applied: new EventEmitter(),
    async ask(name, query, signal) {
      if (name === 'budgets' || name === 'shadowStops') await host.budgets?.flush();
      const asked = name === 'report' ? { ...query, repriceDueSince: parts.repricer.dueSince } : query;
      return readers.ask({ name, query: asked, config: parts.config, now: host.status().streamTime }, signal);
    },
  };
  const recounter = new Recounter(host, parts.ask, log);
  const server = serverFor(config);
  server.on('request', createListener(parts, log));
  const { address, close } = await listen(server, config.service.api.endpoint, 'service.api.endpoint');
  // Nothing is awaited from here on, so no change falls between this snapshot and the first `observe`.
  loadVerdicts(parts);
  if (host.status().host !== 'replay') {
    parts.repricer.start(parts.pricesVersion);
    recounter.start(config);
  }
  let change: NodeJS.Timeout | undefined;

  function announceChange(): void {
    change = undefined;
    parts.live.send([{ event: 'change', data: {} }]);
  }

  function closeStreams(): void {
    parts.live.closeAll();
    parts.verdictChanges.closeAll();
  }

  return {
    url: `${config.service.api.tls ? 'https' : 'http'}://${address.replace(/^(?:0\.0\.0\.0|\[::\])?:/, 'localhost:')}`,
    observe(outputs) {
      if (outputs.length === 0) return;
      const verdicts = outputs.filter((output) => output.kind === 'verdict').map(({ event }) => event.data);
      const anomalies = outputs.filter((output) => output.kind === 'anomaly');
      for (const verdict of verdicts) parts.verdicts.apply(verdict);
      parts.verdictChanges.send(verdicts.map((data) => ({ event: 'verdict', data })));
      // The reason of a verdict on another scope may name the value.
      for (const request of outputs.filter((output) => output.kind === 'forget'))
        for (const verdict of new Eraser(request).erase(parts.verdicts.list())) parts.verdicts.apply(verdict);
      parts.live.send(anomalies.map(({ event }) => ({ event: 'anomaly', data: event })));
      for (const output of outputs)
        if (output.kind === 'applied') parts.applied.emit(output.command.id, output);
      change ??= setTimeout(announceChange, CHANGE_INTERVAL).unref();
    },
    reload(next) {
      // A listener's token may be one that was just withdrawn.
      if (!isDeepStrictEqual(next.service.auth, parts.config.service.auth)) closeStreams();
      parts.config = next;
      const version = pricesVersion(next.processors.genai.prices);
      if (version !== parts.pricesVersion)
        parts.verdictChanges.send([{ event: 'prices', data: { version } }]);
      parts.pricesVersion = version;
      parts.repricer.followPrices(version);
      recounter.follow(next);
    },
    async stop() {
      parts.repricer.stop();
      recounter.stop();
      const closed = close();
      closeStreams();
      const sweeper = setInterval(() => server.closeIdleConnections(), 20);
      const deadline = setTimeout(() => server.closeAllConnections(), DRAIN_TIME);
      await closed;
      for (const timer of [sweeper, deadline, change]) clearTimeout(timer);
      await readers.stop();
    },
  };
}

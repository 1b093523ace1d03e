import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../../config/schema.ts';
import { catalogueOf, withCatalogue } from '../../config/stored-catalogue.ts';
import { createSpanReader, type SpanReader } from '../../core/genai/index.ts';
import type { Forget } from '../../core/records/forgetting.ts';
import { SECOND } from '../../core/records/time.ts';
import type { Item } from '../../core/topology.ts';
import { createRoutes, type Route } from '../../exporters/index.ts';
import { type LineOptions, lineOptionsOf } from '../../input/lines/summary.ts';
import type { Delivery, Intake, Receipt } from '../../input/receivers/receiver.ts';
import { migrateDataDir } from '../../storage/migrations/data-dir.ts';
import { claimDataDir, dataDirAt } from '../../storage/store/data-dir.ts';
import type { Reader } from '../../storage/store/outbox.ts';
import { Failure, messageOf, Unavailable } from '../../support/errors.ts';
import { wallClock } from '../../support/wall-clock.ts';
import { eraseEventLog, filesWith, type OnProgress, type Remaining } from '../forgetting.ts';
import type { BudgetRequests, Host, HostContext, HostStatus } from '../host.ts';
import { admit } from '../intake.ts';
import { OutboxSenders } from '../local/outbox-senders.ts';
import { OpenAnomalies } from '../notices.ts';
import { SenderClocks } from '../sender-clocks.ts';
import { CatalogueTopic } from './catalogue-topic.ts';
import { InputWriter } from './input.ts';
import type { JobsCalls, JobsHost, JobsReport } from './jobs-worker.ts';
import { Membership, type SharedRoute } from './membership.ts';
import type { ClusterConfig } from './plan.ts';
import { Requests } from './requests.ts';
import { prepareCluster } from './setup.ts';
import { startThread, type Thread } from './thread.ts';
import { checkUpgrade } from './upgrade.ts';
import type { ViewCalls, ViewHost, ViewReport } from './view-worker.ts';

/** Spans that may wait for Kafka's answer. Past it, senders are told to try again. */
const MAX_IN_FLIGHT = 50_000;
/** Input passes four transactions on its way to the view, which takes a few seconds. */
const BEHIND_AFTER = 15 * SECOND;
const COMMAND_WAIT = 8 * SECOND;
const CATCH_UP_WAIT = 120 * SECOND;
const FORGET_WAIT = 3600 * SECOND;

export async function startClusterHost(config: Config, context: HostContext): Promise<Host> {
  let failure: Error | undefined;
  const fail = (error: Error): void => context.fail((failure ??= error));
  await prepareCluster(config as ClusterConfig);
  await checkUpgrade(config as ClusterConfig, context.log);
  const host = new ClusterHost(config as ClusterConfig, { ...context, fail });
  try {
    await host.start();
  } catch (error) {
    await host.stop();
    // A call to a thread that has failed does not say why it did.
    throw failure ?? error;
  }
  return host;
}

const readersOf = (routes: readonly Route[]): Reader[] => routes.map(({ id, stream }) => ({ id, stream }));

/** One instance of a cluster: its share of the jobs, its own view, and a way into the input topic. */
class ClusterHost implements Host, Intake {
  readonly intake: Intake = this;
  readonly viewPath: string;
  readonly budgets: BudgetRequests = {
    request: (request) => this.#requests.send(request),
    // An answer comes through the view.
    flush: async () => {},
  };
  readonly catalogue: CatalogueTopic;
  readonly #context: HostContext;
  readonly #release: () => void;
  readonly #input: InputWriter;
  readonly #requests: Requests;
  readonly #membership: Membership;
  readonly #view: Thread<ViewCalls, ViewHost>;
  readonly #jobs: Thread<JobsCalls, JobsHost>;
  readonly #open = new OpenAnomalies();
  readonly #applied = new EventEmitter();
  readonly #senderClocks = new SenderClocks();
  #config: ClusterConfig;
  #reader: SpanReader;
  #outboxSenders: OutboxSenders | undefined;
  #lastView: Omit<ViewReport, 'notices' | 'wasUrgent'> = {
    streamTime: 0,
    outbox: {},
    asOf: 0,
    isCatchingUp: true,
    isCutOff: false,
  };
  #lastJobs: JobsReport = { backlog: 0, outbox: {} };
  #erasing = Promise.resolve();
  #openHasChanged = true;
  #lastInputAt = 0;

  constructor(config: ClusterConfig, context: HostContext) {
    const { counters, log, fail } = context;
    const dir = dataDirAt(config.service.data_dir);
    this.#config = config;
    this.#context = context;
    this.#reader = createSpanReader(config.processors.genai);
    this.#input = new InputWriter(config.service.cluster);
    this.catalogue = new CatalogueTopic(config.service.cluster, log, fail);
    this.#requests = new Requests(config.service.cluster, this.#input);
    this.viewPath = dir.database;
    this.#release = claimDataDir(dir);
    migrateDataDir(dir, config, log);
    this.#membership = new Membership(config, log, (specs, sources) => {
      this.#jobs.calls.assign(specs, sources).catch(fail);
    });
    const viewHost: ViewHost = { committed: (report) => this.#onView(report) };
    const jobsHost: JobsHost = {
      accepted: (receiver, count) => {
        this.#lastInputAt = Date.now();
        counters.accepted(receiver, count);
      },
      refused: (...args) => counters.refused(...args),
      dropped: (...args) => counters.dropped(...args),
      exported: (...args) => counters.exported(...args),
      confirm: () => this.#membership.confirm(),
      report: (report) => void (this.#lastJobs = report),
      fail: (message) => fail(new Error(message)),
    };
    this.#view = startThread(new URL('./view-worker.js', import.meta.url), config, viewHost, fail);
    this.#jobs = startThread(new URL('./jobs-worker.js', import.meta.url), config, jobsHost, fail);
  }

  async start(): Promise<void> {
    await this.#useSharedCatalogue();
    const { own, shared } = this.#createRoutes(this.#config);
    this.#open.reset(await this.#view.calls.start(readersOf(own)));
    this.#outboxSenders = new OutboxSenders(own, this.#view.calls);
    await this.#membership.join(shared);
  }

  get wanted(): ReadonlySet<string> {
    return this.#reader.wanted;
  }

  get lineOptions(): LineOptions {
    return lineOptionsOf(this.#config);
  }

  get overloaded(): boolean {
    return this.#input.inFlight >= MAX_IN_FLIGHT;
  }

  async accept(delivery: Delivery): Promise<Receipt> {
    if (this.overloaded) throw new Unavailable('burnline is overloaded; try again.');
    const { counters } = this.#context;
    this.#lastInputAt = wallClock.now();
    const { items, acknowledge } = admit(delivery, this.#reader, this.#lastInputAt, this.#senderClocks);
    const oversize = await this.#append(items);
    const { rejected, reasons } = acknowledge(counters);
    if (oversize === 0) return { rejected, reasons };
    counters.dropped('too_large', oversize);
    return { rejected: rejected + oversize, reasons: [...reasons, 'too_large'] };
  }

  /** The source jobs know their own backlogs. */
  expect(): void {}

  async submit(items: readonly Item[]): Promise<void> {
    const signal = AbortSignal.timeout(COMMAND_WAIT);
    const applied = Promise.allSettled(
      items.filter((item) => item.kind === 'command').map(({ id }) => once(this.#applied, id, { signal })),
    );
    await this.#append(items, true);
    await applied;
  }

  async forget(request: Forget, onProgress: OnProgress): Promise<Remaining> {
    onProgress({ phase: 'waiting', done: 0 });
    // Wait for the input so far, or the forget would overtake spans on other partitions.
    for (const began = wallClock.now(); this.#lastView.asOf < began; await sleep(100)) {
      if (wallClock.now() - began > CATCH_UP_WAIT)
        throw new Unavailable('The cluster is too far behind its input. Nothing was removed; try again.');
    }
    const done = once(this.#applied, request.id, { signal: AbortSignal.timeout(FORGET_WAIT) }).catch(() => [
      [],
      'The order is in Kafka, and the cluster has not carried it out yet. It will when all its shards run.',
    ]);
    await this.#append([request], true);
    const [remaining, failure] = (await done) as [Remaining, string | undefined];
    if (failure) throw new Failure(failure);
    return [...remaining, ...(await filesWith(dataDirAt(this.#config.service.data_dir), request))];
  }

  isLeader(): boolean {
    return this.#membership.runsAnomalies;
  }

  status(): HostStatus {
    const { streamTime, outbox, asOf, isCatchingUp, isCutOff } = this.#lastView;
    const catchingUp = isCatchingUp ? 'The view is catching up with the cluster.' : undefined;
    return {
      host: 'cluster',
      streamTime,
      unready: isCutOff ? 'Kafka cannot be reached.' : catchingUp,
      behind: wallClock.now() - asOf > BEHIND_AFTER,
      backlog: this.#lastJobs.backlog,
      outbox: { ...outbox, ...this.#lastJobs.outbox },
      lastInputAt: this.#lastInputAt,
    };
  }

  async reload(next: Config): Promise<void> {
    const config = next as ClusterConfig;
    const reader = createSpanReader(config.processors.genai);
    const { own, shared } = this.#createRoutes(config);
    const exports = await this.#membership.planExports(shared);
    await this.#outboxSenders?.stop();
    await this.#view.calls.configure(config, readersOf(own));
    this.#outboxSenders = new OutboxSenders(own, this.#view.calls);
    await this.#jobs.calls.configure(config);
    this.#membership.reconfigure(config, exports);
    this.#config = config;
    this.#reader = reader;
  }

  /** Also cleans up after a failure, when the calls to a thread reject. */
  async stop(): Promise<void> {
    this.catalogue.close();
    await this.#input.close();
    await this.#membership.leave(() => this.#jobs.calls.stop().catch(() => {}));
    await this.#erasing;
    await this.#outboxSenders?.stop();
    await this.#view.calls.close().catch(() => {});
    await Promise.all([this.#jobs.terminate(), this.#view.terminate()]);
    this.#release();
  }

  /** Before any job starts, so that this instance never prices with another catalogue than the rest. */
  async #useSharedCatalogue(): Promise<void> {
    const own = catalogueOf(this.#config);
    await this.catalogue.open(own);
    if (this.catalogue.first === own) return;
    this.#config = withCatalogue(this.#config, this.catalogue.first);
    this.#reader = createSpanReader(this.#config.processors.genai);
    await this.#jobs.calls.configure(this.#config);
  }

  async #append(items: readonly Item[], inOrder = false): Promise<number> {
    try {
      return await this.#input.append(items, inOrder);
    } catch (error) {
      throw new Unavailable(messageOf(error));
    }
  }

  /** Each instance feeds its own routes. A job feeds each shared one, and makes its own copy of it. */
  #createRoutes(config: Config): { own: Route[]; shared: SharedRoute[] } {
    const { counters, log } = this.#context;
    const routes = createRoutes(config, { counters, log, openAnomalies: () => [] });
    const shared = routes.filter(({ local }) => !local);
    for (const route of shared) void route.stop();
    return { own: routes.filter(({ local }) => local), shared };
  }

  /** The view is erased, so only the log of anomalies is left. */
  async #finishForget(request: Forget, remaining: Remaining = [], failure?: string): Promise<void> {
    const stopped = this.#outboxSenders;
    await stopped?.stop();
    await eraseEventLog(dataDirAt(this.#config.service.data_dir), request).catch((error: unknown) =>
      this.#context.log.error((failure = `The value is still in the log of anomalies: ${messageOf(error)}.`)),
    );
    if (this.#outboxSenders === stopped)
      this.#outboxSenders = new OutboxSenders(this.#createRoutes(this.#config).own, this.#view.calls);
    this.#applied.emit(request.id, remaining, failure);
  }

  #onView({ notices, wasUrgent, ...report }: ViewReport): void {
    if (wasUrgent) this.#jobs.calls.hurry().catch(() => {});
    this.#lastView = report;
    this.#open.observe(notices);
    this.#context.notify(notices);
    this.#outboxSenders?.wake(report.outbox);
    const { forgotten, compactionFailure } = report;
    if (compactionFailure) this.#context.log.error(compactionFailure);
    for (const notice of notices) {
      if (notice.kind === 'answer') this.#requests.onAnswer(notice);
      if (notice.kind === 'forget')
        this.#erasing = this.#erasing.then(() =>
          this.#finishForget(notice, forgotten?.get(notice.id), compactionFailure),
        );
      if (notice.kind === 'applied') this.#applied.emit(notice.command.id);
      this.#openHasChanged ||= notice.kind === 'anomaly' || notice.kind === 'forget';
    }
    // A view that is catching up would make Alertmanager resend anomalies that ended long ago.
    if (!this.#openHasChanged || report.isCatchingUp) return;
    this.#openHasChanged = false;
    this.#jobs.calls.setOpenAnomalies(this.#open.list()).catch(() => {});
  }
}

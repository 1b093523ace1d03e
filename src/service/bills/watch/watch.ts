// Compares the providers' bills with the view, and submits the gaps as observations, which become findings.
import type { Config } from '../../../config/schema.ts';
import { BILL_CHECKS } from '../../../core/findings/wording/bills.ts';
import type { Digest, DigestData } from '../../../core/records/digest.ts';
import type { FindingState, Observation } from '../../../core/records/findings.ts';
import { toUsd } from '../../../core/records/money.ts';
import { DAY, HOUR } from '../../../core/records/time.ts';
import type { QueryName, QueryOf } from '../../../storage/view/queries.ts';
import type { Report } from '../../../storage/view/shapes/report.ts';
import type { Senders } from '../../../storage/view/shapes/senders.ts';
import type { Log } from '../../../support/log.ts';
import { analyse } from '../analysis.ts';
import { countedOf, queryFor } from '../counted.ts';
import { type Access, fetchBill, FetchFailure, periodAt, watchedIn, type WatchedProvider } from '../fetch.ts';
import { RateCard } from '../rates.ts';
import { causesOf, totalsOf } from '../reconcile.ts';
import { nameProvider } from '../wording.ts';
import { type BillFinding, judge, onDays } from './judge.ts';

const MAX_RETRY_AFTER = 6 * HOUR;
/** Figures that are not final come and go, so an open gap ends only when it has been absent for this long. */
const RESOLVE_AFTER = DAY;
/**
 * Unseen spend with no known key is reported this much later, since the provider's later figures often identify the
 * key.
 */
const KEY_IDENTIFICATION_WAIT = 6 * HOUR;
const HALF_A_CENT = 5e6;

/** What the watch and the digest need of the service. */
export interface WatchContext {
  config(): Config;
  now(): number;
  ask<Answer>(name: QueryName, query: QueryOf<QueryName>): Promise<Answer>;
  submit(items: readonly (Observation | Digest)[]): Promise<void>;
  log: Log;
  signal: AbortSignal;
}

interface Progress {
  /** A new key or address is tried at once. */
  access: string;
  fetchAt: number;
  /** What was last found; absent until a fetch has worked. */
  found?: BillFinding[];
  /** When each of those was first found, since it was last absent. */
  since: Map<string, number>;
  /** When each open gap was first missed. */
  absentSince: Map<string, number>;
  failure?: { since: number; message: string; isRefusal: boolean };
  coverage?: DigestData['bills'][number];
}

const idOf = ({ check, name }: BillFinding): string => `${check}\n${name}`;

const observationOf = (
  { check, name, provider, message, mend, cost }: BillFinding,
  count: number,
): Observation => ({
  kind: 'observation',
  check,
  subject: [name, provider, message, mend],
  count,
  cost,
});

export class BillWatch {
  readonly #context: WatchContext;
  readonly #progress = new Map<WatchedProvider, Progress>();
  #submittedAt = -Infinity;

  constructor(context: WatchContext) {
    this.#context = context;
  }

  get coverage(): DigestData['bills'] {
    return this.#watched().map(([provider]) => this.#progress.get(provider)?.coverage ?? { provider });
  }

  /** Call this when another instance takes over, since what this one has fetched will go stale. */
  forget(): void {
    this.#progress.clear();
  }

  /** Does what is due. */
  async tick(): Promise<void> {
    const { config, now } = this.#context;
    const watched = this.#watched();
    const due = watched.filter(([provider, access]) => {
      const { fetchAt } = this.#progressOf(provider, access);
      // The clock may have been set back.
      return now() >= fetchAt || fetchAt - now() > DAY + MAX_RETRY_AFTER;
    });
    // A finding ends unless it is seen again, so it is submitted more often than the bill is fetched.
    const isStale = Math.abs(now() - this.#submittedAt) >= config().processors.findings.quiet_after / 3;
    if (watched.length === 0 || (due.length === 0 && !isStale)) return;
    const stored = await this.#readStored();
    const openFindings = (provider: string): BillFinding[] =>
      stored.filter((row) => row.isOpen && row.provider === provider && row.check !== 'bill_unavailable');
    for (const [provider, access] of due) await this.#poll(provider, access, openFindings(provider));
    if (this.#context.signal.aborted) return;
    const current = watched.flatMap(([provider, access]) =>
      this.#findingsOf(provider, access, openFindings(provider)),
    );
    // Retracting the stored ones first makes these replace them, whichever instance submitted them.
    const observations = [
      ...stored.map((row) => observationOf(row, -row.count)),
      ...current.map((row) => observationOf(row, 1)),
    ];
    if (observations.length > 0) await this.#context.submit(observations);
    this.#submittedAt = now();
  }

  #watched(): [WatchedProvider, Access][] {
    return watchedIn(this.#context.config().bills);
  }

  #progressOf(provider: WatchedProvider, { url, admin_key }: Access): Progress {
    const access = `${url} ${admin_key}`;
    let progress = this.#progress.get(provider);
    if (progress?.access !== access)
      this.#progress.set(
        provider,
        (progress = { access, fetchAt: 0, since: new Map(), absentSince: new Map() }),
      );
    return progress;
  }

  async #readStored(): Promise<(BillFinding & { count: number; isOpen: boolean })[]> {
    const states = await this.#context.ask<FindingState[]>('findingStates', {});
    return states
      .filter(({ check }) => Object.hasOwn(BILL_CHECKS, check))
      .flatMap(({ check, rows }) =>
        rows.map(({ subject: [name = '', provider = '', message = '', mend = ''], count, cost, state }) => ({
          check: check as BillFinding['check'],
          name,
          provider,
          message,
          mend,
          count,
          cost,
          isOpen: state === 'open',
        })),
      );
  }

  /** Open findings stay open while the provider cannot be reached. */
  #findingsOf(
    provider: WatchedProvider,
    access: Access,
    openFindings: readonly BillFinding[],
  ): BillFinding[] {
    const { found = [], since, absentSince, failure } = this.#progressOf(provider, access);
    const hasLasted = (time = Infinity, least = 0): boolean =>
      this.#context.now() - time >= Math.max(least, this.#context.config().bills.watch.for);
    const [open, present] = [new Set(openFindings.map(idOf)), new Set(found.map(idOf))];
    const isConfirmed = (one: BillFinding): boolean =>
      !failure &&
      hasLasted(
        since.get(idOf(one)),
        one.check === 'unseen_spend' && one.name === provider ? KEY_IDENTIFICATION_WAIT : 0,
      );
    const gaps = [
      ...found.filter((one) => open.has(idOf(one)) || isConfirmed(one)),
      ...openFindings.filter(
        (one) =>
          !present.has(idOf(one)) && (failure || !hasLasted(absentSince.get(idOf(one)), RESOLVE_AFTER)),
      ),
    ];
    if (!failure || !(failure.isRefusal || hasLasted(failure.since))) return gaps;
    const message = `${nameProvider(provider)}'s bill is not being watched: ${failure.message}.`;
    const mend = failure.isRefusal
      ? `Check that bills.watch.${provider} has an admin key, and the right url.`
      : 'It is tried again at each interval.';
    return [...gaps, { check: 'bill_unavailable', name: provider, provider, message, mend, cost: 0 }];
  }

  async #poll(
    provider: WatchedProvider,
    access: Access,
    openFindings: readonly BillFinding[],
  ): Promise<void> {
    const { config, now, log, signal } = this.#context;
    const progress = this.#progressOf(provider, access);
    const { interval } = config().bills.watch;
    progress.fetchAt = now() + interval;
    try {
      const found = await this.#compare(provider, access, openFindings, progress);
      if (progress.failure) log.info(`${nameProvider(provider)}'s bill is being watched again.`);
      const since = new Map(found.map((one) => [idOf(one), progress.since.get(idOf(one)) ?? now()]));
      const absent = openFindings.map(idOf).filter((id) => !since.has(id));
      const absentSince = new Map(absent.map((id) => [id, progress.absentSince.get(id) ?? now()]));
      Object.assign(progress, { found, since, absentSince, failure: undefined });
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof FetchFailure)) throw error;
      const { message, isRefusal, wait = 0 } = error;
      if (message !== progress.failure?.message)
        log.warn(`${nameProvider(provider)}'s bill was not fetched: ${message}.`);
      progress.failure = { since: progress.failure?.since ?? now(), message, isRefusal };
      progress.fetchAt = now() + Math.max(interval, Math.min(wait, MAX_RETRY_AFTER));
    }
  }

  async #compare(
    provider: WatchedProvider,
    access: Access,
    openFindings: readonly BillFinding[],
    progress: Progress,
  ): Promise<BillFinding[]> {
    const { config, now, ask, signal } = this.#context;
    const { bills: settings, processors } = config();
    const period = periodAt(now(), settings);
    const { finalUntil, to } = period;
    const statements = await fetchBill(provider, access, period, signal);
    const query = { ...queryFor([], settings), from: period.from, to };
    const counted = countedOf(await ask<Report>('report', query), await ask<Senders>('senders', query));
    const card = new RateCard(processors.genai.prices);
    // We saw only part of the day of our first span, so it is left out.
    const from = Math.min(...counted.days) + DAY;
    const [analysis] = analyse({ statements, notes: [] }, counted, {
      settings,
      card,
      from,
      comparesAll: true,
    }).providers;
    if (!analysis) return [];
    const final = onDays(analysis, (day) => day < finalUntil);
    const { billed_usd, counted_usd } = totalsOf([final]);
    const causes = Object.entries(causesOf([final])).filter(([, nanos]) => Math.abs(nanos) >= HALF_A_CENT);
    progress.coverage = {
      provider,
      ...(final.days.length > 0 && {
        billed_usd,
        counted_usd,
        causes: causes.map(([cause, nanos]) => ({ cause, usd: toUsd(nanos) })),
      }),
    };
    return judge(analysis, { settings: settings.watch, period, counted, card, openFindings });
  }
}

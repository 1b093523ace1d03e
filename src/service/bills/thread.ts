// Compares bills with the stored spend, off the thread that acknowledges spans. It answers one request and ends.
import { Readable } from 'node:stream';
import { parentPort, workerData } from 'node:worker_threads';
import Database from 'better-sqlite3';
import type { Config } from '../../config/schema.ts';
import { formatTime } from '../../core/records/time.ts';
import type { Bills } from '../../input/bill-files/bill.ts';
import { readBills } from '../../input/bill-files/index.ts';
import { runReport } from '../../storage/view/read/report.ts';
import { readSenders } from '../../storage/view/read/senders.ts';
import { Failure } from '../../support/errors.ts';
import { analyse } from './analysis.ts';
import { countedOf, queryFor } from './counted.ts';
import { fetchBill, FetchFailure, periodAt, watchedIn } from './fetch.ts';
import { RateCard } from './rates.ts';
import { reconcile } from './reconcile.ts';
import type { Reconciliation, WatchedBills } from './result.ts';
import { nameProvider } from './wording.ts';

export interface Upload {
  files: { name: string; modified: number; bytes: ArrayBuffer }[];
  provider: string | undefined;
}

export interface ReconcileRequest {
  viewPath: string;
  config: Config;
  wall: number;
  streamTime: number;
  /** With none, the watched bills are fetched. */
  upload?: Upload;
}

export type Reply = { json: string } | { refusal: readonly string[] };

const { viewPath, config, wall, streamTime, upload } = workerData as ReconcileRequest;

function reconcileWithView(bills: Bills, provider?: string): Reconciliation {
  const query = queryFor(bills.statements, config.bills);
  const database = new Database(viewPath, { readonly: true, fileMustExist: true });
  const counted = countedOf(
    runReport(database, config, query),
    readSenders({ database, config, now: streamTime }, query),
  );
  database.close();
  const card = new RateCard(config.processors.genai.prices);
  return reconcile(analyse(bills, counted, { settings: config.bills, card, provider }), counted, card);
}

async function reconcileUpload({ files, provider }: Upload): Promise<Reconciliation> {
  const exports = files.map(({ name, modified, bytes }) => ({
    source: name,
    asOf: Math.min(wall, modified),
    open: () => Readable.from([Buffer.from(bytes)]),
  }));
  return reconcileWithView(await readBills(exports), provider);
}

async function reconcileWatched(): Promise<WatchedBills> {
  const [watched, period] = [watchedIn(config.bills), periodAt(wall, config.bills)];
  const failures: string[] = [];
  const fetched = await Promise.all(
    watched.map(([provider, access]) =>
      fetchBill(provider, access, period, new AbortController().signal).catch((error: unknown) => {
        if (!(error instanceof FetchFailure)) throw error;
        failures.push(`${nameProvider(provider)}'s bill was not fetched: ${error.message}.`);
        return [];
      }),
    ),
  );
  const statements = fetched.flat().filter(({ buckets }) => buckets.length > 0);
  return {
    watched: watched.map(([provider]) => provider),
    fetched_at: formatTime(wall),
    failures,
    reconciliation: statements.length > 0 ? reconcileWithView({ statements, notes: [] }) : null,
  };
}

async function reply(): Promise<void> {
  try {
    const answer = await (upload ? reconcileUpload(upload) : reconcileWatched());
    parentPort?.postMessage({ json: JSON.stringify(answer) } satisfies Reply);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    parentPort?.postMessage({ refusal: error.lines } satisfies Reply);
  }
}

void reply();

import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Config } from '../../config/schema.ts';
import { MINUTE } from '../../core/records/time.ts';
import { Unavailable, UsageError } from '../../support/errors.ts';
import type { QueryName, QueryOf } from './queries.ts';
import { NotFound } from './read/query.ts';
import { HalfRepriced } from './read/repricing.ts';

/** Two, so that one long report leaves the console a thread. */
const MAX_THREADS = 2;
const MAX_WAITING = 256;
/** An idle thread ends, and gives its memory back. */
const IDLE_TIME = MINUTE;

export interface Request {
  name: QueryName;
  query: QueryOf<QueryName>;
  config: Config;
  now: number;
}

export interface Reply {
  text: string;
  fault?: keyof typeof FAULTS;
}

const FAULTS = { missing: NotFound, usage: UsageError, mixed: HalfRepriced, internal: Error };

export interface Readers {
  /** A request whose `signal` aborts while it waits is never run. */
  ask(request: Request, signal?: AbortSignal): Promise<string>;
  stop(): Promise<void>;
}

/** Answers queries on threads that start when they are needed. */
export function createReaders(path: string): Readers {
  const idle = new Map<Worker, NodeJS.Timeout>();
  const waiting: (() => void)[] = [];
  const exits = new Set<Promise<unknown>>();
  let busy = 0;
  let stopped = false;

  function retire(worker: Worker): void {
    clearTimeout(idle.get(worker));
    idle.delete(worker);
    worker.postMessage('close');
  }

  function take(): Worker {
    // The one that worked last, so that a series of single queries lets the other end.
    const last = [...idle.keys()].at(-1);
    if (last) {
      clearTimeout(idle.get(last));
      idle.delete(last);
      return last;
    }
    const worker = new Worker(new URL('./reader-thread.js', import.meta.url), { workerData: path });
    const exit: Promise<unknown> = new Promise((resolve) => worker.once('exit', resolve)).then(() =>
      exits.delete(exit),
    );
    exits.add(exit);
    return worker;
  }

  async function run(request: Request): Promise<string> {
    const worker = take();
    worker.postMessage(request);
    const [{ text, fault }] = (await once(worker, 'message')) as [Reply];
    if (stopped) retire(worker);
    else idle.set(worker, setTimeout(retire, IDLE_TIME, worker));
    if (fault) throw new FAULTS[fault](text);
    return text;
  }

  return {
    async ask(request, signal) {
      if (waiting.length >= MAX_WAITING) throw new Unavailable('Too many queries are waiting; try again.');
      if (busy < MAX_THREADS) busy++;
      else await new Promise<void>((resolve) => waiting.push(resolve));
      try {
        if (stopped || signal?.aborted) throw new Unavailable('The query was given up.');
        return await run(request);
      } finally {
        const next = waiting.shift();
        if (next) next();
        else busy--;
      }
    },
    async stop() {
      stopped = true;
      for (const worker of idle.keys()) retire(worker);
      await Promise.all(exits);
    },
  };
}

import { Worker } from 'node:worker_threads';
import { type BirpcReturn, createBirpc } from 'birpc';
import type { Config } from '../../config/schema.ts';
import type { EngineCalls, HostCalls } from './worker.ts';

/** Twice V8's own size, which halves the collections of both generations under heavy input. */
const YOUNG_MIB = 96;

export interface EngineThread {
  calls: BirpcReturn<EngineCalls, HostCalls>;
  /** Resolves with the error if the thread fails. Calls that were waiting reject with it. */
  failed: Promise<Error>;
  terminate(): Promise<void>;
}

export function startEngineThread(config: Config, host: HostCalls): EngineThread {
  const worker = new Worker(new URL('./worker.js', import.meta.url), {
    workerData: config,
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_MIB },
  });
  const calls = createBirpc<EngineCalls, HostCalls>(host, {
    post: (message) => worker.postMessage(message),
    on: (listener) => void worker.on('message', listener),
    timeout: -1,
  });
  const failed = new Promise<Error>((resolve) => {
    worker.once('error', (thrown: { message?: string; code?: string }) => {
      // SQLite's errors lose their class, and their message, on the way from the thread.
      const error = thrown instanceof Error ? thrown : new Error(thrown.message ?? thrown.code);
      calls.$close(error);
      resolve(error);
    });
  });
  return { calls, failed, terminate: async () => void (await worker.terminate()) };
}

// Shares the main thread between bulk input and the requests that an agent waits for.
import { setTimeout as sleep } from 'node:timers/promises';

/** In milliseconds. */
const LONGEST_HOLD = 4;

const waiting: (() => void)[] = [];
let urgent: Promise<unknown> | undefined;
let mayHoldFrom = 0;

function runNext(): void {
  const began = performance.now();
  if (urgent && began >= mayHoldFrom) {
    void Promise.race([urgent, sleep(LONGEST_HOLD)]).then(() => {
      // Bulk work keeps half of the time, however many urgent requests come.
      mayHoldFrom = 2 * performance.now() - began;
      setImmediate(runOne);
    });
  } else runOne();
}

function runOne(): void {
  waiting.shift()?.();
  if (waiting.length > 0) setImmediate(runNext);
}

/**
 * Resolves for one caller in each turn of the event loop, so that a short request waits for one piece of bulk work at
 * most. Work that `hasBegun` goes first, which keeps little of it in memory.
 */
export function nextTurn(hasBegun = false): Promise<void> {
  return new Promise((resolve) => {
    if ((hasBegun ? waiting.unshift(resolve) : waiting.push(resolve)) === 1) setImmediate(runNext);
  });
}

/** Holds bulk work back for a moment, so that the thread is free when `work` is done. */
export function urgently<Result>(work: Promise<Result>): Promise<Result> {
  const done = (): void => void (urgent === settled && (urgent = undefined));
  const settled: Promise<void> = work.then(done, done);
  urgent = settled;
  return work;
}

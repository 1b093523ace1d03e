// Shares the main thread between bulk input and the requests that an agent waits for.

const waiting: (() => void)[] = [];

function runNext(): void {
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

import { setFlagsFromString } from 'node:v8';

/** By how many percent a heap may grow before it is collected. Left alone, V8 allows 300. */
const GROWTH = { usual: 120, tight: 30 };
/** Above this much resident memory, collecting often is worth its CPU. */
const TIGHT_FROM = 400 * 2 ** 20;
const CHECK_INTERVAL = 250;

function limitHeapGrowth(): void {
  let present: number | undefined;
  const check = (): void => {
    const wanted = process.memoryUsage.rss() < TIGHT_FROM ? GROWTH.usual : GROWTH.tight;
    if (wanted !== present) setFlagsFromString(`--heap-growing-percent=${(present = wanted)}`);
  };
  check();
  setInterval(check, CHECK_INTERVAL).unref();
}

/** These flags hold for every thread of the process. */
export function tuneGarbageCollector(): void {
  limitHeapGrowth();
  // Parallel scavenging costs more CPU than it saves, and the pauses that it shortens do not matter here.
  setFlagsFromString('--no-parallel-scavenge');
  // After one batch of spans has lived long, V8 would allocate all later ones in the old generation, which is slow to
  // collect.
  setFlagsFromString('--no-allocation-site-pretenuring');
}

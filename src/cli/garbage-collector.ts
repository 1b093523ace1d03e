import { setFlagsFromString } from 'node:v8';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';

/** By how many percent a heap may grow before it is collected. Left alone, V8 allows 300. */
const GROWTH = { usual: 120, tight: 30 };
/** Above this much resident memory, collecting often is worth its CPU. */
const TIGHT_FROM = { local: 400 * 2 ** 20, cluster: 1024 * 2 ** 20 };
/** The bundled commands have their own copy of this module, so a variable would not reach the timer. */
const IN_CLUSTER = 'burnline.in-cluster';
const CHECK_INTERVAL = 250;

function limitHeapGrowth(): void {
  let present: number | undefined;
  const check = (): void => {
    const tightFrom = getEnvironmentData(IN_CLUSTER) ? TIGHT_FROM.cluster : TIGHT_FROM.local;
    const wanted = process.memoryUsage.rss() < tightFrom ? GROWTH.usual : GROWTH.tight;
    if (wanted !== present) setFlagsFromString(`--heap-growing-percent=${(present = wanted)}`);
  };
  check();
  setInterval(check, CHECK_INTERVAL).unref();
}

/** An instance of a cluster has more threads, and needs more memory before any input. */
export function allowClusterMemory(): void {
  setEnvironmentData(IN_CLUSTER, true);
}

/** These flags hold for every thread of the process. */
export function tuneGarbageCollector(): void {
  limitHeapGrowth();
  // Parallel scavenging costs more CPU than it saves, and the pauses that it shortens do not matter here.
  setFlagsFromString('--no-parallel-scavenge');
  // After one batch of spans has lived long, V8 would allocate all later ones in the old generation, which is slow to
  // collect.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // The stages are many small functions, which V8 inlines too little.
  setFlagsFromString('--max-inlined-bytecode-size=1200');
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=3500');
}

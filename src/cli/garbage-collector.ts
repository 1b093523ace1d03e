import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';

/** By how many percent a heap may grow before it is collected. Left alone, V8 allows 300. */
const GROWTH = { usual: 120, large: 80, tight: 30, nearBound: 15 };
const MIB = 2 ** 20;
/** The bundled commands have their own copy of this module, so a variable would not reach the timer. */
const IN_CLUSTER = 'burnline.in-cluster';
const CHECK_INTERVAL = 250;
/** Ordinary input keeps the old generation of the main thread below this. */
const LEFT_OVER = 64 * MIB;

const oldGenerationSize = (): number =>
  getHeapSpaceStatistics().reduce(
    (sum, { space_name, space_used_size }) => (space_name === 'new_space' ? sum : sum + space_used_size),
    0,
  );

/** It also discards the compiled code of the receivers, so it must not happen under ordinary input. */
function collect(): void {
  setFlagsFromString('--expose-gc');
  (runInNewContext('gc') as () => void)();
  setFlagsFromString('--no-expose-gc');
}

/** Collecting often is worth its CPU near a bound: 512 MiB for any flood, and 1 GiB for a large fleet. */
function growthAt(residentMib: number): number {
  if (getEnvironmentData(IN_CLUSTER)) return residentMib < 1024 ? GROWTH.usual : GROWTH.tight;
  if (residentMib < 320) return GROWTH.usual;
  if (residentMib <= 475) return GROWTH.tight;
  if (residentMib <= 512) return GROWTH.nearBound;
  return residentMib < 768 ? GROWTH.large : GROWTH.tight;
}

function limitHeapGrowth(): void {
  let present: number | undefined;
  let collected = 0;
  const check = (): void => {
    const wanted = growthAt(process.memoryUsage.rss() / MIB);
    if (wanted !== present) setFlagsFromString(`--heap-growing-percent=${(present = wanted)}`);
    // What a huge request leaves in this thread's heap would stay there, while the engine needs the room for its spans.
    const used = oldGenerationSize();
    collected = Math.min(collected, used);
    if (wanted > GROWTH.tight || used < Math.max(LEFT_OVER, 2 * collected)) return;
    collect();
    collected = oldGenerationSize();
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
  // A share of a small heap is so little room that a busy thread would collect every second or two.
  setFlagsFromString('--initial-old-space-size=128');
  // Parallel scavenging costs more CPU than it saves, and the pauses that it shortens do not matter here.
  setFlagsFromString('--no-parallel-scavenge');
  // More threads mark no faster for the CPU that they take, and would crowd out the one that acknowledges.
  setFlagsFromString('--concurrent-marking-max-worker-num=1');
  // After one batch of spans has lived long, V8 would allocate all later ones in the old generation, which is slow to
  // collect.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // The stages are many small functions, which V8 inlines too little.
  setFlagsFromString('--max-inlined-bytecode-size=1200');
  setFlagsFromString('--max-inlined-bytecode-size-cumulative=3500');
}

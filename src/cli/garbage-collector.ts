import { setFlagsFromString } from 'node:v8';

/** These flags hold for every thread of the process. */
export function tuneGarbageCollector(): void {
  // Left alone, V8 lets each thread's heap grow to four times what it holds before it collects.
  setFlagsFromString('--heap-growing-percent=40');
  // Parallel scavenging costs more CPU than it saves, and the pauses that it shortens do not matter here.
  setFlagsFromString('--no-parallel-scavenge');
  // After one batch of spans has lived long, V8 would allocate all later ones in the old generation, which is slow to
  // collect.
  setFlagsFromString('--no-allocation-site-pretenuring');
}

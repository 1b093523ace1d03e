// A test's process lives for seconds, and V8 would spend a quarter of them on optimising code that hardly runs again.
import { setFlagsFromString } from 'node:v8';

/** Later versions of Node.js have a cheaper compiler for such code, and no such flag. */
export const SHORT_RUN_FLAGS = process.version.startsWith('v20.') ? ['--interrupt-budget=500000'] : [];

export const tuneForShortRuns = () => SHORT_RUN_FLAGS.forEach((flag) => setFlagsFromString(flag));

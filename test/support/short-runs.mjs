// A test's process lives for seconds, and V8 would spend a quarter of them on optimising code that hardly runs again.
// Run as a script, this saves the bundles' bytecode for the flags that tests use.
import { readdirSync } from 'node:fs';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';

/** Later versions of Node.js have a cheaper compiler for such code, and no such flag. */
export const SHORT_RUN_FLAGS = process.version.startsWith('v20.') ? ['--interrupt-budget=500000'] : [];

export const tuneForShortRuns = () => SHORT_RUN_FLAGS.forEach((flag) => setFlagsFromString(flag));

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { tuneGarbageCollector } = await import('../../dist/cli/garbage-collector.js');
  const { saveBytecode } = await import('../../dist/support/bundles.js');
  tuneForShortRuns();
  tuneGarbageCollector();
  for (const file of readdirSync(new URL('../../dist/bundles', import.meta.url)))
    if (file.endsWith('.js') && file !== 'execute.js') saveBytecode(basename(file, '.js'));
}

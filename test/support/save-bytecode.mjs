// Saves the bytecode of the threads' bundles a second time, for the flags that tests use. Without it they start slower.
import { readdirSync } from 'node:fs';
import { basename } from 'node:path';
import { tuneGarbageCollector } from '../../dist/cli/garbage-collector.js';
import { saveBytecode } from '../../dist/support/bundles.js';
import { tuneForShortRuns } from './short-runs.mjs';

tuneForShortRuns();
tuneGarbageCollector();
for (const file of readdirSync(new URL('../../dist/bundles', import.meta.url)))
  if (file.endsWith('.js') && file !== 'execute.js') saveBytecode(basename(file, '.js'));

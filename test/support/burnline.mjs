// The built command line, as the tests start it. Its bundle is loaded first, under the flags of its bytecode.
import '../../dist/cli/execute.js';
import { tuneForShortRuns } from './short-runs.mjs';

tuneForShortRuns();
await import('../../dist/cli/main.js');

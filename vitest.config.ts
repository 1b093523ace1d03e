import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import { NoSkips } from './test/support/no-skips.ts';
import { SHORT_RUN_FLAGS } from './test/support/short-runs.mjs';

/** These take minutes, much of it spent waiting, so the others run beside them. */
const LONGEST = /(cluster\/(exactly-once|service)|guard\/python|e2e\/crashes|kafka\/outage)\.test/;
/** These never wait, so they keep every core busy to the end. */
const LAST = /test\/(core|view|bills|lines|otlp|migrations)\//;

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => (LONGEST.test(moduleId) ? 0 : LAST.test(moduleId) ? 2 : 1);
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

/** `npm run test:quick` runs the files that need no build and no other program, except the slowest of them. */
const QUICK = {
  include: [
    'test/{bills,catalogue,core,files,hosts,lines,migrations,otlp,store,view}/**/*.test.ts',
    'test/{layers,cli/limits-csv,config/reload,docs/pages,docs/settings,inspect/mends}.test.ts',
    'test/exporters/{file,pagerduty,route,slack,webhook}.test.ts',
    'test/guard/{guard,reserve}.test.ts',
  ],
  exclude: [
    'test/{hosts,store}/{localhost,integrity,migration,forget}.test.ts',
    'test/core/detectors/{learned/*,shards,from-config,hard-series,behaviour}.test.ts',
    'test/core/tasks/{loops,large-traces,sides,properties}.test.ts',
    'test/core/{anomalies/invariants,budgets/reservations,budgets/clocks}.test.ts',
    'test/{bills/watch,bills/causes,lines/as-spans,view/recount,view/reprice,view/report}.test.ts',
  ],
  maxWorkers: '100%',
};

export default defineConfig(({ mode }) => ({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/shared-broker.ts'],
    reporters: ['default', ...(process.env.CI ? [new NoSkips()] : [])],
    sequence: { sequencer: LongestFirst },
    // These only end a hang: no test asserts on speed.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // Many tests wait for another process, so there are more workers than a small machine has cores.
    maxWorkers: 5,
    // Fewer collections, each on one thread, take less CPU.
    execArgv: [...SHORT_RUN_FLAGS, '--max-semi-space-size=64', '--no-parallel-scavenge'],
    // Loading the source again for each file would take minutes.
    isolate: false,
    experimental: { fsModuleCache: true },
    ...(mode === 'quick' && QUICK),
  },
}));

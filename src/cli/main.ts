#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { Failure, UsageError } from '../support/errors.ts';
import { printable } from '../support/terminal.ts';
import { addAnomaliesCommands } from './anomalies.ts';
import { addClusterCommands } from './cluster.ts';
import { addDemoCommands } from './demo.ts';
import { addExportersCommands } from './exporters.ts';
import { addImportCommands } from './import.ts';
import { addInspectCommands } from './inspect.ts';
import { addReplayCommands } from './replay.ts';
import { addReportCommands } from './report.ts';
import { addRunCommands } from './run.ts';
import { addSteerCommands } from './steer.ts';
import { addTestCommands } from './test.ts';

const program = new Command('burnline')
  .description('Prices GenAI spans, finds cost anomalies in agent fleets and stops runaways.')
  .version((createRequire(import.meta.url)('../../package.json') as { version: string }).version)
  .exitOverride();

for (const add of [
  addRunCommands,
  addDemoCommands,
  addReplayCommands,
  addReportCommands,
  addInspectCommands,
  addImportCommands,
  addTestCommands,
  addAnomaliesCommands,
  addSteerCommands,
  addExportersCommands,
  addClusterCommands,
]) {
  add(program);
}

// A reader that has seen enough, such as `head`, is no error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  if (program.args[0] !== 'run') process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else if (error instanceof Failure) {
    for (const line of error.lines) process.stderr.write(`burnline: ${printable(line)}\n`);
    process.exitCode = error instanceof UsageError ? 2 : 1;
  } else throw error;
}

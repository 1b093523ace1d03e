import { CommanderError } from 'commander';
import { Failure, messageOf, UsageError } from '../support/errors.ts';
import { printable } from '../support/terminal.ts';
import { createProgram } from './program.ts';

/** The errors of better-sqlite3 after an install that ran no scripts, or a change of Node.js. */
const NO_SQLITE = /Could not locate the bindings file|NODE_MODULE_VERSION/;

/** Runs the command that the process's arguments name, and sets the exit code. */
export async function execute(): Promise<void> {
  const program = createProgram();

  // A closed pipe, as with `head`, is no error. The service keeps running without its stdout.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
    if (program.args[0] !== 'run') process.exit();
  });

  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else if (NO_SQLITE.test(messageOf(error))) {
      process.stderr.write(
        'burnline: better-sqlite3 has no binary for this Node.js. Where burnline is installed, ' +
          'run `npm rebuild better-sqlite3`, and allow its install script.\n',
      );
      process.exitCode = 1;
    } else if (error instanceof Failure) {
      for (const line of error.lines) process.stderr.write(`burnline: ${printable(line)}\n`);
      process.exitCode = error instanceof UsageError ? 2 : 1;
    } else throw error;
  }
}

// Lets `npm start` and `npm test` work alone on a fresh clone, or after a pull.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  // Installing runs `prepare`, which builds.
  execSync('npm ci --include=dev', { stdio: ['ignore', 2, 2] });
} else {
  await import('./build.mjs');
}

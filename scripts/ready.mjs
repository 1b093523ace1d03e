// Lets `npm start` and `npm test` work alone on a fresh clone, or after a pull. With --no-build, it only installs.
import { execSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const allIn = (folder) => [
  folder,
  ...readdirSync(folder, { recursive: true }).map((name) => join(folder, name)),
];

const INPUTS = ['node_modules/.package-lock.json', 'tsconfig.json', ...allIn('scripts'), ...allIn('src')];
const isBuilt = INPUTS.every((path) => changedAt(path) < changedAt('dist/.built'));

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  // Installing runs `prepare`, which builds.
  execSync('npm ci --include=dev', { stdio: ['ignore', 2, 2] });
} else if (!isBuilt && !process.argv.includes('--no-build')) {
  await import('./build.mjs');
}

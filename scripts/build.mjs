// Compiles the service, then runs each step in scripts/build/.
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const began = new Date();
process.chdir(fileURLToPath(new URL('..', import.meta.url)));
rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '--noCheck'], { stdio: 'inherit' });
chmodSync('dist/cli/main.js', 0o755);
for (const step of existsSync('scripts/build') ? readdirSync('scripts/build').sort() : [])
  await import(`./build/${step}`);
// scripts/ready.mjs builds again when a source file is newer than this.
writeFileSync('dist/.built', '');
utimesSync('dist/.built', began, began);

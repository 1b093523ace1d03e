// Installs what examples/python needs into a cached environment, and prints the path of its interpreter.
import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const REQUIREMENTS = fileURLToPath(new URL('../examples/python/requirements.txt', import.meta.url));
const FOLDER = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'burnline', 'python-example');
const INSTALLED = join(FOLDER, 'requirements.txt');

export const PYTHON = join(FOLDER, 'bin', 'python');
export const isInstalled = () =>
  existsSync(INSTALLED) && readFileSync(INSTALLED).equals(readFileSync(REQUIREMENTS));

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  if (!isInstalled()) {
    const stdio = ['ignore', process.stderr, process.stderr];
    execFileSync('python3', ['-m', 'venv', '--clear', FOLDER], { stdio });
    execFileSync(PYTHON, ['-m', 'pip', 'install', '--quiet', '--requirement', REQUIREMENTS], { stdio });
    copyFileSync(REQUIREMENTS, INSTALLED);
  }
  console.log(PYTHON);
}

// Starts a contender, and reads what the kernel has counted for all of its threads. Linux only.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export { freePort } from '../../scripts/free-port.mjs';

const TICKS_PER_SECOND = 100;

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'burnline-bench-'));
  return { folder, remove: () => rmSync(folder, { recursive: true, force: true }) };
}

/** Asks until the answer is truthy. */
export async function until(what, ask, { timeout = 300_000, interval = 500 } = {}) {
  for (const deadline = Date.now() + timeout; Date.now() < deadline; await sleep(interval)) {
    const answer = await ask();
    if (answer) return answer;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

export async function start(command, args, readyText) {
  const child = spawn(command, args, { stdio: ['ignore', 'ignore', 'pipe'] });
  const kill = () => child.kill('SIGKILL');
  process.once('exit', kill);
  const exited = once(child, 'exit').finally(() => process.off('exit', kill));
  let log = '';
  child.stderr.setEncoding('utf8').on('data', (text) => (log = (log + text).slice(-10_000)));
  await until(readyText, () => log.includes(readyText) || child.exitCode !== null, { interval: 50 });
  if (child.exitCode !== null) throw new Error(log);
  const mebibytes = (field) =>
    Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))[1]) /
    1024;
  return {
    pid: child.pid,
    cpuSeconds() {
      const fields = readFileSync(`/proc/${child.pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
      return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
    },
    memory: () => mebibytes('VmRSS'),
    peakMemory: () => mebibytes('VmHWM'),
    kill: () => (kill(), exited),
    stop: () => (child.kill('SIGTERM'), exited),
  };
}

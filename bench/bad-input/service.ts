// A service of our own on loopback, and what Linux says it has used.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const BIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const TICKS_PER_SECOND = 100;

export interface Service {
  http: string;
  grpc: string;
  api: string;
  usage(): { peakMib: number; cpuSeconds: number };
  stop(): Promise<void>;
}

export async function startService(): Promise<Service> {
  const folder = mkdtempSync(join(tmpdir(), 'burnline-bench-'));
  const anyPort = { endpoint: '127.0.0.1:0' };
  const config = {
    receivers: { otlp: { protocols: { http: anyPort, grpc: anyPort } } },
    service: { data_dir: join(folder, 'data'), api: anyPort },
  };
  writeFileSync(join(folder, 'config.yaml'), JSON.stringify(config));
  const child = spawn(process.execPath, [BIN, 'run', '--config', join(folder, 'config.yaml')], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(child, 'exit');
  const kill = (): void => void child.kill('SIGKILL');
  process.once('exit', kill);
  let log = '';
  for await (const line of createInterface({ input: child.stderr })) {
    log += `${line}\n`;
    if (line.includes('burnline is ready')) break;
  }
  child.stderr.resume();
  const [http, grpc, api] = log.match(/http:\/\/127\.0\.0\.1:\d+/g) ?? [];
  if (!http || !grpc || !api) throw new Error(`The service did not start:\n${log}`);
  return {
    http,
    grpc,
    api,
    usage() {
      const peakKib = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'))?.[1];
      const [user, system] = readFileSync(`/proc/${child.pid}/stat`, 'utf8')
        .split(') ')[1]
        .split(' ')
        .slice(11);
      return {
        peakMib: Number(peakKib) / 1024,
        cpuSeconds: (Number(user) + Number(system)) / TICKS_PER_SECOND,
      };
    },
    async stop() {
      process.off('exit', kill);
      kill();
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

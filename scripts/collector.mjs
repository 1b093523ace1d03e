// Builds an OpenTelemetry Collector from collector-manifest.yaml, once, and prints its path. It needs Go.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';

const BUILDER = 'go.opentelemetry.io/collector/cmd/builder@v0.165.0';

const manifest = parse(readFileSync(new URL('collector-manifest.yaml', import.meta.url), 'utf8'));
const key = createHash('sha256').update(JSON.stringify(manifest)).digest('hex').slice(0, 12);
const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'burnline');

/** Where the Collector is once it has been built. */
export const COLLECTOR = join(cache, `collector-${key}`, 'otelcol');

function build() {
  mkdirSync(dirname(COLLECTOR), { recursive: true });
  const work = mkdtempSync(join(dirname(COLLECTOR), 'build-'));
  const run = (command, ...args) =>
    execFileSync(command, args, { cwd: work, stdio: ['ignore', 2, 2], env: { ...process.env, GOBIN: work } });
  try {
    const dist = { ...manifest.dist, output_path: join(work, 'out') };
    writeFileSync(join(work, 'manifest.yaml'), JSON.stringify({ ...manifest, dist }));
    run('go', 'install', BUILDER);
    run(join(work, 'builder'), '--config', 'manifest.yaml');
    renameSync(join(dist.output_path, dist.name), COLLECTOR);
  } catch (error) {
    console.error(error.syscall === 'spawnSync go' ? 'Building the Collector needs Go.' : error.message);
    process.exitCode = 1;
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  if (!existsSync(COLLECTOR)) build();
  if (existsSync(COLLECTOR)) console.log(COLLECTOR);
}

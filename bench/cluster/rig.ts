// Instances of the built service that form one cluster on real brokers. The tests use it too.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { freePorts } from '../../scripts/free-port.mjs';
import { hostClock } from '../../test/support/host-clock.ts';
import { BIN, NODE_FLAGS } from '../speed/burnline.ts';

/** Retries a check until it stops throwing. */
export async function until(check, timeout = 150_000, interval = 200) {
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(interval);
  }
}

/** Of all its threads. Linux counts in hundredths of a second. */
export function cpuSecondsOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
  return (Number(fields[11]) + Number(fields[12])) / 100;
}

export class Instance {
  log = '';
  /** More of the environment, and the build to run. */
  env = {};
  bin = BIN;
  #child;
  #files;

  constructor(folder, files, [otlp, api]) {
    this.dataDir = join(folder, 'data');
    this.otlp = `http://127.0.0.1:${otlp}`;
    this.api = `http://127.0.0.1:${api}`;
    this.file = join(folder, 'own.yaml');
    this.#files = [...files, join(folder, 'ports.yaml'), this.file];
    const receivers = { otlp: { protocols: { http: { endpoint: `127.0.0.1:${otlp}` } } } };
    const service = { data_dir: this.dataDir, api: { endpoint: `127.0.0.1:${api}` } };
    writeFileSync(this.#files.at(-2), stringify({ receivers, service }));
    this.configure({});
  }

  get pid() {
    return this.#child.pid;
  }

  get isRunning() {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }

  /** The shards that it holds, such as `tasks.0`. */
  get jobs() {
    return readdirSync(join(this.dataDir, 'shards')).map((file) => file.replace(/\.db$/, ''));
  }

  get configArguments() {
    return this.#files.flatMap((file) => ['--config', file]);
  }

  /** Settings of its own, over those of the cluster. */
  configure(config) {
    writeFileSync(this.file, stringify(config));
  }

  /** Rejects with its log if it exits instead. */
  async start() {
    const child = spawn(process.execPath, [...NODE_FLAGS, this.bin, 'run', ...this.configArguments], {
      stdio: ['ignore', 'ignore', 'pipe'],
      env: { ...process.env, ...this.env },
    });
    const from = this.log.length;
    this.#child = child;
    await new Promise((resolve, reject) => {
      child.stderr.setEncoding('utf8').on('data', (text) => {
        if ((this.log += text).includes('burnline is ready', from)) resolve();
      });
      child.once('close', (code) => reject(new Error(`It exited with ${code}:\n${this.log.slice(from)}`)));
    });
    return this;
  }

  signal(name) {
    this.#child.kill(name);
  }

  /** Gives the exit code. */
  async stop(signal = 'SIGTERM') {
    if (!this.isRunning) return this.#child?.exitCode;
    this.#child.kill(signal);
    return (await once(this.#child, 'close'))[0];
  }

  async get(path) {
    return (await fetch(this.api + path, { signal: AbortSignal.timeout(20_000) })).json();
  }

  post(path, body) {
    const headers = { 'content-type': 'application/json' };
    return fetch(this.api + path, { method: 'POST', headers, body: JSON.stringify(body) });
  }

  send(body, timeout = 20_000) {
    const headers = { 'content-type': 'application/x-protobuf' };
    return fetch(`${this.otlp}/v1/traces`, {
      method: 'POST',
      headers,
      body,
      signal: AbortSignal.timeout(timeout),
    });
  }
}

export class Rig {
  id = `cluster-${randomBytes(4).toString('hex')}`;
  instances = [];
  /** The build that the instances run. */
  bin = BIN;
  #env = {};
  #folder = mkdtempSync(join(tmpdir(), 'burnline-cluster-'));
  #file = join(this.#folder, 'cluster.yaml');

  /** `cluster` holds the keys of `service.cluster`, and `configOf(id)` gives the other sections. Without `brokers` it is no cluster. */
  constructor(brokers, cluster = {}, configOf = () => ({})) {
    const { service, ...sections } = configOf(this.id);
    this.brokers = brokers;
    this.config = {
      exporters: { kafka: { brokers, topic: `${this.id}.anomalies` } },
      ...sections,
      service: { ...service, ...(brokers && { cluster: { brokers, id: this.id, ...cluster } }) },
    };
    writeFileSync(this.#file, stringify(this.config));
    process.once('exit', this.#killAll);
  }

  get running() {
    return this.instances.filter(({ isRunning }) => isRunning);
  }

  /** The wall clock of the instances that are added from now on. */
  setClock(time) {
    this.#env = hostClock(time, this.#folder).env;
  }

  /** An instance that has not been started. */
  async add(config = {}) {
    const instance = new Instance(
      mkdtempSync(join(this.#folder, 'instance-')),
      [this.#file],
      await freePorts(2),
    );
    instance.configure(config);
    instance.env = this.#env;
    instance.bin = this.bin;
    this.instances.push(instance);
    return instance;
  }

  async start(count) {
    const added = await Promise.all(Array.from({ length: count }, async () => (await this.add()).start()));
    await this.settled();
    return added;
  }

  /** Resolves once these instances are the whole cluster, and their views are fresh. */
  settled(members = this.running) {
    return until(async () => {
      for (const instance of members) {
        const instances = [...instance.log.matchAll(/instances=(\d+)/g)].at(-1)?.[1];
        const { behind } = await instance.get('/v1/status');
        if (Number(instances) !== members.length || behind) throw new Error(`Not settled:\n${instance.log}`);
      }
    });
  }

  async close() {
    process.off('exit', this.#killAll);
    await Promise.all(this.instances.map((instance) => instance.stop('SIGKILL')));
    rmSync(this.#folder, { recursive: true, force: true });
  }

  #killAll = () => this.running.forEach((instance) => instance.signal('SIGKILL'));
}

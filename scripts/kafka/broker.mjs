// Real Kafka brokers on loopback, for tests and benchmarks. It needs Java 17 and Maven.
// `node scripts/kafka/broker.mjs [PORT]` runs one until Ctrl-C; with `--fetch` it only gets the jars.
import { execFile, execFileSync, spawn, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { freePorts } from '../free-port.mjs';

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'burnline');
const JARS = join(CACHE, 'kafka-4.4.0');
const SMALL_JVM = ['-Xmx512m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1'];
const START_TIMEOUT = 170_000;

const runs = (command) => spawnSync(command, ['--version'], { stdio: 'ignore' }).status === 0;

export const canRunKafka = () => runs('java') && (existsSync(JARS) || runs('mvn'));

export function fetchJars() {
  if (existsSync(JARS)) return JARS;
  mkdirSync(CACHE, { recursive: true });
  const partial = mkdtempSync(`${JARS}.`);
  const pom = fileURLToPath(new URL('pom.xml', import.meta.url));
  try {
    const goal = ['dependency:copy-dependencies', `-DoutputDirectory=${partial}`];
    execFileSync('mvn', ['-q', '-B', '-f', pom, ...goal], { stdio: ['ignore', 2, 2] });
    if (!existsSync(JARS)) renameSync(partial, JARS);
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
  return JARS;
}

/** The arguments of `java` that put Kafka's broker and client on the class path. */
const javaArguments = (...more) => [...SMALL_JVM, '-cp', [join(fetchJars(), '*'), ...more].join(delimiter)];

/** Runs a command of Tool.java, and gives the lines that it prints. */
export async function javaClient(brokers, command, input = '') {
  const tool = fileURLToPath(new URL('Tool.java', import.meta.url));
  const options = { maxBuffer: 2 ** 30, timeout: START_TIMEOUT };
  const running = promisify(execFile)(
    'java',
    [...javaArguments(), tool, brokers.join(','), ...command],
    options,
  );
  running.child.stdin.end(input);
  return (await running).stdout.split('\n').filter(Boolean);
}

class Broker {
  #file;
  #child;

  constructor(file, port) {
    this.#file = file;
    this.address = `127.0.0.1:${port}`;
  }

  get pid() {
    return this.#child?.pid;
  }

  async start() {
    const child = (this.#child = spawn('java', [
      ...javaArguments(dirname(this.#file)),
      'kafka.Kafka',
      this.#file,
    ]));
    const kill = () => child.kill('SIGKILL');
    const timer = setTimeout(kill, START_TIMEOUT);
    process.once('exit', kill);
    child.once('exit', () => process.off('exit', kill));
    let log = '';
    await new Promise((resolve, reject) => {
      child.stdout.resume();
      child.stderr.on('data', (text) => {
        if ((log = log.slice(-8000) + text).includes('Kafka Server started')) resolve();
      });
      child.once('close', () => reject(new Error(`Kafka did not start:\n${log}`)));
    }).finally(() => clearTimeout(timer));
  }

  /** Keeps its data and its ports, so that it can be started again. */
  async stop(signal = 'SIGKILL') {
    if (this.#child?.kill(signal)) await once(this.#child, 'exit');
  }
}

/**
 * Starts `nodes` brokers, the first of which is also the controller. `properties` go over the defaults,
 * `listeners` are added to the plain one, and `format` holds further arguments for the storage tool.
 * `policy` names a class in this folder that checks each new topic.
 */
export async function startKafka({
  nodes = 1,
  port,
  properties = {},
  listeners = [],
  format = [],
  policy,
} = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'burnline-kafka-'));
  if (policy) {
    const source = fileURLToPath(new URL(`${policy}.java`, import.meta.url));
    await promisify(execFile)('javac', ['-proc:none', '-cp', join(fetchJars(), '*'), '-d', folder, source]);
  }
  const [controllerPort, ...ports] = await freePorts(nodes + 1);
  if (port) ports[0] = port;
  // The storage tool would take a leading dash for an option.
  const clusterId = `A${randomBytes(16).toString('base64url').slice(1)}`;
  const replicas = Math.min(nodes, 3);
  const brokers = await Promise.all(
    ports.map(async (own, index) => {
      const controller = index === 0 ? [`CONTROLLER://127.0.0.1:${controllerPort}`] : [];
      const settings = {
        'process.roles': index === 0 ? 'broker,controller' : 'broker',
        'node.id': index + 1,
        'log.dirs': join(folder, `data-${index}`),
        listeners: [`PLAINTEXT://127.0.0.1:${own}`, ...controller, ...listeners].join(','),
        'controller.listener.names': 'CONTROLLER',
        'controller.quorum.voters': `1@127.0.0.1:${controllerPort}`,
        'default.replication.factor': replicas,
        'min.insync.replicas': Math.min(replicas, 2),
        'offsets.topic.replication.factor': replicas,
        'offsets.topic.num.partitions': nodes,
        'transaction.state.log.replication.factor': replicas,
        'transaction.state.log.min.isr': Math.min(replicas, 2),
        'transaction.state.log.num.partitions': nodes,
        'transaction.abort.timed.out.transaction.cleanup.interval.ms': 1000,
        'group.initial.rebalance.delay.ms': 0,
        'group.min.session.timeout.ms': 1000,
        'log.cleaner.backoff.ms': 500,
        'log.cleaner.dedupe.buffer.size': 8 * 2 ** 20,
        'auto.create.topics.enable': false,
        ...(policy && { 'create.topic.policy.class.name': policy }),
        ...properties,
      };
      const file = join(folder, `server-${index}.properties`);
      writeFileSync(
        file,
        Object.entries(settings)
          .map(([key, value]) => `${key}=${value}\n`)
          .join(''),
      );
      const tool = ['kafka.tools.StorageTool', 'format', '-t', clusterId, '-c', file, ...format];
      await promisify(execFile)('java', [...javaArguments(folder), ...tool]);
      return new Broker(file, own);
    }),
  );
  const stop = async () => {
    await Promise.all(brokers.map((broker) => broker.stop()));
    rmSync(folder, { recursive: true, force: true });
  };
  try {
    await Promise.all(brokers.map((broker) => broker.start()));
  } catch (error) {
    await stop();
    throw error;
  }
  return { brokers: brokers.map(({ address }) => address), nodes: brokers, folder, stop };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  if (process.argv[2] === '--fetch') console.log(fetchJars());
  else {
    const kafka = await startKafka({ port: Number(process.argv[2]) });
    console.log(kafka.brokers[0]);
    await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
    await kafka.stop();
  }
}

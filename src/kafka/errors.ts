import { setTimeout as sleep } from 'node:timers/promises';
import { SECOND } from '../core/records/time.ts';
import { Failure, messageOf } from '../support/errors.ts';
import type { Log } from '../support/log.ts';
import type { ConnectionSettings } from '../config/sections/kafka.ts';

/** At start-up, a broker gets this long to answer. */
export const STARTUP_TIMEOUT = 5 * SECOND;
/** A new Kafka cluster creates its own topics when a coordinator is first asked for. */
export const COORDINATOR_TIMEOUT = 30 * SECOND;

const FIRST_WAIT = 10;
const LONGEST_WAIT = SECOND;

/** A failed call, worded for an operator. */
export class KafkaError extends Failure {
  /** The broker's name for it, such as `OFFSET_OUT_OF_RANGE`; `UNREACHABLE` where there was no answer. */
  readonly code: string;
  /** The same call may succeed if it is retried. */
  readonly transient: boolean;

  constructor(message: string, code: string, transient: boolean) {
    super(message);
    this.code = code;
    this.transient = transient;
  }
}

interface Thrown extends Error {
  type?: string;
  retriable?: boolean;
  errors?: Thrown[];
  partitions?: { error: Thrown }[];
}

const HUNG_UP = /Closed connection|ECONNRESET|EPIPE|socket disconnected|wrong version number/;

/** A broker that expects other security settings closes the connection with no error. */
function likelyCauseOfHangUp({ tls, auth }: ConnectionSettings): string {
  if (!tls) return `Does the broker need tls${auth ? '' : ' or auth'}`;
  return auth
    ? 'Does the broker speak TLS on this port'
    : 'Does the broker speak TLS on this port, and does it need auth or tls.cert_file';
}

/**
 * `action` completes "Cannot …", such as `read topic otlp_spans`. `hasWorked` says that a call with these settings has
 * succeeded.
 */
export function toKafkaError(
  thrown: unknown,
  action: string,
  settings: ConnectionSettings,
  hasWorked: boolean,
): KafkaError {
  if (thrown instanceof KafkaError) return thrown;
  const outer = thrown as Thrown;
  const { name, type, retriable, message } = outer.errors?.[0] ?? outer.partitions?.[0]?.error ?? outer;
  const kafka = `Kafka at ${settings.brokers.join(', ')}`;
  if (name === 'KafkaJSSASLAuthenticationError') {
    return new KafkaError(`${kafka} refused the login: ${message}`, 'SASL_AUTHENTICATION_FAILED', false);
  }
  if (name === 'KafkaJSServerDoesNotSupportApiKey')
    return new KafkaError(`Cannot ${action}: ${kafka} does not offer that`, 'UNSUPPORTED_VERSION', false);
  if (type === undefined) {
    const guess = !hasWorked && HUNG_UP.test(message) ? ` (${likelyCauseOfHangUp(settings)}?)` : '';
    return new KafkaError(
      `Cannot reach ${kafka}: ${message.replace('Connection error: ', '')}${guess}`,
      'UNREACHABLE',
      true,
    );
  }
  const cause = type.endsWith('AUTHORIZATION_FAILED') ? 'the Kafka user lacks the permission' : message;
  const transient = retriable === true || type === 'CONCURRENT_TRANSACTIONS';
  return new KafkaError(`Cannot ${action}: ${cause} (${type})`, type, transient);
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof KafkaError && codes.includes(error.code);
}

/** Retries after a transient error, for at most `retryFor` milliseconds. */
export async function retrying<Result>(retryFor: number, work: () => Promise<Result>): Promise<Result> {
  const deadline = Date.now() + retryFor;
  for (let wait = FIRST_WAIT; ; wait = Math.min(2 * wait, LONGEST_WAIT)) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof KafkaError && error.transient) || Date.now() + wait > deadline) throw error;
    }
    await sleep(wait);
  }
}

/** Waits, and ends early and quietly on abort. */
export function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  return sleep(Math.max(0, milliseconds), undefined, { signal }).catch(() => {});
}

/** Tries until it succeeds, and gives nothing if the signal aborts first. */
export async function retryUntilAborted<Result>(
  work: () => Promise<Result>,
  onFailure: (error: unknown) => void,
  signal: AbortSignal,
): Promise<Result | undefined> {
  while (!signal.aborted) {
    try {
      return await retrying(LONGEST_WAIT, work);
    } catch (error) {
      if (!signal.aborted) onFailure(error);
    }
    await pause(LONGEST_WAIT, signal);
  }
  return undefined;
}

/** Logs an outage once when it begins and once when it ends, however many callers meet it. */
export class OutageLog {
  readonly #log: Log;
  readonly #subject: string;
  /** The kind of failure that each caller last met. */
  readonly #failing = new Map<string, string>();

  constructor(log: Log, subject: string) {
    this.#log = log;
    this.#subject = subject;
  }

  failed(caller: string, error: unknown): void {
    const kind = error instanceof KafkaError && error.transient ? 'transient' : messageOf(error);
    if (![...this.#failing.values()].includes(kind)) {
      this.#log.warn(`${this.#subject}: ${messageOf(error)}. It keeps trying.`);
    }
    this.#failing.set(caller, kind);
  }

  recovered(caller: string): void {
    if (this.#failing.delete(caller) && this.#failing.size === 0)
      this.#log.info(`${this.#subject} works again.`);
  }

  /** Call this when a caller stops, so that its last failure does not keep the outage open. */
  forget(caller: string): void {
    this.#failing.delete(caller);
  }
}

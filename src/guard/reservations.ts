// Holds money in the service's budgets for each call, and settles it.
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Dimensions } from '../core/records/dimensions.ts';
import { HOUR, SECOND } from '../core/records/time.ts';
import type { ReserveSettings } from './options.ts';
import { createPoster, type Poster, type ServiceAddress } from './request.ts';
import type { StopCode } from './stop.ts';
import { parseJson, textAt } from './json.ts';

/** A cluster answers within five seconds, if only with a 503. */
const TIMEOUT = 6 * SECOND;
/** After a timeout, calls go on without asking for this long, so that each does not wait in turn. */
const PAUSE = 5 * SECOND;
const FIRST_RETRY = 20;
const LAST_RETRY = 250;
/**
 * For this long after a call had to wait, new calls wait once too. Otherwise a busy caller would take back the room
 * that its last call freed, and starve the others.
 */
const CONTENDED_FOR = 10 * SECOND;
const MAX_CONTENDED = 1000;
const TICK = 250;
/** A stream that never ends must not hold money for ever. */
const MAX_HOLD = HOUR;
const MAX_UNSENT = 10_000;
const REASONS: readonly StopCode[] = ['used_up', 'reserved', 'unpriced'];

export interface Reservation {
  id: string;
  scope: Dimensions;
  usd: number;
  /** Its task has begun, so a verdict of `stop_spawning` lets it go on. */
  running: boolean;
  /** It was granted, or the answer was lost. */
  mayBeHeld: boolean;
}

export interface Refusal {
  code: StopCode;
  why: string;
}

interface ReservationsOptions extends ServiceAddress, ReserveSettings {
  failClosed: boolean;
  warn(message: string): void;
}

/** The status is 0 when no answer came. */
const isTransient = (status: number): boolean => [0, 408, 429].includes(status) || status >= 500;

export class Reservations {
  readonly #options: ReservationsOptions;
  readonly #poster: Poster;
  readonly #ttl: string;
  readonly #open = new Map<string, { granted: number; extended: number }>();
  readonly #unsent: [path: string, body: object][] = [];
  readonly #contended = new LRUCache<string, true>({ max: MAX_CONTENDED, ttl: CONTENDED_FOR });
  #pausedUntil = 0;
  #isScheduled = false;

  constructor(options: ReservationsOptions) {
    this.#options = options;
    this.#poster = createPoster(options, TIMEOUT);
    this.#ttl = `${Math.round(options.ttlMs)}ms`;
  }

  /** Gives a refusal, or `undefined` if the call may be made or `signal` ended the wait. */
  async request(reservation: Reservation, signal: AbortSignal): Promise<Refusal | undefined> {
    const { failClosed, waitMs, abandoned, url, warn } = this.#options;
    const { id, scope, usd, running } = reservation;
    const asked = {
      id,
      scope,
      usd,
      running,
      ttl: this.#ttl,
      ...(abandoned === 'charge' && { on_expiry: 'commit' }),
    };
    const deadline = performance.now() + waitMs;
    if (!failClosed && performance.now() < this.#pausedUntil) return undefined;
    const wait = (delay: number): Promise<void> =>
      sleep(Math.max(0, Math.min(deadline - performance.now(), delay * (0.5 + Math.random()))), undefined, {
        signal,
      }).catch(() => {});
    const spender = JSON.stringify([scope.agent, scope.customer]);
    const isContended = this.#contended.has(spender);
    if (isContended) await wait(LAST_RETRY);
    for (
      let delay = isContended ? LAST_RETRY : FIRST_RETRY;
      !signal.aborted;
      delay = Math.min(LAST_RETRY, delay * 2)
    ) {
      const { status, body } = await this.#post('', asked);
      if (status >= 200 && status < 300 && textAt(body, 'id') === id) {
        reservation.mayBeHeld = true;
        this.#open.set(id, { granted: performance.now(), extended: performance.now() });
        return void this.#schedule();
      }
      const error = (textAt(body, 'error') ?? 'it gave no reason').replace(/\.$/, '');
      let refusal: Refusal;
      if (status === 402) {
        reservation.mayBeHeld = false;
        refusal = { code: REASONS.find((code) => code === textAt(body, 'reason')) ?? 'stopped', why: error };
      } else {
        reservation.mayBeHeld ||= status === 0 || status >= 500;
        const why = status ? `it answered ${status}: ${error}` : error;
        if (!failClosed)
          return void warn(`No reservation from ${new URL(url).origin}: ${why}. Calls go on without one.`);
        refusal = {
          code: 'unreachable',
          why: `burnline gave no reservation (${why}), and the guard fails closed`,
        };
      }
      if (refusal.code === 'reserved') this.#contended.set(spender, true);
      if (performance.now() >= deadline || !(refusal.code === 'reserved' || isTransient(status)))
        return refusal;
      await wait(delay);
    }
    return undefined;
  }

  /** Commits `usd`, or with none releases. What cannot be sent now is sent later. */
  async settle({ id, mayBeHeld }: Reservation, usd: number | undefined): Promise<void> {
    this.#open.delete(id);
    if (!mayBeHeld) return;
    const [path, body] = usd === undefined ? [`/${id}/release`, {}] : [`/${id}/commit`, { usd }];
    if (performance.now() >= this.#pausedUntil && (await this.#send(path, body))) return;
    if (this.#unsent.length < MAX_UNSENT) this.#unsent.push([path, body]);
    else
      this.#options.warn(
        `Over ${MAX_UNSENT} commits wait for the service. Later calls count by their spans alone.`,
      );
    this.#schedule();
  }

  close(): void {
    this.#open.clear();
    this.#unsent.length = 0;
    this.#poster.close();
  }

  async #post(path: string, body: object): Promise<{ status: number; body: unknown }> {
    try {
      const { status, text } = await this.#poster.post(`/v1/reservations${path}`, body);
      return { status, body: parseJson(text) };
    } catch (error) {
      const { name, code, message } = error as NodeJS.ErrnoException;
      if (name === 'AbortError') this.#pausedUntil = performance.now() + PAUSE;
      return { status: 0, body: { error: name === 'AbortError' ? 'it went silent' : (code ?? message) } };
    }
  }

  /** False if it is worth sending again. */
  async #send(path: string, body: object): Promise<boolean> {
    const { status } = await this.#post(path, body);
    // A reservation whose answer was lost may never have been made.
    if (status >= 400 && status !== 404 && path.endsWith('commit') && !isTransient(status))
      this.#options.warn(`The service answered ${status} to a commit, so the call counts by its span alone.`);
    return !isTransient(status);
  }

  #schedule(): void {
    if (this.#isScheduled || this.#open.size + this.#unsent.length === 0) return;
    this.#isScheduled = true;
    setTimeout(() => void this.#extendAndRetry(), TICK).unref();
  }

  async #extendAndRetry(): Promise<void> {
    const now = performance.now();
    await Promise.all(
      [...this.#open].map(async ([id, times]) => {
        if (now - times.granted > MAX_HOLD) this.#open.delete(id);
        else if (now - times.extended > this.#options.ttlMs / 3)
          if (await this.#send(`/${id}/extend`, { ttl: this.#ttl })) times.extended = now;
      }),
    );
    while (this.#unsent[0] && (await this.#send(...this.#unsent[0]))) this.#unsent.shift();
    this.#isScheduled = false;
    this.#schedule();
  }
}

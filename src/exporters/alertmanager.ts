import { setMaxListeners } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { scopeKey } from '../core/records/dimensions.ts';
import type { AnomalyEvent } from '../core/records/events.ts';
import { MINUTE, SECOND } from '../core/records/time.ts';
import { messageOf } from '../support/errors.ts';
import { type Exporter, type ExporterContext, type Message, Rejected } from './exporter.ts';
import { phaseOf } from './wording.ts';
import { type Alert, alertOf, labelsOf } from './alertmanager-alert.ts';
import { post, type Target } from './http.ts';
import type { AlertmanagerSettings } from '../config/sections/alert-routers.ts';

/** The least time for which an alert stays firing after it was last sent. It lets burnline restart. */
const SHORTEST_LEASE = 15 * MINUTE;
const FIRST_RESEND = 5 * SECOND;
/** A resolution is repeated for this long, for a replica that missed it. */
const RESOLUTION_REPEATS = 5 * MINUTE;
const MAX_REPEATED_RESOLUTIONS = 10_000;
const ALERTS_PER_REQUEST = 200;
const MAX_WAITING_REQUESTS = 100;

/** One Alertmanager. Its requests go one after another, so that a resend never overtakes a resolution. */
class Replica {
  readonly #target: Target;
  #last: Promise<unknown> = Promise.resolve();
  #waiting = 0;

  constructor(endpoint: string, { timeout, headers }: AlertmanagerSettings) {
    const url = new URL(endpoint);
    url.pathname = url.pathname.replace(/(?:\/api\/v2\/alerts)?\/?$/, '/api/v2/alerts');
    this.#target = { url: url.href, timeout, headers, permanent: [400, 422] };
  }

  async send(alerts: readonly Alert[], signal: AbortSignal): Promise<void> {
    if (this.#waiting >= MAX_WAITING_REQUESTS)
      throw new Error(`${new URL(this.#target.url).host} is too slow`);
    this.#waiting++;
    const sent = this.#last.then(async () => {
      for (let start = 0; start < alerts.length; start += ALERTS_PER_REQUEST)
        await post(this.#target, JSON.stringify(alerts.slice(start, start + ALERTS_PER_REQUEST)), signal);
    });
    this.#last = sent.catch(() => {}).finally(() => this.#waiting--);
    await sent;
  }

  async idle(): Promise<void> {
    await this.#last;
  }
}

/**
 * Alertmanager stores nothing, and resolves an alert that is no longer sent. So open anomalies are resent at an
 * interval.
 */
export class AlertmanagerExporter implements Exporter {
  readonly #settings: AlertmanagerSettings;
  readonly #context: ExporterContext;
  readonly #replicas: Replica[];
  readonly #stopping = new AbortController();
  /** The event that each firing alert was made from. */
  #firing: Map<string, AnomalyEvent> | undefined;
  #ended: { alert: Alert; at: number }[] = [];
  /** An event is waiting for a retry. A resend now could deliver a later state before it. */
  #isBehind = false;
  #timer: NodeJS.Timeout;
  #lastError = '';

  constructor(settings: AlertmanagerSettings, context: ExporterContext) {
    this.#settings = settings;
    this.#context = context;
    this.#replicas = settings.endpoints.map((endpoint) => new Replica(endpoint, settings));
    setMaxListeners(this.#replicas.length, this.#stopping.signal);
    this.#timer = this.#resendIn(Math.min(FIRST_RESEND, settings.resend_interval));
  }

  async send(messages: readonly Message[], signal: AbortSignal): Promise<void> {
    const abort = (): void => this.#stopping.abort();
    signal.addEventListener('abort', abort);
    this.#isBehind = true;
    try {
      for (const { body } of messages) await this.#sendEvent(body as AnomalyEvent);
      this.#isBehind = false;
    } catch (error) {
      this.#isBehind = !(error instanceof Rejected);
      throw error;
    } finally {
      signal.removeEventListener('abort', abort);
    }
  }

  async stop(): Promise<void> {
    clearTimeout(this.#timer);
    // Gives the slower replicas a second to finish.
    const deadline = setTimeout(() => this.#stopping.abort(), SECOND);
    await Promise.all(this.#replicas.map((replica) => replica.idle()));
    clearTimeout(deadline);
    this.#stopping.abort();
  }

  /** After a restart, the anomalies that are open are assumed to have been sent. */
  get #lastSent(): Map<string, AnomalyEvent> {
    return (this.#firing ??= this.#stillFiring(new Map()));
  }

  /** A silence stops updates. It does not end an alert that is firing, which would look like a recovery. */
  #stillFiring(sent: ReadonlyMap<string, AnomalyEvent>): Map<string, AnomalyEvent> {
    const events = this.#context.openAnomalies().map((event) => sent.get(event.subject) ?? event);
    return new Map(events.filter(({ data }) => !data.silenced).map((event) => [event.subject, event]));
  }

  async #sendEvent(event: AnomalyEvent): Promise<void> {
    const isResolved = phaseOf(event) === 'resolved';
    const earlier = this.#lastSent.get(event.subject);
    const isSuperseded =
      earlier &&
      Date.parse(earlier.time) <= Date.parse(event.time) &&
      !isDeepStrictEqual(labelsOf(earlier), labelsOf(event));
    // Alertmanager judges by its own clock, which may be a little behind ours.
    const endedAt = Math.min(Date.parse(event.time), Date.now() - SECOND);
    const ended = [...(isSuperseded ? [earlier] : []), ...(isResolved ? [event] : [])].map((over) =>
      alertOf(over, endedAt, this.#settings.trace_url),
    );
    const alerts = isResolved ? ended : [this.#firingAlert(event), ...ended];
    try {
      // One is enough, since replicas share what they have notified. Resends bring the others up to date.
      await Promise.any(this.#replicas.map((replica) => replica.send(alerts, this.#stopping.signal)));
    } catch (error) {
      const { errors } = error as AggregateError;
      throw errors.find((one) => !(one instanceof Rejected)) ?? errors[0];
    }
    if (isResolved) this.#lastSent.delete(event.subject);
    else this.#lastSent.set(event.subject, event);
    this.#ended.push(...ended.map((alert) => ({ alert, at: Date.now() })));
  }

  #firingAlert(event: AnomalyEvent): Alert {
    const lease = Math.max(SHORTEST_LEASE, 4 * this.#settings.resend_interval);
    return alertOf(event, Date.now() + lease, this.#settings.trace_url);
  }

  #resendIn(wait: number): NodeJS.Timeout {
    return setTimeout(() => {
      this.#timer = this.#resendIn(this.#settings.resend_interval);
      if (!this.#isBehind) void this.#resend();
    }, wait).unref();
  }

  async #resend(): Promise<void> {
    this.#firing = this.#stillFiring(this.#lastSent);
    this.#ended = this.#ended
      .filter(({ at }) => Date.now() - at < RESOLUTION_REPEATS)
      .slice(-MAX_REPEATED_RESOLUTIONS);
    const firing = [...this.#firing.values()].map((event) => this.#firingAlert(event));
    // An alert may have ended and begun again. The later entry wins.
    const latest = [...this.#ended.map(({ alert }) => alert), ...firing];
    const alerts = [...new Map(latest.map((alert) => [scopeKey(alert.labels), alert])).values()];
    if (alerts.length === 0) return;
    const { signal } = this.#stopping;
    const results = await Promise.allSettled(this.#replicas.map((replica) => replica.send(alerts, signal)));
    const trouble = results
      .flatMap((result) => (result.status === 'rejected' ? [messageOf(result.reason)] : []))
      .join('; ');
    if (trouble && trouble !== this.#lastError && !signal.aborted)
      this.#context.log.warn(`Alertmanager missed a reminder of open anomalies: ${trouble}.`);
    this.#lastError = trouble;
  }
}

import { EVERY_SHARD } from '../engine/operator.ts';
import type { Store } from '../engine/store.ts';
import { floorTo, SECOND } from '../records/time.ts';
import { digest } from './subject.ts';

/** The key of the timer that looks for new settings. */
export const RELOAD_CHECK = EVERY_SHARD;
const CHECK_EVERY = 5 * SECOND;

/**
 * Tells an operator that its settings are not those that its state was made under, after a reload or a restart.
 * No record says so, and a key that has been stopped gets no input that would make it look.
 */
export class ReloadWatch {
  readonly #operator: string;
  readonly #fingerprint: string;

  constructor(operator: string, settings: unknown) {
    this.#operator = operator;
    this.#fingerprint = digest(JSON.stringify(settings));
  }

  /** Call it whenever there is state to keep up to date. */
  start(store: Store, now: number): void {
    const fingerprints = store.table<string>(`${this.#operator}.settings`);
    if (fingerprints.get(EVERY_SHARD) !== undefined) return;
    fingerprints.put(EVERY_SHARD, this.#fingerprint);
    this.#schedule(store, now);
  }

  /** Call it when the timer is due. Says whether the settings changed. With no state left, the checks end. */
  check(store: Store, now: number, hasState: boolean): boolean {
    const fingerprints = store.table<string>(`${this.#operator}.settings`);
    if (!hasState) {
      fingerprints.delete(EVERY_SHARD);
      return false;
    }
    this.#schedule(store, now);
    if (fingerprints.get(EVERY_SHARD) === this.#fingerprint) return false;
    fingerprints.put(EVERY_SHARD, this.#fingerprint);
    return true;
  }

  #schedule(store: Store, now: number): void {
    store.setTimer(this.#operator, RELOAD_CHECK, floorTo(now, CHECK_EVERY) + CHECK_EVERY);
  }
}

import { SECOND } from '../../core/records/time.ts';

/** What has happened since the last commit. */
export interface Unsaved {
  items: number;
  isUrgent: boolean;
}

/** A commit waits ten times as long as the last one took, within these bounds. */
const WAIT = { shortest: 50, longest: SECOND };
/** From this many items a second on, commits are put off. The journal keeps the items safe meanwhile. */
const HEAVY_RATE = 3000;
/** The limits of putting off a commit: the time, and the items that a recovery would handle again. */
const HEAVY = { wait: 4 * SECOND, items: 40_000 };

/** Says when to commit: soon when input is light or someone waits, and seldom when it is heavy. */
export class CommitSchedule {
  /** When to ask `isDue` next. Absent while nothing is unsaved. */
  checkAt: number | undefined;
  /** As `isDue` last found: much input comes, and nobody waits. */
  isHeavy = false;
  #wait = WAIT.shortest;
  #since = 0;
  #checked = { at: 0, items: 0 };

  /** Call it when there are unsaved changes. */
  start(now: number): void {
    if (this.checkAt !== undefined) return;
    this.checkAt = now + this.#wait;
    this.#since = now;
    this.#checked = { at: now, items: 0 };
  }

  isDue(now: number, { items, isUrgent }: Unsaved): boolean {
    if (now < (this.checkAt ?? Infinity)) return false;
    this.isHeavy =
      !isUrgent && (items - this.#checked.items) * SECOND >= HEAVY_RATE * (now - this.#checked.at);
    if (!this.isHeavy || items >= HEAVY.items || now >= this.#since + HEAVY.wait) return true;
    this.#checked = { at: now, items };
    this.checkAt = now + SECOND / 4;
    return false;
  }

  committed(duration: number): void {
    this.checkAt = undefined;
    this.#wait = Math.min(WAIT.longest, Math.max(WAIT.shortest, 10 * duration));
  }
}

/** Calls `commit` when the schedule says so. */
export class CommitTimer {
  readonly #schedule = new CommitSchedule();
  readonly #unsaved: () => Unsaved;
  readonly #commit: (isHeavy: boolean) => void;
  #timer: NodeJS.Timeout | undefined;

  constructor(unsaved: () => Unsaved, commit: (isHeavy: boolean) => void) {
    this.#unsaved = unsaved;
    this.#commit = commit;
  }

  /** Call it after every change, since a long queue of messages would delay the timer. */
  readonly commitSoon = (): void => {
    const now = performance.now();
    this.#schedule.start(now);
    if (this.#schedule.isDue(now, this.#unsaved())) return this.#commit(this.#schedule.isHeavy);
    this.#timer ??= setTimeout(
      () => {
        this.#timer = undefined;
        this.commitSoon();
      },
      (this.#schedule.checkAt ?? now) - now,
    );
  };

  /** Call it after every commit, with the time that it took. */
  committed(duration: number): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#schedule.committed(duration);
  }
}

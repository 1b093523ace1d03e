import type { Step } from '../../core/records/step.ts';
import { SECOND } from '../../core/records/time.ts';

/** In stream time. The engine also empties the lobby at each commit. */
const LONGEST_WAIT = 5 * SECOND;
const MAX_WAITING = 30_000;

/** Where steps wait a moment for their root, so that a trace that is spread over requests is worked out once. */
export class Lobby {
  #waiting = new Map<string, Step[]>();
  #size = 0;
  #since = 0;

  /** Takes steps that move stream time from `from` to `to`, and gives those that need wait no longer. */
  admit(steps: readonly Step[], from: number, to: number): Step[] {
    if (this.#size === 0) this.#since = from;
    if (to - this.#since > LONGEST_WAIT || this.#size > MAX_WAITING) return this.empty().concat(steps);
    const ready: Step[] = [];
    for (const step of steps) {
      const earlier = this.#waiting.get(step.traceId);
      if (step.parentId !== '') {
        if (earlier) earlier.push(step);
        else this.#waiting.set(step.traceId, [step]);
        this.#size++;
        continue;
      }
      for (const child of earlier ?? []) ready.push(child);
      ready.push(step);
      this.#size -= earlier?.length ?? 0;
      this.#waiting.delete(step.traceId);
    }
    return ready;
  }

  empty(): Step[] {
    const steps = [...this.#waiting.values()].flat();
    this.#waiting = new Map();
    this.#size = 0;
    return steps;
  }
}

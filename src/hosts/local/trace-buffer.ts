import type { Step } from '../../core/records/step.ts';
import { SECOND } from '../../core/records/time.ts';

/** In stream time. Unless input is heavy, the engine also empties the buffer at each commit. */
export const LONGEST_WAIT = 2 * SECOND;
const MAX_WAITING = 30_000;

/** Holds steps a moment for their root, so that a trace that is spread over requests is worked out once. */
export class TraceBuffer {
  /** By trace, the oldest first. */
  readonly #waiting = new Map<string, { since: number; steps: Step[] }>();
  #size = 0;

  /** Takes steps that move stream time from `from` to `to`, and gives those that need wait no longer. */
  admit(steps: readonly Step[], from: number, to: number): Step[] {
    const ready: Step[] = [];
    for (const step of steps) {
      const trace = this.#waiting.get(step.traceId);
      if (step.parentId === '') {
        if (trace) this.#release(step.traceId, trace.steps, ready);
        ready.push(step);
        continue;
      }
      if (trace) trace.steps.push(step);
      else this.#waiting.set(step.traceId, { since: from, steps: [step] });
      this.#size++;
    }
    for (const [traceId, { since, steps: waiting }] of this.#waiting) {
      if (to - since <= LONGEST_WAIT && this.#size <= MAX_WAITING) break;
      this.#release(traceId, waiting, ready);
    }
    return ready;
  }

  get steps(): Step[] {
    const all: Step[] = [];
    for (const { steps } of this.#waiting.values()) for (const step of steps) all.push(step);
    return all;
  }

  empty(): Step[] {
    const ready: Step[] = [];
    for (const [traceId, { steps }] of this.#waiting) this.#release(traceId, steps, ready);
    return ready;
  }

  #release(traceId: string, steps: Step[], into: Step[]): void {
    for (const step of steps) into.push(step);
    this.#size -= steps.length;
    this.#waiting.delete(traceId);
    // The tables that the map has outgrown still point here, and would keep the steps until a full collection.
    steps.length = 0;
  }
}

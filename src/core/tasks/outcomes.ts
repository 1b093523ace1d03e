import type { Outcome } from '../records/facts.ts';
import type { TaskShape } from './shapes.ts';

/** A framework raises these to pause a run until someone answers. It may catch them below the top span. */
const WAITS = [
  'GraphInterrupt',
  'NodeInterrupt',
  'Interrupt',
  'InterruptException',
  'ApprovalRequired',
  'CallDeferred',
];

const CANCELLATIONS = new Set([
  'CancelledError',
  'CancellationException',
  'AbortError',
  'APIUserAbortError',
  'KeyboardInterrupt',
  'GeneratorExit',
  'cancelled',
]);

/** LangGraph hands over to another agent by raising this. */
const CONTROL_FLOW = 'ParentCommand';

const withoutModule = (type: string): string => type.slice(type.lastIndexOf('.') + 1);

/** Tells failures from errors that only stop or steer a run. */
export class Outcomes {
  readonly #waits: Set<string>;

  constructor(interruptions: readonly string[]) {
    this.#waits = new Set([...WAITS, ...interruptions]);
  }

  isFailure(error: string | undefined): boolean {
    return error !== undefined && !this.#interrupts(error) && withoutModule(error) !== CONTROL_FLOW;
  }

  of({ marks, top, heads, ancestry, nodes, works }: TaskShape): Outcome {
    if (marks.outcome) return marks.outcome;
    if (ancestry === 'headless') return 'abandoned';
    const errors = [...heads, top?.last].map((node) => node?.step.error);
    if (errors.some((error) => this.#interrupts(error))) return 'interrupted';
    const lastStart = works.at(-1)?.node.step.start ?? 0;
    // Work that began after a pause means that the run went on.
    if (nodes.some(({ step }) => this.#isWait(step.error) && step.end >= lastStart)) return 'interrupted';
    return errors.some((error) => this.isFailure(error)) ? 'failed' : 'completed';
  }

  #isWait(error: string | undefined): boolean {
    return error !== undefined && (this.#waits.has(error) || this.#waits.has(withoutModule(error)));
  }

  #interrupts(error: string | undefined): boolean {
    return error !== undefined && (this.#isWait(error) || CANCELLATIONS.has(withoutModule(error)));
  }
}

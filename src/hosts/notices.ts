import type { AnomalyEvent } from '../core/records/events.ts';
import type { Output } from '../core/records/outputs.ts';

const NOTICE_KINDS = new Set<Output['kind']>([
  'anomaly',
  'verdict',
  'applied',
  'ledger',
  'series',
  'budget',
  'dropped',
]);

/** Whether the API and the metrics hear of an output. */
export function isNotice(output: Output): boolean {
  return NOTICE_KINDS.has(output.kind);
}

/** The latest event of each open anomaly. */
export class OpenAnomalies {
  readonly #latest = new Map<string, AnomalyEvent>();

  reset(events: readonly AnomalyEvent[]): void {
    this.#latest.clear();
    for (const event of events) this.#latest.set(event.subject, event);
  }

  observe(outputs: readonly Output[]): void {
    for (const output of outputs) {
      if (output.kind !== 'anomaly') continue;
      if (output.event.type === 'burnline.anomaly.resolved') this.#latest.delete(output.event.subject);
      else this.#latest.set(output.event.subject, output.event);
    }
  }

  list(): AnomalyEvent[] {
    return [...this.#latest.values()];
  }
}

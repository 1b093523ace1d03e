import type { SpanReader } from '../core/genai/index.ts';
import { DAY } from '../core/records/time.ts';
import type { Item } from '../core/topology.ts';
import type { Counters } from '../metrics/counters.ts';
import type { Delivery, Receipt } from '../receivers/receiver.ts';

/** No sender's clock is this far ahead of ours. */
export const MAX_CLOCK_SKEW = DAY;

export interface Admitted {
  items: Item[];
  /** Call it once the items are durable, so that a delivery that is sent again is not counted twice. */
  acknowledge(counters: Counters): Receipt;
}

/** Turns a delivery into the core's items. No prompt is left in them. */
export function admit(
  { receiver, spans = [], summaries = [] }: Delivery,
  reader: SpanReader,
  wall: number,
): Admitted {
  const items: Item[] = [];
  const drops = new Map<string, number>();
  const count = (reason: string): void => void drops.set(reason, (drops.get(reason) ?? 0) + 1);
  const latest = wall + MAX_CLOCK_SKEW;
  for (const span of spans) {
    const step = reader.read(span, latest, count);
    if (step) items.push(step);
  }
  for (const summary of summaries) {
    if (summary.end <= latest) items.push(summary);
    else count('impossible_time');
  }
  return { items, acknowledge: acknowledger(receiver, spans.length + summaries.length, items.length, drops) };
}

/** It holds only counts, so that the spans can be collected while the disk is waited for. */
function acknowledger(
  receiver: string,
  sent: number,
  taken: number,
  drops: ReadonlyMap<string, number>,
): Admitted['acknowledge'] {
  return (counters) => {
    counters.accepted(receiver, taken);
    for (const [reason, dropped] of drops) counters.dropped(reason, dropped);
    const refusals = [...drops].filter(([reason]) => !isDeliberate(reason));
    const deliberate = [...drops].reduce(
      (sum, [reason, dropped]) => sum + (isDeliberate(reason) ? dropped : 0),
      0,
    );
    return { rejected: sent - taken - deliberate, reasons: refusals.map(([reason]) => reason) };
  };
}

/** Leaving out what we were told to ignore is no fault of the sender's. */
function isDeliberate(reason: string): boolean {
  return reason.startsWith('ignored');
}

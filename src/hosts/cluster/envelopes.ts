// Envelopes as bytes. Most hold the steps of one trace, which are packed as they are in the store.
import type { Envelope } from '../../core/engine/stage.ts';
import { decode, encode } from '../../core/records/codec.ts';
import { packSteps, unpackSteps } from '../../core/records/packed-steps.ts';
import type { Step } from '../../core/records/step.ts';
import { TRACES } from '../../core/tasks/trace-log.ts';
import type { Item } from '../../core/topology.ts';
import { areSteps } from '../local/entry.ts';

interface Packed {
  /** A pair stands for an envelope with the next `count` of the steps. */
  entries: (Envelope | [at: number, count: number])[];
  steps: Uint8Array;
}

export function packEnvelopes(envelopes: readonly Envelope[]): Buffer {
  const steps: Step[] = [];
  const entries = envelopes.map((envelope): Packed['entries'][number] => {
    const message = envelope.message as Item[];
    if (envelope.operator !== TRACES || !areSteps(message)) return envelope;
    for (const step of message) steps.push(step);
    return [envelope.at, message.length];
  });
  return encode({ entries, steps: packSteps(steps) } satisfies Packed);
}

export function unpackEnvelopes(bytes: Uint8Array): Envelope[] {
  const packed = decode<Packed>(bytes);
  const steps = unpackSteps(packed.steps);
  let next = 0;
  return packed.entries.map((entry) => {
    if (!Array.isArray(entry)) return entry;
    const [at, count] = entry;
    const message = steps.slice(next, (next += count));
    return { at, from: '', operator: TRACES, key: (message[0] as Step).traceId, message };
  });
}

// Envelopes as bytes. Most hold the steps of one trace or one side of a call, which are packed as they are in the store.
import type { z } from 'zod';
import type { Envelope } from '../../core/engine/stage.ts';
import { decode, encode } from '../../core/records/codec.ts';
import { packSteps, unpackSteps, writeSteps } from '../../core/records/packed-steps.ts';
import { Packer } from '../../core/records/packing.ts';
import type { Step } from '../../core/records/step.ts';
import type { ENVELOPES } from '../../core/stored/cluster.ts';
import { CALLS } from '../../core/tasks/call-log.ts';
import { countsKeyOf } from '../../core/tasks/calls.ts';
import { TRACES } from '../../core/tasks/trace-log.ts';
import type { Item } from '../../core/topology.ts';
import { areSteps } from '../local/entry.ts';

/** In place of a count: one step for the `calls` operator, under the key of its counts or of its id. */
const [BY_COUNTS, BY_ID] = [-1, -2];

type Packed = z.output<typeof ENVELOPES>;

export function packEnvelopes(envelopes: readonly Envelope[]): Buffer {
  const steps: Step[] = [];
  const sides: Step[] = [];
  const entries = envelopes.map((envelope): Packed['entries'][number] => {
    if (envelope.operator === CALLS) {
      const step = envelope.message as Step;
      sides.push(step);
      return [envelope.at, envelope.key === step.callId ? BY_ID : BY_COUNTS];
    }
    const message = envelope.message as Item[];
    if (envelope.operator !== TRACES || !areSteps(message)) return envelope;
    for (const step of message) steps.push(step);
    return [envelope.at, message.length];
  });
  const packer = new Packer();
  // A side's own trace says where it is placed, so it needs no marks.
  writeSteps(packer, sides, false);
  return encode({ entries, sides: packer.finish(), steps: packSteps(steps) } satisfies Packed);
}

export function unpackEnvelopes(bytes: Uint8Array): Envelope[] {
  const packed = decode<Packed>(bytes);
  const steps = unpackSteps(packed.steps);
  const sides = (packed.sides ? unpackSteps(packed.sides) : []).values();
  let next = 0;
  return packed.entries.map((entry) => {
    if (!Array.isArray(entry)) return entry;
    const [at, count] = entry;
    if (count < 0) {
      const step = sides.next().value as Step;
      const key = (count === BY_ID ? step.callId : countsKeyOf(step)) as string;
      return { at, from: '', operator: CALLS, key, message: step };
    }
    const message = steps.slice(next, (next += count));
    return { at, from: '', operator: TRACES, key: (message[0] as Step).traceId, message };
  });
}

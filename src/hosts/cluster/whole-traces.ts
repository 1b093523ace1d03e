import type { Envelope } from '../../core/engine/stage.ts';
import { CALLS } from '../../core/tasks/call-log.ts';
import { TRACES } from '../../core/tasks/trace-log.ts';
import type { Item } from '../../core/topology.ts';
import { areSteps } from '../local/entry.ts';
import { LONGEST_WAIT } from '../local/trace-buffer.ts';

/**
 * Each source stamps steps by its own clock, so a trace that is spread over partitions would be worked out once for
 * each. This joins the steps that wait for their root with the trace's next ones, as the local host's trace buffer
 * does. It looks only at envelopes that are due, so nothing waits for a later commit.
 */
export function joinTraces(envelopes: Envelope[]): Envelope[] {
  const waiting = new Map<string, { since: number; place: number }>();
  const joined: (Envelope | undefined)[] = envelopes.sort((a, b) => a.at - b.at);
  envelopes.forEach((envelope, place) => {
    const { at, operator, key } = envelope;
    if (operator === CALLS) return;
    // Nothing overtakes a step that it may be about, as a notice of its sides or a forget is.
    if (operator !== TRACES) return isObservation(envelope.message) ? undefined : waiting.clear();
    const steps = envelope.message as Item[];
    const earlier = waiting.get(key);
    waiting.delete(key);
    if (!areSteps(steps)) return;
    let since = at;
    if (earlier && at - earlier.since <= LONGEST_WAIT) {
      const all = joined[earlier.place]?.message as Item[];
      for (const step of steps) all.push(step);
      envelope.message = all;
      joined[earlier.place] = undefined;
      since = earlier.since;
    }
    if (steps.every(({ parentId }) => parentId !== '')) waiting.set(key, { since, place });
  });
  return joined.filter((envelope) => envelope !== undefined);
}

const isObservation = (message: unknown): boolean =>
  ([message].flat()[0] as Partial<Item> | undefined)?.kind === 'observation';

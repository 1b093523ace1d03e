import { PbfReader } from 'pbf';
import { hexId, inBatches, modelCall, seeded, task, toolRun } from '../../test/support/spans.ts';

const REQUEST_SPANS = 512;
const REQUESTS = 20;
const PROMPT_BYTES = 4096;

/** Requests that tasks of ten spans straddle: five model calls, four tool runs and the root. */
export function requests(withPrompts: boolean): object[][] {
  const random = seeded(1);
  const words = Array.from({ length: 2000 }, (_, index) => hexId(index, 4).slice(0, random.int(2, 8)));
  const prompt = (): string =>
    Array.from({ length: PROMPT_BYTES / 4 }, () => random.pick(words))
      .join(' ')
      .slice(0, PROMPT_BYTES);
  const call = (): object =>
    modelCall({
      input: random.int(500, 20_000),
      output: random.int(20, 900),
      attributes: { 'gen_ai.input.messages': withPrompts ? prompt() : undefined },
    });
  const round = (): object[] => [call(), toolRun(random.pick(['search', 'fetch_pdf', 'lookup_order']))];
  const spans = Array.from({ length: (REQUESTS * REQUEST_SPANS) / 10 }, () =>
    task({
      agent: `agent-${random.int(1, 8)}`,
      customer: `customer-${random.int(1, 200)}`,
      steps: [...round(), ...round(), ...round(), ...round(), call()],
    }),
  );
  return inBatches(spans.flat(), REQUEST_SPANS);
}

/** The floor: steps over every field of every span and of its attributes, and builds nothing. */
export function walk(bytes: Buffer): number {
  const pbf = new PbfReader(bytes);
  // The field that leads down from a request to a resource, a scope, a span and an attribute.
  const path = [1, 2, 2, 9];
  const count = (end: number, depth: number): number => {
    let spans = depth === 3 ? 1 : 0;
    while (pbf.pos < end) {
      const tag = pbf.readVarint();
      if (depth < path.length && tag >> 3 === path[depth])
        spans += count(pbf.readVarint() + pbf.pos, depth + 1);
      else pbf.skip(tag);
    }
    return spans;
  };
  return count(bytes.length, 0);
}

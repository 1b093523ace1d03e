// Ended tasks wait up to a minute to be judged. As objects they would outlive the young heap, at some forty
// for each, so they wait as two flat lists.
import type { Scope } from '../../../records/dimensions.ts';
import type { Slice, SliceDimension } from '../../../rollup/profile.ts';
import { at, GAUGES } from './gauges.ts';
import type { Sample } from './sample.ts';

export interface Inbox {
  scope: Scope;
  size: number;
  numbers: number[];
  texts: string[];
}

export function emptyInbox(scope: Scope): Inbox {
  return { scope, size: 0, numbers: [], texts: [] };
}

export function post(inbox: Inbox, sample: Sample): void {
  const { numbers, texts } = inbox;
  const { sums, slices, exemplar } = sample;
  inbox.size++;
  texts.push(sample.key, sample.customer, exemplar.task_id, exemplar.trace_id ?? '');
  numbers.push(sample.start, sample.end, Number(sample.abandoned), sample.descendants, exemplar.cost_usd);
  for (const figure of sample.figures) numbers.push(figure);
  numbers.push(sums.tasks, sums.completed, sums.calls, sums.inputTokens, sums.cacheReadTokens);
  numbers.push(sums.outputTokens, sums.freshCost, sums.cacheReadCost, sums.outputCost, sums.otherCost);
  numbers.push(slices.length);
  for (const { dimension, value, runs, errors, cost } of slices) {
    texts.push(dimension, value);
    numbers.push(runs, errors, cost);
  }
}

export function samplesIn({ size, numbers, texts }: Inbox): Sample[] {
  let [nextNumber, nextText] = [0, 0];
  const number = (): number => at(numbers, nextNumber++);
  const text = (): string => texts[nextText++] as string;
  const slice = (): Slice => ({
    dimension: text() as SliceDimension,
    value: text(),
    tasks: 1,
    runs: number(),
    errors: number(),
    cost: number(),
  });
  const samples: Sample[] = [];
  while (samples.length < size) {
    const [key, customer, task_id, trace_id] = [text(), text(), text(), text()];
    const [start, end, abandoned, descendants, cost_usd] = [number(), number(), number(), number(), number()];
    const figures = numbers.slice(nextNumber, (nextNumber += GAUGES.length));
    const sums = {
      tasks: number(),
      completed: number(),
      calls: number(),
      inputTokens: number(),
      cacheReadTokens: number(),
      outputTokens: number(),
      freshCost: number(),
      cacheReadCost: number(),
      outputCost: number(),
      otherCost: number(),
    };
    const slices: Slice[] = [];
    for (let left = number(); left > 0; left--) slices.push(slice());
    samples.push({
      kind: 'sample',
      key,
      start,
      end,
      abandoned: abandoned === 1,
      customer,
      figures,
      sums,
      slices,
      descendants,
      exemplar: trace_id ? { task_id, trace_id, cost_usd } : { task_id, cost_usd },
    });
  }
  return samples;
}

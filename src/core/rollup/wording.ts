import type { Factor } from '../records/events.ts';
import { formatUsd } from '../records/money.ts';
import { HOUR, MINUTE, SECOND } from '../records/time.ts';

const threeDigits = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const oneDecimal = new Intl.NumberFormat('en-US', { maximumFractionDigits: 1 });

/** 0.0421, 4.1, 31, 16,342. */
export function formatCount(value: number): string {
  const size = Math.abs(value);
  return (size >= 10 ? whole : size >= 1 ? oneDecimal : threeDigits).format(value);
}

/** 1 task, 2.5 tasks, 1,200 tasks. */
export function plural(count: number, one: string, many = `${one}s`): string {
  const figure = formatCount(count);
  return `${figure} ${figure === '1' ? one : many}`;
}

/** 1.4×, 6×, 31×. */
export function formatTimes(ratio: number): string {
  return `${(ratio >= 3 ? whole : oneDecimal).format(ratio)}×`;
}

/** 0.4%, 93%. */
export function formatShare(share: number): string {
  return `${(share < 0.01 ? oneDecimal : whole).format(100 * share)}%`;
}

/** 45 s, 12 min, 3.5 h. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds < 2 * MINUTE) return `${formatCount(milliseconds / SECOND)} s`;
  if (milliseconds < 2 * HOUR) return `${whole.format(milliseconds / MINUTE)} min`;
  if (milliseconds < 72 * HOUR) return `${formatCount(milliseconds / HOUR)} h`;
  return `${formatCount(milliseconds / (24 * HOUR))} days`;
}

/** Words that can follow "driven by". */
export function describeFactor({ factor, before, after, usd }: Factor): string {
  const change = (subject: string, format: (value: number) => string): string =>
    `${subject} ${after < before ? 'falling' : 'rising'} from ${format(before)} to ${format(after)}`;
  switch (factor) {
    case 'volume':
      return change('tasks an hour', formatCount);
    case 'calls':
      return change('model calls per task', formatCount);
    case 'input':
      return change('input tokens per call', formatCount);
    case 'output':
      return change('output tokens per call', formatCount);
    case 'cache':
      return change('the cache share', formatShare);
    case 'price':
      // The mean price also follows the mix of input, cached and output tokens, so it can move against its dollars.
      return usd * (after - before) < 0
        ? `${usd > 0 ? 'higher' : 'lower'} prices for the same kinds of tokens`
        : change('the price of a million tokens', formatUsd);
    case 'tools':
      return change('tool and infrastructure cost per task', formatUsd);
    case 'completion':
      return change('the completion rate', formatShare);
  }
}

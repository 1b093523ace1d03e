import type { Span } from '../records/span.ts';
import type { Step } from '../records/step.ts';
import type { GenaiSettings } from './settings.ts';

export interface SpanReader {
  readonly wanted: ReadonlySet<string>;
  /**
   * Gives nothing for a span that is refused or ignored. `count` hears the reason for that, and for any
   * figure that was left out. A span that ends after `latest` has an impossible time.
   */
  read(span: Span, latest: number, count: (reason: string) => void): Step | undefined;
}

export function createSpanReader(_settings: GenaiSettings): SpanReader {
  throw new Error('Not built yet.');
}

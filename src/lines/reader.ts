import type { TaskSummary } from '../core/records/summary.ts';
import { fieldOf, normalise } from './names.ts';
import { BadLine, Row } from './row.ts';
import { type LineOptions, readSummary } from './summary.ts';

export const MAX_LINE_BYTES = 1024 * 1024;
const MAX_IGNORED_NAMES = 20;

/** Turns lines into summaries, and tells `onBadLine` of each that it cannot. */
export class LineReader {
  /** Names that mean nothing to us, and so may be misspelt. */
  readonly ignored = new Set<string>();
  readonly onBadLine: (line: number, message: string) => void;
  readonly #options: LineOptions;
  readonly #dimensions: Set<string>;
  #summaries: TaskSummary[] = [];

  constructor(options: LineOptions, onBadLine: LineReader['onBadLine']) {
    this.onBadLine = onBadLine;
    this.#options = options;
    this.#dimensions = new Set(options.dimensions.map(normalise));
  }

  read(entries: readonly (readonly [string, unknown])[], line: number, decimalComma = false): void {
    for (const [name] of entries) {
      const normal = normalise(name);
      const known = normal === '' || fieldOf(normal) !== undefined || this.#dimensions.has(normal);
      if (!known && this.ignored.size < MAX_IGNORED_NAMES) this.ignored.add(name.slice(0, 40));
    }
    try {
      const row = new Row(entries, { timeZone: this.#options.timeZone, decimalComma });
      this.#summaries.push(readSummary(row, this.#options));
    } catch (error) {
      if (!(error instanceof BadLine)) throw error;
      this.onBadLine(line, error.message);
    }
  }

  /** Gives the summaries read since the last call. */
  drain(): TaskSummary[] {
    const summaries = this.#summaries;
    this.#summaries = [];
    return summaries;
  }
}

/** The members of a JSON object, or why there are none. */
export function parseObject(bytes: Buffer): [string, unknown][] | string {
  if (bytes.length > MAX_LINE_BYTES) return 'a summary line may be at most 1 MiB long';
  try {
    return Object.entries(JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes)) as object);
  } catch (error) {
    return error instanceof SyntaxError ? 'not valid JSON' : 'not UTF-8 text';
  }
}

// Collects what the service cannot, since it decodes few attributes: which library wrote the spans, and which
// attributes could name a customer.
import { compareText } from '../../core/engine/order.ts';
import { CustomerFinder } from '../../core/findings/customers.ts';
import type { WordingContext } from '../../core/findings/wording/check.ts';
import { nameOf } from '../../core/genai/attributes/text.ts';
import { translate } from '../../core/genai/dialects/index.ts';
import { createSpanReader, type SpanReader } from '../../core/genai/index.ts';
import { readRoute } from '../../core/genai/meter.ts';
import type { GenaiSettings } from '../../core/genai/settings.ts';
import { Prices } from '../../core/pricing/index.ts';
import { OTHER } from '../../core/records/dimensions.ts';
import type { SettledTask } from '../../core/records/facts.ts';
import type { Span } from '../../core/records/span.ts';
import type { Price } from '../../core/records/step.ts';
import { MAX_CLOCK_SKEW } from '../../hosts/intake.ts';
import { Sorter } from '../../hosts/replay/sorter.ts';

export const MAX_LISTED = 1000;
/** The attributes that look like a customer are remembered for this many traces. */
const MAX_HINTED_TRACES = 100_000;

export const NO_MODEL = '(no model)';
export const BASES: Record<Price['basis'], string> = {
  catalogue: 'the catalogue',
  reported: "the library's own cost",
  configured: 'your prices',
  declared: 'burnline.cost.usd',
};

export interface Emitter {
  name: string;
  scope: string;
  spans: number;
}

/** A span that is no GenAI span has no emitter. */
type Entry = [traceId: string, spanId: string, emitter: string, scope: string];

export class FileSurvey {
  spans = 0;
  readonly #reader: SpanReader;
  readonly #prices: Prices;
  readonly #latest = Date.now() + MAX_CLOCK_SKEW;
  readonly #entries = new Sorter<Entry>((a, b) => compareText(a[0], b[0]) || compareText(a[1], b[1]));
  readonly #priceSources = new Map<string, Set<string>>();
  readonly #customers = new CustomerFinder();
  readonly #hintsByTrace = new Map<string, Map<string, string>>();
  /** For each hint, how many tasks with no customer it would give one. It is minus infinity if it would change another's. */
  readonly #hintedTasks = new Map<string, number>();

  constructor(settings: GenaiSettings) {
    this.#reader = createSpanReader(settings);
    this.#prices = new Prices(settings.prices);
  }

  read(span: Span): void {
    this.spans++;
    const step = this.#reader.read(span, this.#latest, () => {});
    if (!step) return;
    const { traceId, spanId, role, meter } = step;
    const { dialect, fields } = translate(span);
    const isGenai = role !== 'link' || meter !== undefined;
    this.#entries.add([traceId, spanId, isGenai ? dialect.name : '', nameOf(span.scope) ?? '(no scope)']);
    if (meter?.price && role !== 'tool') {
      const { basis } = meter.price;
      const listing = basis === 'catalogue' && this.#prices.tariff(readRoute(fields)).listing;
      this.#addSource(
        meter.model ?? NO_MODEL,
        listing ? `${BASES[basis]}, as ${listing.provider}/${listing.model.id}` : BASES[basis],
      );
    }
    if (step.marks?.dimensions?.customer !== undefined) return;
    const known = this.#hintsByTrace.get(traceId);
    const hints = this.#customers.find(span.resource, this.#customers.find(span.attributes, known));
    if (hints.size > 0 && this.#hintsByTrace.size < MAX_HINTED_TRACES) this.#hintsByTrace.set(traceId, hints);
  }

  settle({ traceId = '', dimensions: { customer }, revision }: SettledTask): void {
    for (const [hint, value] of revision === 1 ? (this.#hintsByTrace.get(traceId) ?? []) : []) {
      const gain = customer === undefined ? 1 : customer === value ? 0 : -Infinity;
      this.#hintedTasks.set(hint, (this.#hintedTasks.get(hint) ?? 0) + gain);
    }
  }

  get customerHints(): WordingContext['customerHints'] {
    return [...this.#hintedTasks]
      .flatMap(([hint, tasks]) => {
        const candidate = this.#customers.candidates.get(hint);
        return candidate && tasks > 0 ? [{ ...candidate, samples: [...candidate.samples], tasks }] : [];
      })
      .sort((a, b) => a.rank - b.rank || b.tasks - a.tasks);
  }

  /** Where the model's price came from. A model that no span names came in a summary line. */
  pricedBy(model: string): string {
    return [...(this.#priceSources.get(model) ?? ['a summary line'])].sort().join(', or ');
  }

  /** A span that came twice counts once. */
  countTraces(): { traces: number; emitters: Emitter[] } {
    const emitters = new Map<string, Emitter>();
    let traces = 0;
    let last: Entry | undefined;
    for (const entry of this.#entries.sorted()) {
      const [traceId, spanId, name, given] = entry;
      const isRepeat = last?.[0] === traceId && last[1] === spanId;
      if (last?.[0] !== traceId) traces++;
      last = entry;
      if (isRepeat || name === '') continue;
      const scope = emitters.size < MAX_LISTED || emitters.has(`${name}\n${given}`) ? given : OTHER;
      const emitter = emitters.get(`${name}\n${scope}`) ?? { name, scope, spans: 0 };
      emitters.set(`${name}\n${scope}`, emitter);
      emitter.spans++;
    }
    return { traces, emitters: [...emitters.values()].sort((a, b) => b.spans - a.spans) };
  }

  close(): void {
    this.#entries.close();
  }

  #addSource(model: string, source: string): void {
    const sources = this.#priceSources.get(model);
    if (sources && sources.size < MAX_LISTED) sources.add(source);
    else if (!sources && this.#priceSources.size < MAX_LISTED)
      this.#priceSources.set(model, new Set([source]));
  }
}

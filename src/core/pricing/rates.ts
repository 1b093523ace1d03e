import type { Price, Quote } from '../records/step.ts';

/** Dollars for a million tokens. The last tier whose `start` the call's input exceeds prices the whole call. */
export type Rate = number | { base: number; tiers: readonly { start: number; price: number }[] };

/** Named as in the catalogue. A `kcount` is the price of a thousand. */
export interface Rates {
  input_mtok?: Rate | undefined;
  cache_read_mtok?: Rate | undefined;
  cache_write_mtok?: Rate | undefined;
  cache_write_1h_mtok?: Rate | undefined;
  input_audio_mtok?: Rate | undefined;
  cache_audio_read_mtok?: Rate | undefined;
  output_mtok?: Rate | undefined;
  output_reasoning_mtok?: Rate | undefined;
  output_audio_mtok?: Rate | undefined;
  output_image_mtok?: Rate | undefined;
  web_searches_kcount?: Rate | undefined;
  requests_kcount?: Rate | undefined;
}

const NANOS_PER_TOKEN = 1e3;
const NANOS_PER_COUNT = 1e6;

/** Each token is paid for once, at the most specific rate that there is for it. */
export function applyRates(rates: Rates, quote: Quote, factor: number, basis: Price['basis']): Price {
  const { usage, extras = {}, calls } = quote;
  // A sum over an unknown number of calls says nothing of how long any one of them was.
  const context = calls > 0 ? usage.input / calls : 0;
  const at = (rate: Rate | undefined, otherwise: number): number => {
    if (typeof rate !== 'object') return rate ?? otherwise;
    return rate.tiers.findLast((tier) => context > tier.start)?.price ?? rate.base;
  };
  /** What `tokens` of a special kind cost beyond the `usual` rate. */
  const premium = (tokens: number | undefined, rate: Rate | undefined, usual: number): number =>
    tokens ? tokens * (at(rate, usual) - usual) : 0;

  const input = at(rates.input_mtok, 0);
  const read = at(rates.cache_read_mtok, input);
  const write = at(rates.cache_write_mtok, input);
  const output = at(rates.output_mtok, 0);
  const fresh = Math.max(0, usage.input - usage.cacheRead - usage.cacheWrite);
  const freshAudio = Math.min(fresh, Math.max(0, (extras.audioInput ?? 0) - (extras.audioCacheRead ?? 0)));

  const forInput =
    fresh * input +
    premium(freshAudio, rates.input_audio_mtok, input) +
    usage.cacheWrite * write +
    premium(extras.cacheWrite1h, rates.cache_write_1h_mtok, write);
  const forReads = usage.cacheRead * read + premium(extras.audioCacheRead, rates.cache_audio_read_mtok, read);
  const forOutput =
    usage.output * output +
    premium(usage.reasoning, rates.output_reasoning_mtok, output) +
    premium(extras.audioOutput, rates.output_audio_mtok, output) +
    premium(extras.imageOutput, rates.output_image_mtok, output);
  const forRequests =
    Math.max(1, calls) * at(rates.requests_kcount, 0) +
    (extras.webSearches ?? 0) * at(rates.web_searches_kcount, 0);

  const perToken = NANOS_PER_TOKEN * factor;
  return {
    cost: Math.round((forInput + forReads + forOutput) * perToken + forRequests * NANOS_PER_COUNT * factor),
    cacheReadCost: Math.round(forReads * perToken),
    outputCost: Math.round(forOutput * perToken),
    basis,
  };
}

import { calcPrice, type ModelInfo } from '@pydantic/genai-prices';
import { floorTo, MINUTE } from '../records/time.ts';
import { isSelfHosted, providerNamed, providerOf } from './providers.ts';
import type { Rates } from './rates.ts';

/** The catalogue's prices change only on the hour or half hour. */
const PRICE_PERIOD = 30 * MINUTE;

/** Their client libraries reach other vendors' models, and a router passes the vendor's price on. */
const GO_BETWEENS = new Set([undefined, 'openai', 'anthropic', 'google', 'openrouter']);

/** An entry with no prices is free only if its name says so. */
const FREE = /free|moderation|gemma/;

/** One model of one provider in the catalogue. */
export class Listing {
  readonly provider: string;
  readonly model: ModelInfo;
  readonly #name: string;
  #latest: { period: number; tier: string | undefined; rates: Rates } | undefined;

  constructor(provider: string, name: string, model: ModelInfo) {
    this.provider = provider;
    this.model = model;
    this.#name = name;
  }

  hasTier(tier: string, time: number): boolean {
    return (this.model.price_variants ?? []).some(
      ({ when, constraint }) =>
        Object.values(when).includes(tier) &&
        (constraint?.type !== 'start_date' || time >= Date.parse(constraint.start_date)),
    );
  }

  ratesAt(time: number, tier: string | undefined): Rates {
    const period = floorTo(time, PRICE_PERIOD);
    if (this.#latest?.period !== period || this.#latest.tier !== tier) {
      const priceContext = tier ? { [tier === 'batch' ? 'processing' : 'service_tier']: tier } : {};
      const options = { providerId: this.provider, timestamp: new Date(period), priceContext };
      this.#latest = { period, tier, rates: calcPrice({}, this.#name, options)?.model_price ?? {} };
    }
    return this.#latest.rates;
  }
}

/** A model id, then the same with ever less decoration. A Bedrock region stays, since it changes the price. */
export function spellingsOf(id: string): string[] {
  const whole = id.toLowerCase();
  const parts = whole.split('/');
  const tails = parts.map((_, index) => parts.slice(index).join('/'));
  const plain = tails.map((tail) => tail.replace(/(:(nitro|floor|online|exacto|beta)|@.*|\[1m\])$/, ''));
  const undated = plain.map((name) => name.replace(/-(latest|20\d\d-?\d\d-?\d\d)$/, ''));
  return [...new Set([...tails, ...plain, ...undated])].filter((name) => name !== '');
}

function listing(provider: string | undefined, name: string): Listing | undefined {
  const found = provider && calcPrice({}, name, { providerId: provider, timestamp: new Date(0) });
  if (!found) return undefined;
  const rates = found.model_price;
  const byToken = (rates.input_mtok ?? rates.output_mtok ?? rates.requests_kcount) !== undefined;
  return byToken || FREE.test(found.model.id) ? new Listing(provider, name, found.model) : undefined;
}

/** `provider` is the catalogue's id of the one that the span points to, if any. */
export function findListing(id: string, provider: string | undefined): Listing | undefined {
  const spellings = spellingsOf(id);
  const first = (providerFor: (name: string) => string | undefined): Listing | undefined => {
    for (const name of spellings) {
      const found = listing(providerFor(name), name);
      if (found) return found;
    }
    return undefined;
  };
  const prefix = id.includes('/') ? id.slice(0, id.indexOf('/')) : undefined;
  if (isSelfHosted(prefix)) return undefined;
  if (!GO_BETWEENS.has(provider)) return first(() => provider);
  // In `azure/gpt-4o` the prefix says who bills, whichever client made the call.
  const routed = providerNamed(prefix);
  const [likeliest, next] = provider === 'openrouter' ? [provider, routed] : [routed, provider];
  if (!GO_BETWEENS.has(likeliest)) return first(() => likeliest);
  return first(() => likeliest) ?? first(() => next) ?? first(providerOf);
}

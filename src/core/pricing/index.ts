import { LRUCache } from 'lru-cache';
import { type Nanos, toNanos } from '../records/money.ts';
import type { Price, Quote, Route } from '../records/step.ts';
import { SECOND } from '../records/time.ts';
import { compilePatterns } from '../where.ts';
import { findListing, type Listing, spellingsOf } from './catalogue.ts';
import { isSelfHosted, providerAt, providerName, providerNamed } from './providers.ts';
import { applyRates, type Rates } from './rates.ts';
import type { ModelPrice, PricesSettings } from './settings.ts';
import { inEffect, lookupIn, ratesOf } from './user-table.ts';

const CACHED_ROUTES = 10_000;
const NO_USAGE = { input: 0, cacheRead: 0, cacheWrite: 0, output: 0, reasoning: 0 };

/** What a provider adds to a model's name to say which snapshot answered. */
const SNAPSHOT = /^[-@](20\d\d-?\d\d-?\d\d|\d{3,4})$/;

/** All that follows from a route alone. */
export interface Tariff {
  /** The values of the dimensions. */
  model: string | undefined;
  provider: string | undefined;
  listing: Listing | undefined;
  own: (ModelPrice & { rates: Rates })[];
  discounts: PricesSettings['discounts'];
}

export class Prices {
  readonly #settings: PricesSettings;
  readonly #aliasOf: (names: readonly string[]) => string | undefined;
  readonly #modelPrices: (names: readonly string[]) => ModelPrice[] | undefined;
  readonly #toolPrices: (names: readonly string[]) => PricesSettings['tools'][string] | undefined;
  readonly #tariffs = new LRUCache<string, Tariff>({ max: CACHED_ROUTES });
  /** A model is nearly always reached as it was the last time, and comparing is cheaper than making a key. */
  readonly #latest = new Map<string | undefined, { route: Route; tariff: Tariff }>();

  constructor(settings: PricesSettings) {
    this.#settings = settings;
    this.#aliasOf = lookupIn(settings.aliases);
    this.#modelPrices = lookupIn(settings.models);
    this.#toolPrices = lookupIn(settings.tools);
  }

  tariff(route: Route): Tariff {
    const { requestModel, responseModel, provider, host } = route;
    const model = responseModel ?? requestModel;
    const last = this.#latest.get(model);
    if (
      last &&
      last.route.requestModel === requestModel &&
      last.route.responseModel === responseModel &&
      last.route.provider === provider &&
      last.route.host === host
    )
      return last.tariff;
    const key = JSON.stringify([requestModel, responseModel, provider, host]);
    let tariff = this.#tariffs.get(key);
    if (!tariff) this.#tariffs.set(key, (tariff = this.#resolve(route)));
    if (this.#latest.size === CACHED_ROUTES) this.#latest.clear();
    this.#latest.set(model, { route, tariff });
    return tariff;
  }

  /** The price of a call that ended at `time`; none when neither the user nor the catalogue has one. */
  model(quote: Quote, time: number, tariff = this.tariff(quote)): Price | undefined {
    const { serviceTier } = quote;
    const own = inEffect(tariff.own, time);
    if (own) {
      const factor = Object.entries(own.service_tiers ?? {}).find(([tier]) => tier === serviceTier)?.[1];
      return applyRates(own.rates, quote, factor ?? 1, 'configured');
    }
    if (!tariff.listing) return undefined;
    const rates = tariff.listing.ratesAt(time, serviceTier);
    const discount = tariff.discounts.find(({ from = 0, until = Infinity }) => from <= time && time < until);
    return discount
      ? applyRates(rates, quote, 1 - discount.percent / 100, 'configured')
      : applyRates(rates, quote, 1, 'catalogue');
  }

  /** The price of calls that tell no usage. They have one only if the user's price is by the call alone. */
  flat(route: Route, time: number, calls = 1, tariff = this.tariff(route)): Price | undefined {
    const own = inEffect(tariff.own, time);
    if (!own || calls === 0 || own.input_per_mtok || own.output_per_mtok) return undefined;
    return this.model({ ...route, usage: NO_USAGE, extras: undefined, calls }, time, tariff);
  }

  /** The price of one run. */
  tool(name: string, time: number): Nanos | undefined {
    const history = this.#toolPrices([name]);
    const price = history && inEffect(history, time);
    return price && toNanos(price.per_call);
  }

  infrastructure(duration: number): Nanos {
    const { per_task, per_task_second } = this.#settings.infrastructure;
    return toNanos(per_task + (per_task_second * duration) / SECOND);
  }

  #resolve(route: Route): Tariff {
    const given = [route.responseModel, route.requestModel].filter((name) => name !== undefined);
    const alias = this.#aliasOf(given) ?? this.#aliasOf(given.flatMap(spellingsOf));
    const ids = alias === undefined ? given : [alias];
    const pointedTo = providerAt(route.host) ?? providerNamed(route.provider);
    let listing: Listing | undefined;
    if (alias !== undefined || !isSelfHosted(route.provider))
      for (const id of ids) listing ??= findListing(id, pointedTo);
    if (alias !== undefined) listing ??= findListing(alias, undefined);

    const billedBy = pointedTo === 'openrouter' ? pointedTo : (listing?.provider ?? pointedTo);
    const provider = providerName(billedBy, route.provider);
    const names = [...given, ...ids.flatMap(spellingsOf), ...(listing ? [listing.model.id] : [])];
    const fits = (pattern: string | undefined, values: (string | undefined)[]): boolean =>
      pattern === undefined ||
      values.map((value) => value?.toLowerCase()).some(compilePatterns(pattern.toLowerCase()));
    const providers = [provider, billedBy, route.provider];
    return {
      model: modelName(route),
      provider,
      listing,
      own: (this.#modelPrices(names) ?? [])
        .filter((price) => fits(price.provider, providers))
        .map((price) => ({ ...price, rates: ratesOf(price) })),
      discounts: this.#settings.discounts.filter(
        (discount) => fits(discount.provider, providers) && fits(discount.model, names),
      ),
    };
  }
}

/** A refused call names only the model that was asked for, so a snapshot of that one goes by the same name. */
function modelName({ requestModel, responseModel }: Route): string | undefined {
  if (requestModel === undefined || responseModel === undefined) return responseModel ?? requestModel;
  const isSnapshot =
    responseModel.startsWith(requestModel) && SNAPSHOT.test(responseModel.slice(requestModel.length));
  return isSnapshot ? requestModel : responseModel;
}

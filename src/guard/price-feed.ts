import { openCatalogue } from '../core/pricing/catalogue.ts';
import { adoptPrices, type ServedPrices } from '../core/pricing/served.ts';
import type { PricesSettings } from '../core/pricing/settings.ts';
import { SECOND } from '../core/records/time.ts';
import { getFromService, readAnswer, type ServiceAddress } from './request.ts';

const TIMEOUT = 20 * SECOND;

export interface PriceFeedOptions extends ServiceAddress {
  /** The guard's own prices. */
  own: PricesSettings;
  onChange(prices: PricesSettings): void;
  warn(message: string): void;
}

/** The service's prices, fetched when their version changes. The last ones stay while it cannot be reached. */
export class PriceFeed {
  readonly #options: PriceFeedOptions;
  #held: { version: string; catalogue: string | undefined } | undefined;
  #latest = Promise.resolve();

  constructor(options: PriceFeedOptions) {
    this.#options = options;
  }

  /** It never rejects. */
  update(version: string): Promise<void> {
    return (this.#latest = this.#latest.then(async () => {
      if (version === this.#held?.version) return;
      await this.#fetch().catch((error: Error) =>
        this.#options.warn(
          `The service's prices could not be read, so caps go by the last ones: ${error.message}`,
        ),
      );
    }));
  }

  async #fetch(): Promise<void> {
    const { own, onChange } = this.#options;
    const held = this.#held?.catalogue;
    const request = getFromService(this.#options, `/v1/prices?known=${openCatalogue(held).id}`, TIMEOUT);
    request.on('timeout', () => request.destroy(new Error('it went silent')));
    const { status, text } = await readAnswer(request);
    if (status !== 200) throw new Error(`it answered ${status}`);
    const served = JSON.parse(text) as ServedPrices;
    const prices = adoptPrices(served, own, held);
    onChange(prices);
    this.#held = { version: served.version, catalogue: prices.catalogue };
  }
}

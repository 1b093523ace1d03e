// The price catalogue that the last successful update stored in the data folder.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import type { Config } from '../config/schema.ts';
import { type CatalogueData, catalogueData } from '../core/pricing/catalogue-format.ts';
import { BUNDLED } from '../core/pricing/catalogue.ts';
import type { PricesSettings } from '../core/pricing/settings.ts';
import { Failure, messageOf } from '../support/errors.ts';

export const cataloguePath = (dataDir: string): string => join(resolve(dataDir), 'catalogue.json');

export const catalogueOf = ({ processors }: Config): string | undefined =>
  (processors.genai.prices as PricesSettings).catalogue;

/** `text` is a checked catalogue as JSON; without it, the bundled one applies. */
export function withCatalogue<Given extends Config>(config: Given, text: string | undefined): Given {
  const { processors } = config;
  const prices = { ...processors.genai.prices, catalogue: text };
  return { ...config, processors: { ...processors, genai: { ...processors.genai, prices } } };
}

/** Gives the text back, or `undefined` if the bundled catalogue is newer. It throws if the text is damaged. */
export function stillCurrent(text: string): string | undefined {
  const { id, date, source, providers } = JSON.parse(text) as CatalogueData;
  if (id !== catalogueData(providers, date, source).id || Number.isNaN(Date.parse(date)))
    throw new Error('its figures do not match its checksum');
  return date < BUNDLED.date ? undefined : text;
}

/** The configuration, with the catalogue of its data folder if that holds a sound one. */
export function withStoredCatalogue(config: Config, warn: (warning: string) => void): Config {
  const path = cataloguePath(config.service.data_dir);
  if (!existsSync(path)) return config;
  try {
    return withCatalogue(config, stillCurrent(readFileSync(path, 'utf8')));
  } catch (error) {
    const why = error instanceof SyntaxError ? 'it is not JSON' : messageOf(error);
    warn(`Cannot use ${path}: ${why}. The prices of ${BUNDLED.date} apply. Run "burnline prices update".`);
    return config;
  }
}

/** A crash leaves the old file or the new one, whole. */
export function storeCatalogue(dataDir: string, text: string): void {
  const path = cataloguePath(dataDir);
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.new`, text, { flush: true });
    renameSync(`${path}.new`, path);
  } catch (error) {
    throw new Failure(`Cannot write ${path}: ${messageOf(error)}`);
  }
}

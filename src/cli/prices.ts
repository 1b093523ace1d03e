import type { Command } from 'commander';
import type { Config } from '../config/schema.ts';
import type { CatalogueData } from '../core/pricing/catalogue-format.ts';
import type { CatalogueChange } from '../input/catalogue/review.ts';
import type { Status } from '../storage/view/shapes/status.ts';
import { printable, printJson, printNote } from '../support/terminal.ts';
import { addClientOptions, type Client, type ClientOptions, connect, NoService } from './client.ts';

interface Options extends ClientOptions {
  json?: boolean;
  force?: boolean;
}

const configOf = async ({ config }: Options): Promise<Config> =>
  (await import('../config/load.ts')).loadConfig(config);

/** Asks the service, or uses the data folder if nothing listens at the configured address. */
async function onServiceOrFolder<Answer>(
  options: Options,
  config: Config,
  ask: (client: Client) => Promise<Answer>,
  inFolder: () => Answer,
): Promise<Answer> {
  const client = await connect(options);
  try {
    return await ask(client);
  } catch (error) {
    if (!(error instanceof NoService) || options.url || config.service.cluster) throw error;
    const answer = inFolder();
    printNote(
      `No service runs at ${client.url}. This is the catalogue for ${config.service.data_dir}, which commands on files and the next start use.`,
    );
    return answer;
  }
}

async function show(options: Options): Promise<void> {
  const { catalogueStatus, openCatalogue } = await import('../core/pricing/catalogue.ts');
  const { catalogueOf } = await import('../config/stored-catalogue.ts');
  const config = await configOf(options);
  const status = await onServiceOrFolder(
    options,
    config,
    async (client) => (await client.get<Status>('/v1/status')).catalogue,
    () => catalogueStatus(openCatalogue(catalogueOf(config)), Date.now()),
  );
  if (options.json) return printJson(status);
  const { date, source, entries, warning } = status;
  process.stdout.write(
    `${printable(`The catalogue dates from ${date}, has ${entries} entries, and is from ${source}.`)}\n`,
  );
  if (warning) printNote(warning);
}

async function replace(next: CatalogueData, config: Config, options: Options): Promise<void> {
  const [{ describeChange, review }, { catalogueOf, storeCatalogue }, { openCatalogue }] = await Promise.all([
    import('../input/catalogue/review.ts'),
    import('../config/stored-catalogue.ts'),
    import('../core/pricing/catalogue.ts'),
  ]);
  const force = options.force ?? false;
  const change = await onServiceOrFolder(
    options,
    config,
    (client) => client.post<CatalogueChange>(`/v1/prices/catalogue?force=${force}`, next),
    () => {
      const reviewed = review(next, openCatalogue(catalogueOf(config)), force, Date.now());
      if (reviewed.replaced) storeCatalogue(config.service.data_dir, JSON.stringify(next));
      return reviewed;
    },
  );
  if (options.json) printJson(change);
  else process.stdout.write(`${printable(describeChange(change))}\n`);
}

export function addPricesCommands(program: Command): void {
  const prices = program.command('prices').description('show or update the catalogue of prices');
  const add = (name: string, description: string): Command =>
    addClientOptions(prices.command(name, { isDefault: name === 'show' }))
      .description(description)
      .option('--json', 'print JSON');

  add('show', "show the catalogue's date and source").action(show);

  add('update', 'check a newer catalogue, and price with it from now on')
    .argument('[source]', 'a URL or a file in the format of genai-prices; by default, service.catalogue.url')
    .option('--force', 'take it although it is older, lacks many entries or moves many prices tenfold')
    .action(async (source: string | undefined, options: Options) => {
      const { getFeed } = await import('../input/catalogue/feed.ts');
      const config = await configOf(options);
      await replace(await getFeed(source ?? config.service.catalogue.url, Date.now()), config, options);
    });

  add('reset', 'go back to the catalogue that ships with burnline').action(async (options: Options) => {
    const { BUNDLED } = await import('../core/pricing/catalogue.ts');
    await replace(BUNDLED, await configOf(options), { ...options, force: true });
  });
}

// The commands `run`, `validate`, `backup` and `repair`.
import type { Command } from 'commander';
import type { ConfigFiles } from '../config/reload.ts';
import type { Service } from '../service/index.ts';
import { Failure, messageOf } from '../support/errors.ts';
import type { Log } from '../support/log.ts';
import { stopRequested } from '../support/signals.ts';
import { allowClusterMemory } from './garbage-collector.ts';
import { configOption, type ConfigOptions } from './options.ts';

async function reload(service: Service, files: ConfigFiles, log: Log): Promise<void> {
  try {
    const needRestart = await files.reload(service.reload, (warning) => log.warn(warning));
    if (needRestart.length > 0) log.warn(`Changes to ${needRestart.join(', ')} need a restart.`);
    log.info('The configuration was reloaded.');
  } catch (error) {
    log.error(`The configuration was not reloaded, and the old one goes on: ${messageOf(error)}`);
  }
}

async function run({ config: paths }: ConfigOptions): Promise<void> {
  const stopping = stopRequested();
  let onReload = (): void => {};
  process.on('SIGHUP', () => onReload());
  const [{ ConfigFiles }, { startService }, { createLog }] = await Promise.all([
    import('../config/reload.ts'),
    import('../service/index.ts'),
    import('../support/log.ts'),
  ]);
  const files = new ConfigFiles(paths);
  const { config } = files;
  const log = createLog(config.service.log);
  if (config.service.cluster) allowClusterMemory();
  const service = await startService(config, log);
  let reloading = Promise.resolve();
  onReload = () => void (reloading = reloading.then(() => reload(service, files, log)));
  for (const [protocol, address] of service.addresses.flatMap(Object.entries)) {
    log.info(`Receiving spans (${protocol}) at ${address}`);
  }
  log.info(`burnline is ready. The console is at ${service.apiUrl}`);
  const error = await Promise.race([stopping, service.failed]);
  onReload = () => {};
  await reloading;
  await service.stop();
  if (error) throw new Failure(error.message);
  log.info('burnline has stopped.');
}

export function addRunCommands(program: Command): void {
  program.command('run').description('run the service').addOption(configOption()).action(run);

  program
    .command('validate')
    .description('check a configuration without starting anything')
    .argument('[files...]', 'the same as --config')
    .addOption(configOption())
    .action(async (files: string[], { config }: ConfigOptions) => {
      const { loadConfig } = await import('../config/load.ts');
      const paths = [...config, ...files];
      loadConfig(paths);
      process.stdout.write(`${paths.join(' + ') || 'The default configuration'} is valid.\n`);
    });

  program
    .command('backup')
    .description('copy the data folder, also while the service runs')
    .argument('<folder>', 'a new or empty folder; use it as service.data_dir to restore')
    .addOption(configOption())
    .action(async (folder: string, { config }: ConfigOptions) => {
      const { loadConfig } = await import('../config/load.ts');
      const { backUp } = await import('../storage/store/backup.ts');
      const { dataDirAt } = await import('../storage/store/data-dir.ts');
      backUp(dataDirAt(loadConfig(config).service.data_dir), dataDirAt(folder));
      process.stdout.write(`Backed up to ${folder}.\n`);
    });

  program
    .command('repair')
    .description('go on with what is left of a damaged data folder')
    .addOption(configOption())
    .action(async ({ config }: ConfigOptions) => {
      const { loadConfig } = await import('../config/load.ts');
      const { dataDirAt } = await import('../storage/store/data-dir.ts');
      const { repairDataDir } = await import('../storage/store/repair.ts');
      repairDataDir(dataDirAt(loadConfig(config).service.data_dir), (line) =>
        process.stdout.write(`${line}\n`),
      );
    });
}

import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Severity } from '../core/records/events.ts';
import { Failure, UsageError } from '../support/errors.ts';
import { formatTable } from '../support/terminal.ts';
import { configOption, type ConfigOptions } from './options.ts';

interface TestOptions extends ConfigOptions {
  severity?: Severity;
  hold: number;
}

function seconds(text: string): number {
  if (/^\d{1,3}s?$/.test(text)) return parseInt(text);
  throw new InvalidArgumentError('Expected a number of seconds from 0 to 999.');
}

async function testExporters(ids: string[], { config: paths, severity, hold }: TestOptions): Promise<void> {
  const [{ loadConfig }, { coreSettingsOf }, { probe }, { createLog }] = await Promise.all([
    import('../config/load.ts'),
    import('../config/schema.ts'),
    import('../exporters/probe.ts'),
    import('../support/log.ts'),
  ]);
  const config = loadConfig(paths);
  const enabled = Object.entries(config.exporters).filter(([, settings]) => settings.enabled);
  if (enabled.length === 0) throw new UsageError('The configuration has no enabled exporter.');
  const known = enabled.map(([id]) => id);
  const unknown = ids.find((id) => !known.includes(id));
  if (unknown !== undefined)
    throw new UsageError(`No enabled exporter is called "${unknown}"; expected one of ${known.join(', ')}.`);

  const { consoleUrl } = coreSettingsOf(config);
  const options = { consoleUrl, severity, hold: hold * 1000, log: createLog(config.service.log) };
  const results = await Promise.all(
    enabled
      .filter(([id]) => ids.length === 0 || ids.includes(id))
      .map(async ([id, settings]) => ({ id, ...(await probe(settings, options)) })),
  );
  const rows = results.map(({ id, result, detail }) => [id, result, detail]);
  process.stdout.write(formatTable(rows, 3));
  const failed = results.filter(({ result }) => result === 'failed').map(({ id }) => id);
  if (failed.length > 0) throw new Failure(`The test event did not get through ${failed.join(', ')}.`);
}

export function addExportersCommands(program: Command): void {
  program
    .command('exporters')
    .description('work with the exporters of a configuration')
    .command('test')
    .description('open and resolve a test anomaly through each exporter; a pager will ring')
    .argument('[ids...]', 'only these exporters')
    .addOption(configOption())
    .addOption(
      new Option('--severity <level>', "by default, each exporter's min_severity").choices([
        'info',
        'warning',
        'critical',
      ]),
    )
    .option('--hold <seconds>', 'how long the anomaly stays open', seconds, 3)
    .action(testExporters);
}

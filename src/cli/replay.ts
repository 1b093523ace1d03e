import type { Command } from 'commander';
import { configOption, type ConfigOptions } from './options.ts';

interface ReplayOptions extends ConfigOptions {
  json?: boolean;
}

async function replay(paths: string[], options: ReplayOptions): Promise<void> {
  const [{ loadConfig }, { Files }, { replayFiles }, { formatEvent }] = await Promise.all([
    import('../config/load.ts'),
    import('../files/index.ts'),
    import('../hosts/replay/index.ts'),
    import('../exporters/terminal.ts'),
  ]);
  const config = loadConfig(options.config);
  const files = new Files(paths, config);
  await replayFiles(files, config, (outputs) => {
    for (const output of outputs) {
      if (output.kind !== 'anomaly') continue;
      files.progress.clear();
      process.stdout.write(`${options.json ? JSON.stringify(output.event) : formatEvent(output.event)}\n`);
    }
  });
  files.finish();
}

export function addReplayCommands(program: Command): void {
  program
    .command('replay')
    .description('print the events that these spans would have raised')
    .argument('<files...>', 'files or folders of spans or summary lines; - is standard input')
    .addOption(configOption())
    .option('--json', 'one event a line')
    .action(replay);
}

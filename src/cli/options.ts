import { Option } from 'commander';

export interface ConfigOptions {
  config: string[];
}

export function configOption(): Option {
  return new Option('-c, --config <file>', 'a configuration file; later ones merge over earlier ones')
    .argParser((file, earlier: string[]) => [...earlier, file])
    .default([], 'none');
}

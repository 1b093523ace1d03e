import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { z } from 'zod';
import { UsageError } from '../support/errors.ts';
import { checkConfig, type Config, configSchema } from './schema.ts';

/** Checks a configuration that is already data. */
export function parseConfig(data: unknown): Config {
  const result = configSchema.safeParse(data ?? {});
  if (!result.success) throw new UsageError(z.prettifyError(result.error));
  const problem = checkConfig(result.data).find(({ warning }) => !warning);
  if (problem) throw new UsageError(`${problem.path.join('.')}: ${problem.message}`);
  return result.data;
}

/** Reads the files, later ones over earlier ones. With none, every section has its defaults. */
export function loadConfig(paths: readonly string[]): Config {
  return parseConfig(Object.assign({}, ...paths.map((path): unknown => parse(readFileSync(path, 'utf8')))));
}

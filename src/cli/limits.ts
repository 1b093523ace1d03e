import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import { formatUsd } from '../core/records/money.ts';
import { formatTime } from '../core/records/time.ts';
import { describeScope } from '../exporters/wording.ts';
import type { LimitsResult } from '../storage/view/shapes/actions.ts';
import type { LimitList } from '../storage/view/shapes/budgets.ts';
import { Failure, messageOf, UsageError } from '../support/errors.ts';
import { formatTable, plural, printable, printJson, printNote } from '../support/terminal.ts';
import { addClientOptions, type Client, connect } from './client.ts';
import type { BudgetKeys, LimitEntry } from './limits-csv.ts';
import { addScopeOptions, parseScope } from './scope.ts';
import { addAction, currentUser, type SteerOptions } from './steer.ts';

/** Few enough to fit in one record of a cluster's topics. */
const LIMITS_PER_REQUEST = 5000;

interface LimitOptions extends SteerOptions {
  csv?: boolean;
  file?: string;
  usd?: string;
  periodStart?: string;
  until?: string;
}

const pathOf = (budget: string): string => `/v1/budgets/${encodeURIComponent(budget)}/limits`;
const keysOf = (client: Client, budget: string): Promise<BudgetKeys> =>
  client.get(pathOf(budget), { limit: 1 });

async function list(budget: string, pairs: string[], options: LimitOptions): Promise<void> {
  const client = await connect(options);
  const limits = await client.list<LimitList['limits'][number]>(
    pathOf(budget),
    'limits',
    parseScope(pairs, options),
  );
  if (options.json) return printJson({ limits });
  if (options.csv) {
    const { limitsToCsv } = await import('./limits-csv.ts');
    return void process.stdout.write(limitsToCsv(limits, (await keysOf(client, budget)).dimensions));
  }
  const rows = limits.map(({ key, limit_usd, period_start = '-', until = '-', afterwards, by, reason }) => [
    describeScope(key) || 'everything',
    period_start,
    afterwards ? `${until}, then ${formatUsd(afterwards.limit_usd)}` : until,
    by,
    reason,
    formatUsd(limit_usd),
  ]);
  const head = ['KEY', 'PERIODS FROM', 'UNTIL', 'BY', 'REASON', 'LIMIT'];
  process.stdout.write(
    rows.length > 0 ? formatTable([head, ...rows], 5) : "No such key has a limit but the file's.\n",
  );
}

async function readEntries(
  client: Client,
  budget: string,
  file: string,
  keysOnly: boolean,
): Promise<LimitEntry[]> {
  const { readLimitsCsv } = await import('./limits-csv.ts');
  const bytes = await (file === '-' ? buffer(process.stdin) : readFile(file)).catch((error: unknown) => {
    throw new Failure(`Cannot read ${file}: ${messageOf(error)}`);
  });
  const { entries, unread } = readLimitsCsv(bytes, await keysOf(client, budget), keysOnly);
  if (unread.length > 0) printNote(`These columns were not read: ${unread.join(', ')}.`);
  return entries;
}

async function entryOf(pairs: string[], options: LimitOptions): Promise<LimitEntry> {
  const { usd = '', periodStart, for: length } = options;
  if (!/^\$?\d+(\.\d+)?$/.test(usd.trim()))
    throw new UsageError(
      'expected --usd with dollars, such as 100 or 0.25, or --file with a table of limits',
    );
  let { until } = options;
  if (length !== undefined) {
    const { data, error } = (await import('../core/schema/fields.ts')).duration.safeParse(length);
    if (error) throw new UsageError(`--for: ${error.issues[0]?.message}`);
    until = formatTime(Date.now() + data);
  }
  return {
    key: parseScope(pairs, options),
    limit_usd: Number(usd.replace('$', '')),
    period_start: periodStart,
    until,
  };
}

/** Without `entries`, the request applies to all of the budget's keys. */
async function send(
  client: Client,
  method: 'PUT' | 'DELETE',
  budget: string,
  entries: LimitEntry[] | undefined,
  { by = currentUser(), reason, json }: LimitOptions,
): Promise<void> {
  // A lasting limit replaces a temporary one that was set before it.
  const ordered = entries?.toSorted((a, b) => Number(a.until !== undefined) - Number(b.until !== undefined));
  const warnings = new Set<string>();
  let from = 0;
  do {
    const limits = ordered?.slice(from, from + LIMITS_PER_REQUEST);
    const result = await client
      .send<LimitsResult>(method, pathOf(budget), { limits, by, reason })
      .catch((error) => {
        if (from > 0)
          printNote(`The first ${plural(from, 'row')} took effect. It is safe to give the whole file again.`);
        throw error;
      });
    process.stdout.write(`${printable(json ? JSON.stringify(result) : result.summary)}\n`);
    for (const warning of result.warnings) warnings.add(warning);
  } while ((from += LIMITS_PER_REQUEST) < (ordered?.length ?? 0));
  warnings.forEach(printNote);
}

async function set(budget: string, pairs: string[], options: LimitOptions): Promise<void> {
  const { file } = options;
  if (file !== undefined && Object.keys(parseScope(pairs, options)).length > 0)
    throw new UsageError('expected either a key or --file, and got both');
  const client = await connect(options);
  const entries =
    file === undefined ? [await entryOf(pairs, options)] : await readEntries(client, budget, file, false);
  await send(client, 'PUT', budget, entries, options);
}

async function remove(budget: string, pairs: string[], options: LimitOptions): Promise<void> {
  const { file, all } = options;
  const key = parseScope(pairs, options);
  if ([Object.keys(key).length > 0, file !== undefined, all].filter(Boolean).length !== 1)
    throw new UsageError('expected one of a key, such as customer=acme, --file and --all');
  const client = await connect(options);
  const entries = file === undefined ? [{ key }] : await readEntries(client, budget, file, true);
  await send(client, 'DELETE', budget, all ? undefined : entries, options);
}

export function addLimitsCommands(program: Command): void {
  const limits = program.command('limits').description("list, set or remove the limits of a budget's keys");
  const withKey = (command: Command): Command =>
    addScopeOptions(command)
      .argument('<budget>', "the budget's name")
      .argument('[name=value...]', 'the key, such as customer=acme');

  withKey(addClientOptions(limits.command('list', { isDefault: true })))
    .description('list the limits that were set for single keys')
    .addOption(new Option('--csv', 'print a table that "limits set --file" reads').conflicts('json'))
    .option('--json', 'print JSON')
    .action(list);
  withKey(addAction(limits, 'set', 'set the limit of one key, or of each key in a CSV file'))
    .option('--usd <dollars>', 'the limit; 0 bars the key')
    .option('--period-start <date>', "the date from which the key's periods count, such as 2026-03-15")
    .option('--until <time>', 'when it ends, and the earlier limit holds again')
    .addOption(new Option('--for <duration>', 'the same, such as 3d').conflicts('until'))
    .addOption(
      new Option(
        '--file <csv>',
        "the key's dimensions, limit_usd, period_start and until; - for stdin",
      ).conflicts(['usd', 'periodStart', 'until', 'for']),
    )
    .action(set);
  withKey(addAction(limits, 'remove', "give keys the file's limit again"))
    .option('--file <csv>', "a table with the key's dimensions; - for stdin")
    .option('--all', 'every key of the budget')
    .action(remove);
}

import { userInfo } from 'node:os';
import type { Command } from 'commander';
import { refersTo } from '../core/anomalies/subject.ts';
import { covers, type Scope } from '../core/records/dimensions.ts';
import { formatUsd } from '../core/records/money.ts';
import { describeScope } from '../exporters/wording.ts';
import { Failure, UsageError } from '../support/errors.ts';
import { formatTable, printable } from '../support/terminal.ts';
import type { RecordedAction, VerdictList } from '../view/shapes/anomalies.ts';
import type { Budget, ShadowStopList } from '../view/shapes/budgets.ts';
import { addClientOptions, type Client, type ClientOptions, connect } from './client.ts';
import { addScopeOptions, parseScope, type ScopeOptions } from './scope.ts';

type Verdict = VerdictList['verdicts'][number];

interface SteerOptions extends ClientOptions, ScopeOptions {
  by?: string;
  reason?: string;
  json?: boolean;
  all?: boolean;
  for?: string;
  kill?: boolean;
}

const say = (line: string): void => void process.stdout.write(`${printable(line)}\n`);
const sayJson = (value: unknown): void => say(JSON.stringify(value));
const nameOf = (scope: Scope): string => describeScope(scope) || 'everything';
const untilOf = ({ until }: RecordedAction): string => (until ? ` until ${until}` : '');

/** A container's user often has no entry in the password file. */
function currentUser(): string {
  try {
    return userInfo().username;
  } catch {
    return 'cli';
  }
}

function addAction(program: Command, name: string, description: string): Command {
  return addClientOptions(program.command(name).description(description))
    .option('--by <name>', 'who did it, for the record; by default, your user name')
    .option('--reason <text>', 'why, for the record')
    .option('--json', 'print the recorded action');
}

function addScopedAction(program: Command, name: string, description: string): Command {
  return addScopeOptions(addAction(program, name, description))
    .argument('[name=value...]', 'dimensions, task_id or trace_id')
    .option('--all', 'everything');
}

/** An empty scope covers the whole fleet, so it is never what a forgotten argument means. */
function scopeOf(pairs: readonly string[], options: SteerOptions): Scope {
  const scope = parseScope(pairs, options);
  if (Object.keys(scope).length > 0 === Boolean(options.all))
    throw new UsageError('expected either a scope, such as agent=invoice-agent, or --all');
  return scope;
}

async function act(
  client: Client,
  path: string,
  body: object,
  { by = currentUser(), reason, json }: SteerOptions,
  describe: (action: RecordedAction) => string | Promise<string>,
): Promise<void> {
  const action = await client.post<RecordedAction>(path, { ...body, by, reason });
  if (json) sayJson(action);
  else say(await describe(action));
}

async function resume(pairs: string[], options: SteerOptions): Promise<void> {
  const scope = scopeOf(pairs, options);
  const client = await connect(options);
  const inForce = (): Promise<Verdict[]> => client.list('/v1/verdicts', 'verdicts');
  const isStopped = async (): Promise<boolean> =>
    (await inForce()).some((verdict) => refersTo(scope, verdict.scope));
  const wasStopped = await isStopped();
  await act(client, '/v1/resume', { scope }, options, async () => {
    if (!wasStopped) return `There was no stop on exactly ${nameOf(scope)}.`;
    return (await isStopped())
      ? `There is still a stop on ${nameOf(scope)}. To lift a budget's, raise its limit and reload.`
      : `Resumed ${nameOf(scope)}.`;
  });
  for (const verdict of await inForce()) {
    if (!covers(verdict.scope, scope) && !covers(scope, verdict.scope)) continue;
    const line = `Still under ${verdict.action}: ${nameOf(verdict.scope)}. ${verdict.reasons.join(' ')}`;
    process.stderr.write(`${printable(line)}\n`);
  }
}

async function unsilence(pairs: string[], options: SteerOptions): Promise<void> {
  const scope = scopeOf(pairs, options);
  const client = await connect(options);
  const silenced = (await client.list<RecordedAction>('/v1/silences', 'silences')).map(
    (silence) => silence.scope ?? {},
  );
  if (!silenced.some((other) => refersTo(scope, other)))
    throw new Failure(
      `There is no silence on ${nameOf(scope)}. Silenced now: ${silenced.map(nameOf).join('; ') || 'nothing'}.`,
    );
  await act(client, '/v1/unsilence', { scope }, options, () => `Ended the silence on ${nameOf(scope)}.`);
}

function budgetRow({ budget, scope, mode, action, ...figures }: Budget): string[] {
  const { limit_usd, spent_usd, left_usd, burn_rate, runs_out_at, period_end } = figures;
  const minuteOf = (time: string | null): string => (time === null ? '-' : `${time.slice(0, 16)}Z`);
  return [
    budget,
    nameOf(scope),
    mode,
    action === 'none' ? '-' : action,
    ...[runs_out_at, period_end].map(minuteOf),
    ...[limit_usd, spent_usd, left_usd].map(formatUsd),
    `${Math.floor((100 * spent_usd) / limit_usd + 1e-9)}%`,
    burn_rate === null ? '-' : `${burn_rate.toFixed(1)}×`,
  ];
}

async function showBudgets(pairs: string[], options: SteerOptions): Promise<void> {
  const scope = parseScope(pairs, options);
  const client = await connect(options);
  const budgets = await client.list<Budget>('/v1/budgets', 'budgets', scope);
  const verdicts = await client.list<Verdict>('/v1/verdicts', 'verdicts', scope);
  const { rules } = await client.get<ShadowStopList>('/v1/shadow-stops', { ...scope, limit: 1 });
  if (options.json) return sayJson({ budgets, verdicts, shadow: rules });
  const table = (head: string[], rows: string[][], textColumns: number): string[] =>
    rows.length === 0 ? [] : [formatTable([head, ...rows], textColumns)];
  const tables = [
    budgets.length === 0 ? ['No budget has any spend yet.\n'] : [],
    table(
      ['BUDGET', 'KEY', 'MODE', 'ACTION', 'RUNS OUT', 'RESETS', 'LIMIT', 'SPENT', 'LEFT', 'USED', 'BURN'],
      budgets.map(budgetRow),
      6,
    ),
    table(
      ['VERDICT', 'ON', 'SINCE', 'WHY'],
      verdicts.map(({ action, scope, since, reasons }) => [action, nameOf(scope), since, reasons.join(' ')]),
      4,
    ),
    table(
      ['IN SHADOW', 'WOULD HAVE STOPPED', 'AND SAVED'],
      rules.map(({ rule, tasks, saved_usd }) => [rule, String(tasks), formatUsd(saved_usd)]),
      1,
    ),
  ];
  process.stdout.write(tables.flat().join('\n'));
}

async function reprice(options: SteerOptions): Promise<void> {
  const answer = await (
    await connect(options)
  ).post<{ tried_calls: number; unpriced_calls: number }>('/v1/reprice');
  if (options.json) sayJson(answer);
  else
    say(
      `Calls tried with the present prices: ${answer.tried_calls}. Still unpriced: ${answer.unpriced_calls}.`,
    );
}

export function addSteerCommands(program: Command): void {
  addScopeOptions(addClientOptions(program.command('budgets')))
    .description('show the budgets, the verdicts in force, and what shadow mode would have stopped')
    .argument('[name=value...]', 'only these, such as customer=acme or budget=customers')
    .option('--json', 'print JSON')
    .action(showBudgets);

  addScopedAction(program, 'pause', 'bar new tasks in a scope')
    .option('--kill', 'end the running tasks too')
    .option('--for <duration>', 'such as 30m; by default, until resumed')
    .action(async (pairs: string[], options: SteerOptions) => {
      const scope = scopeOf(pairs, options);
      const body = { scope, verdict: options.kill ? 'kill' : 'stop_spawning', duration: options.for };
      const describe = (action: RecordedAction): string =>
        `Paused ${nameOf(scope)} with ${body.verdict}${untilOf(action)}.`;
      await act(await connect(options), '/v1/pause', body, options, describe);
    });
  addScopedAction(program, 'resume', "lift a pause or a detector's verdict, or close a breaker").action(
    resume,
  );

  addScopedAction(program, 'silence', 'tell no router about a scope for a time')
    .requiredOption('--for <duration>', 'such as 2h')
    .action(async (pairs: string[], options: SteerOptions) => {
      const scope = scopeOf(pairs, options);
      const describe = (action: RecordedAction): string => `Silenced ${nameOf(scope)}${untilOf(action)}.`;
      await act(await connect(options), '/v1/silence', { scope, duration: options.for }, options, describe);
    });
  addScopedAction(program, 'unsilence', 'end a silence').action(unsilence);

  for (const [name, description, done] of [
    ['acknowledge', 'say that someone is on an anomaly', 'Acknowledged'],
    ['accept', "take an anomaly's change as the new normal", 'Accepted'],
  ] as const) {
    addAction(program, name, description)
      .argument('<id>', "the anomaly's id")
      .action(async (id: string, options: SteerOptions) =>
        act(
          await connect(options),
          `/v1/anomalies/${encodeURIComponent(id)}/${name}`,
          {},
          options,
          () => `${done} ${id}.`,
        ),
      );
  }

  addClientOptions(program.command('reprice'))
    .description('price the stored unpriced calls with the present prices')
    .option('--json', 'print JSON')
    .action(reprice);
}

// The one report: for the API, and for files on a temporary view.
import type { Database } from 'better-sqlite3';
import { IANAZone } from 'luxon';
import type { Config } from '../config/schema.ts';
import { type Dimensions, UNBOUNDED_DIMENSIONS } from '../core/records/dimensions.ts';
import { toNanos, toUsd } from '../core/records/money.ts';
import { floorTo, MINUTE } from '../core/records/time.ts';
import { emptyTotals, TOTALS_FIELDS } from '../core/records/totals.ts';
import { bucketBounds, type Histogram } from '../core/rollup/histogram.ts';
import { dimensionNames } from '../core/settings.ts';
import { compileWhere } from '../core/where.ts';
import { UsageError } from '../support/errors.ts';
import { parseCosts } from './costs.ts';
import { CALL_DIMENSIONS } from './layers.ts';
import { figuresOf, type Sums } from './read/figures.ts';
import { Calendar, isPeriod, PERIODS } from './read/periods.ts';
import { boundsOf, checkNames, type Filter, type Page, type Range, readPage } from './read/query.ts';
import { type Selection, timeOrNull, valueIn, type View } from './read/query.ts';
import { KEY_COLUMNS, type Plan, planSlots, sourceOf } from './read/spend.ts';
import type { Revenue } from './settings.ts';
import type { Distribution, Report } from './shapes/report.ts';

export interface ReportQuery extends Selection {
  /** Dimensions, and at most one of minute, hour, day and month. */
  by?: readonly string[];
  timeZone?: string;
  /** Leaves out percentiles and margin, which take most of the time of a long series. */
  brief?: boolean;
}

interface Question {
  database: Database;
  plan: Plan;
  filter: Filter;
  /** The dimensions that `rate_of` reads; absent when there is no margin to give. */
  priced: readonly string[] | undefined;
}

/** `values` is a JSON array of the group's dimension values. */
type Group = Sums & { values: string; period: number };

const COST = 'modelCost + toolCost + infrastructureCost';
const SUMS = TOTALS_FIELDS.map((field) => `total(${field}) as ${field}`).join(', ');

function valuesSql(dimensions: readonly string[]): string {
  return `json_array(${dimensions.map((name) => (KEY_COLUMNS.includes(name) ? name : valueIn('dimensions', name))).join()})`;
}

function readGroups(
  { database, plan, filter, priced }: Question,
  dimensions: readonly string[],
  byPeriod: boolean,
  page: Page,
): { rows: Group[]; next_offset: number | null } {
  const { head, body, values } = sourceOf(database, plan, [...dimensions, ...(priced ?? [])], filter);
  const sql = `${head},
    by_key as (select key, ${byPeriod ? 'period' : '0 as period'}, ${SUMS} ${body} group by 1, 2),
    named as materialized (
      select by_key.*, ${valuesSql(dimensions)} as "values", ${priced ? 'rate_of(dimensions)' : 'null'} as rate
      from by_key cross join view_keys on id = key)
    select * from (
      select "values", period, ${SUMS}, sum(rate * completed) as revenue, sum(rate * completed - (${COST})) as margin
      from named group by 1, 2)
    where ${TOTALS_FIELDS.join(' or ')}
    order by period, ${COST} desc, "values"`;
  return readPage<Group>(database, sql, values, page);
}

/** The distribution of task cost in each group; with `only`, in just those groups. */
function readCosts(
  { database, plan, filter }: Omit<Question, 'priced'>,
  dimensions: readonly string[],
  byPeriod: boolean,
  only?: readonly Group[],
): (group: Pick<Group, 'values' | 'period'>) => Histogram | undefined {
  const wanted = only && JSON.stringify([...new Set(only.map((group) => group.values))]);
  const narrow = `${valuesSql(dimensions)} || '' in (select value from json_each(?))`;
  const { head, body, values } = sourceOf(
    database,
    plan,
    dimensions,
    filter,
    wanted ? [narrow, wanted] : undefined,
  );
  const rows = database.prepare<unknown[], [string, string]>(`${head}
    select ${byPeriod ? 'period' : 0} || ${valuesSql(dimensions)}, costs
    from (select key, period, costs ${body}) cross join view_keys on id = key where costs != ''`);
  const groups = new Map<string, Histogram>();
  for (const [group, costs] of rows.raw().iterate(...values)) {
    groups.set(group, parseCosts(costs, groups.get(group)));
  }
  return (group) => groups.get(group.period + group.values);
}

/** Defines `rate_of(dimensions)`, what a completed task earns, and gives the dimensions that it reads. */
function defineRevenue(database: Database, revenue: Revenue): string[] {
  const rates = revenue.map((entry) => ({
    applies: compileWhere(entry.where),
    rate: toNanos(entry.per_completed_task),
  }));
  database.function('rate_of', (text: string) => {
    const dimensions = JSON.parse(text) as Dimensions;
    return rates.find(({ applies }) => applies(dimensions))?.rate ?? null;
  });
  return revenue.flatMap((entry) => Object.keys(entry.where));
}

function wholeMinutes({ from, to }: Range): Range {
  boundsOf({ from, to });
  return { from: from && floorTo(from, MINUTE), to: to && floorTo(to + MINUTE - 1, MINUTE) };
}

/** The dimensions that a report can group by. */
export function rolledUp(config: Config): string[] {
  return dimensionNames(config).filter((name) => !UNBOUNDED_DIMENSIONS.includes(name));
}

/** Throws `UsageError` for a question that no view could answer. */
export function checkReportQuery(
  config: Config,
  { by = [], filter = {}, timeZone, ...range }: ReportQuery,
): void {
  checkNames(by, [...rolledUp(config), ...PERIODS], 'group');
  checkNames(Object.keys(filter), rolledUp(config), 'filter');
  boundsOf(range);
  if (new Set(by.filter(isPeriod)).size > 1)
    throw new UsageError(`Group by only one of ${PERIODS.join(', ')}.`);
  if (timeZone !== undefined && !IANAZone.isValidZone(timeZone)) {
    throw new UsageError(
      `"${timeZone.slice(0, 100)}" is no time zone; expected a name such as UTC or Europe/Berlin.`,
    );
  }
}

/** Groups come by period, and then the dearest first. With no `limit` they all come at once. */
export function runReport(database: Database, config: Config, query: ReportQuery = {}): Report {
  checkReportQuery(config, query);
  const { filter = {}, timeZone = config.service.time_zone, brief = false } = query;
  const by = [...new Set(query.by)];
  const dimensions = by.filter((name) => !isPeriod(name));
  const period = by.find(isPeriod);
  const calendar = period && new Calendar(period, timeZone);
  const range = wholeMinutes(query);
  const plan = planSlots(database, boundsOf(range), calendar);
  // Revenue belongs to whole tasks, so one model's or tool's part of them has no margin.
  const splitsTasks = (names: readonly string[]): boolean =>
    names.some((name) => CALL_DIMENSIONS.includes(name));
  const hasMargin = !brief && config.revenue.length > 0 && !splitsTasks(Object.keys(filter));
  const question = {
    database,
    plan,
    filter,
    priced: hasMargin ? defineRevenue(database, config.revenue) : undefined,
  };

  const { rows, next_offset } =
    by.length === 0
      ? { rows: [], next_offset: null }
      : readGroups(
          splitsTasks(by) ? { ...question, priced: undefined } : question,
          dimensions,
          !!period,
          query,
        );
  const isPart = next_offset !== null || Boolean(query.offset);
  const costsOf =
    brief || rows.length === 0
      ? undefined
      : readCosts(question, dimensions, !!period, isPart ? rows : undefined);
  const [all = { ...emptyTotals(), revenue: null, margin: null }] = readGroups(question, [], false, {}).rows;

  function keyOf(group: Group): Record<string, string | null> {
    const values = JSON.parse(group.values) as (string | null)[];
    const valueOf = (name: string): string | null | undefined =>
      name === period ? calendar?.label(group.period) : values[dimensions.indexOf(name)];
    return Object.fromEntries(by.map((name) => [name, valueOf(name) ?? null]));
  }

  return {
    totals: figuresOf(all, brief ? undefined : allCosts(question)),
    groups: rows.map((group) => ({ key: keyOf(group), ...figuresOf(group, costsOf?.(group)) })),
    by,
    from: timeOrNull(range.from),
    to: timeOrNull(range.to),
    time_zone: timeZone,
    notes: plan.notes,
    next_offset,
  };
}

function allCosts(question: Omit<Question, 'priced'>): Histogram | undefined {
  return readCosts(question, [], false)({ values: '[]', period: 0 });
}

export function readDistribution({ database, config }: View, query: Selection): Distribution {
  checkReportQuery(config, query);
  const plan = planSlots(database, boundsOf(wholeMinutes(query)));
  const costs = [...(allCosts({ database, plan, filter: query.filter ?? {} }) ?? [])].sort(
    ([a], [b]) => a - b,
  );
  const buckets = costs.map(([bucket, tasks]) => {
    const [low, high] = bucketBounds(bucket);
    return { from_usd: toUsd(low), to_usd: toUsd(high), tasks };
  });
  return { buckets };
}

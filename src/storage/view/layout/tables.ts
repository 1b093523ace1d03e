import type { Database } from 'better-sqlite3';
import { TOTALS_FIELDS } from '../../../core/records/totals.ts';

/** Tasks in one row. */
export const FULL_PACK = 128;
export const SMALL_PACK = FULL_PACK / 2;

// Tables that are written all the time are ordered by time first, so that a commit touches few pages.
const TABLES = `
  -- One set of dimension values in one cube.
  create table if not exists view_keys (
    id integer primary key, cube integer not null, hash integer not null, dimensions text not null,
    agent text, customer text, last_day integer not null);
  create index if not exists view_keys_by_hash on view_keys (hash);
  create index if not exists view_keys_by_agent on view_keys (cube, agent);
  create index if not exists view_keys_by_customer on view_keys (customer, cube);
  create index if not exists view_keys_by_user on view_keys ((dimensions ->> '$."user"'), cube)
    where (dimensions ->> '$."user"') is not null;
  create index if not exists view_keys_by_team on view_keys ((dimensions ->> '$."team"'), cube)
    where (dimensions ->> '$."team"') is not null;

  create table if not exists view_spend (
    layer integer, time integer, key integer, ${TOTALS_FIELDS.map((field) => `${field} integer`).join(', ')},
    costs text not null, primary key (layer, time, key)) without rowid;

  create table if not exists view_fresh (id integer primary key, time integer not null, cells blob not null);

  -- From this time on, the cube with every dimension has its spend by the minute only. It has one row at most.
  create table if not exists view_rolled_up (until integer not null);

  -- Before its horizon, a grain of spend is gone.
  create table if not exists view_horizons (grain integer primary key, time integer not null);

  -- Packs of ended tasks. The times and the cost are bounds: taking a task out leaves them as they are.
  create table if not exists view_tasks (
    id integer primary key, first real not null, last real not null, dearest real not null, size integer not null,
    figures blob not null, names blob not null, body blob not null);
  create index if not exists view_tasks_by_time on view_tasks (last, id, first, dearest);
  create index if not exists view_tasks_small on view_tasks (last) where size < ${SMALL_PACK};

  create table if not exists view_running (id integer primary key, body blob not null);

  -- Packs of quantities, in the order in which their tasks settled. The times are the bounds of all their calls.
  create table if not exists view_quantities (
    id integer primary key autoincrement, first real not null, last real not null, names blob not null, body blob not null);
  create index if not exists view_quantities_by_id on view_quantities (id, first, last);
  create index if not exists view_quantities_by_time on view_quantities (last);
  -- The last batch of a reprice, and how many of its tasks have come.
  create table if not exists view_reprices (sequence integer primary key, done integer not null, state blob);

  create table if not exists view_series (
    number integer primary key autoincrement, id text not null unique, detector text not null,
    metric text not null, scope text not null, agent text, customer text,
    state text, time integer not null default 0, body blob);
  create index if not exists view_series_by_customer on view_series (customer, agent);

  -- Lasting points are the first of each quarter hour, and all that are out of the ordinary.
  create table if not exists view_points (
    lasting integer, hour integer, series integer, time integer, state text,
    observed real, expected real, low real, high real, primary key (lasting, hour, series, time)) without rowid;

  create table if not exists view_anomalies (
    id text primary key, open integer not null, severity integer not null, started real not null,
    time real not null, cause text, scope text not null, event text not null);
  create index if not exists view_anomalies_by_urgency on view_anomalies (open, started);
  create index if not exists view_anomalies_by_cause on view_anomalies (cause);
  -- The excess of each open anomaly, which grows between its events.
  create table if not exists view_excess (anomaly text primary key, figures text not null);
  create table if not exists view_events (anomaly text, id text, event text not null, unique (anomaly, id));
  create table if not exists view_dispatches (
    anomaly text, event text, exporter text, time real not null, error text, unique (anomaly, event, exporter));

  create table if not exists view_verdicts (scope text primary key, event text not null);
  create table if not exists view_actions (id text primary key, anomaly text, time real not null, command text not null);
  create index if not exists view_actions_by_anomaly on view_actions (anomaly);
  create table if not exists view_interventions (
    id text primary key, kind text not null, stands integer not null, ends real, time real not null,
    scope text not null, record text not null);

  create table if not exists view_outages (id integer primary key, since real not null, until real not null);

  create table if not exists view_findings (kind text primary key, body blob not null);

  create table if not exists view_budgets (
    budget text, scope text, used real not null, time real not null, body blob not null, primary key (budget, scope));
  -- A key's limits have all ended by its ends.
  create table if not exists view_limits (budget text, key text, ends real, body blob not null, primary key (budget, key));
  create table if not exists view_shadow_stops (
    rule text, task text, scope text not null, time real not null, saved integer not null, body blob not null,
    unpriced integer not null default 0, unmetered integer not null default 0, primary key (rule, task));
  create index if not exists view_shadow_stops_by_time on view_shadow_stops (time);
`;

export function createTables(database: Database): void {
  database.exec(TABLES);
}

/** FNV-1a, to find rows through a small index. Whoever looks one up compares the text as well. */
export function hashOf(text: string, seed = 0): number {
  let hash = 0x81_1c_9d_c5 ^ (seed << 8);
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01_00_01_93);
  return hash | 0;
}

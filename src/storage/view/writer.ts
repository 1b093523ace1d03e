import type { Database } from 'better-sqlite3';
import type { Config } from '../../config/schema.ts';
import type { AnomalyEvent } from '../../core/records/events.ts';
import type { Output } from '../../core/records/outputs.ts';
import type { DeliveryResult } from '../../core/records/streams.ts';
import { createTables } from './layout/tables.ts';
import { ActionWriter } from './write/actions.ts';
import { AnomalyWriter } from './write/anomalies.ts';
import { BudgetWriter } from './write/budgets.ts';
import { FindingWriter } from './write/findings.ts';
import { Keys } from './write/keys.ts';
import { OutageWriter } from './write/outages.ts';
import { RepriceWriter } from './write/reprices.ts';
import { Pruner } from './write/retention.ts';
import { RunningWriter } from './write/running.ts';
import { SeriesWriter } from './write/series.ts';
import { SpendWriter } from './write/spend.ts';
import { TaskWriter } from './write/tasks.ts';

/** Fills the view. The caller owns the transaction, and gives each output exactly once. */
export interface ViewWriter {
  apply(outputs: readonly Output[]): void;
  /** Writes what `apply` has added up in memory. Call it before each commit. */
  flush(streamTime: number): void;
  record(dispatches: readonly DeliveryResult[]): void;
  /** Removes a bounded part of what is past retention, and says whether more is left. */
  prune(streamTime: number): boolean;
  openAnomalies(): AnomalyEvent[];
}

/** Creates the view's tables where they are missing. */
export function createViewWriter(database: Database, config: Config): ViewWriter {
  createTables(database);
  const keys = new Keys(database);
  const spend = database.transaction(() => new SpendWriter(database, keys))();
  const tasks = new TaskWriter(database, keys, spend);
  const running = new RunningWriter(database);
  const reprices = new RepriceWriter(database);
  const series = new SeriesWriter(database);
  const anomalies = new AnomalyWriter(database);
  const actions = new ActionWriter(database);
  const budgets = new BudgetWriter(database);
  const findings = new FindingWriter(database);
  const outages = new OutageWriter(database);
  const pruner = new Pruner(database, config.service.retention, keys);

  function take(output: Output): void {
    switch (output.kind) {
      case 'ledger':
        return spend.book(output);
      case 'progress':
        return running.set(output.key, output.over ? undefined : output);
      case 'task':
        if (output.progressKey !== undefined) running.set(output.progressKey, undefined);
        return tasks.settle(output);
      case 'quantities':
        return tasks.quantities.add(output);
      case 'task_repriced':
        reprices.count(output);
        return tasks.reprice(output.change);
      case 'reprice_state':
        return reprices.state(output);
      case 'series':
        return series.put(output);
      case 'budget':
        return budgets.budget(output);
      case 'shadow_stop':
        return budgets.shadowStop(output);
      case 'limits':
        return budgets.limits(output);
      case 'limits_changed':
        return actions.limitsChanged(output);
      case 'outage':
        return outages.put(output);
      case 'finding':
        return findings.put(output);
      case 'anomaly':
        return anomalies.anomaly(output.event);
      case 'excess':
        return anomalies.excess(output);
      case 'verdict':
        return anomalies.verdict(output.event);
      case 'applied':
        return actions.applied(output);
      case 'intervention':
        return actions.intervention(output);
    }
  }

  return {
    apply: (outputs) => outputs.forEach(take),
    flush(streamTime) {
      // Taking a task back changes spend.
      tasks.flush();
      spend.flush(streamTime);
      running.flush(streamTime);
      budgets.flush();
    },
    record: (dispatches) => dispatches.forEach((dispatch) => anomalies.dispatch(dispatch)),
    prune(streamTime) {
      // No minute may go before it has been rolled up.
      spend.layers.rollUp(streamTime);
      return pruner.prune(streamTime);
    },
    openAnomalies: () => anomalies.open(),
  };
}

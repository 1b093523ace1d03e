import { compileBreakers } from '../budgets/breakers.ts';
import type { RuleReport } from '../budgets/index.ts';
import { ruleModes } from '../budgets/rule-modes.ts';
import type { Context, Operator } from '../engine/operator.ts';
import type { Command, Control } from '../records/commands.ts';
import type { Signal } from '../records/signals.ts';
import type { CoreSettings } from '../settings.ts';
import { applyCommand } from './commands.ts';
import { compileLabels } from './content.ts';
import { Desk } from './desk.ts';
import { RELOAD_CHECK, ReloadWatch } from './reloads.ts';
import { OPERATOR, readAlarm, turnOf } from './turn.ts';

type Input = Signal | RuleReport | Control;

/** The one state machine. All of a moment's signals reach it together, so that they make one event. */
export function createAnomalies(settings: CoreSettings): Operator<Input, Input[], never> {
  const setup = {
    settings,
    labelsFor: compileLabels(settings.processors.anomalies.labels),
    breakers: compileBreakers(settings.breakers),
  };
  const modes = ruleModes(settings);
  const reloads = new ReloadWatch(OPERATOR, [[...modes], settings.breakers]);

  function atDesk(context: Context<never>, now: number, work: (desk: Desk) => void): void {
    const desk = new Desk(turnOf(context, now), setup);
    work(desk);
    desk.flush();
    if (context.now > 0 && hasState(desk)) reloads.start(context.store, context.now);
  }

  function obey(command: Command, context: Context<never>): void {
    // Before the first span there is no stream time.
    const time = context.now || command.issuedAt;
    atDesk(context, time, (desk) => {
      const reason = applyCommand(desk, command);
      context.publish(reason ? { kind: 'dropped', reason, count: 1 } : { kind: 'applied', time, command });
    });
  }

  return {
    name: OPERATOR,
    reads: ['firing', 'cleared', 'task_news', 'command'],
    route: (record, send) => send('', [record]),
    merge(into, next) {
      for (const record of next) into.push(record);
      return into;
    },
    receive(records, context) {
      // Commands go first: the rules' answer to `accept` comes in the same moment, and must find it applied.
      for (const record of records) if (record.kind === 'command') obey(record, context);
      atDesk(context, context.now, (desk) => {
        for (const record of records)
          if (record.kind === 'firing' || record.kind === 'cleared') desk.takeSignal(record);
        desk.flush();
        for (const record of records) if (record.kind === 'task_news') desk.takeTask(record);
      });
    },
    wake(context) {
      atDesk(context, context.now, (desk) => {
        if (context.key !== RELOAD_CHECK) {
          const { kind, key } = readAlarm(context.key);
          desk.wake(kind, key);
        } else if (reloads.check(context.store, context.now, hasState(desk))) desk.reconcile(modes);
      });
    },
  };
}

function hasState({ dossiers, holds }: Desk): boolean {
  return !dossiers.isEmpty || !holds.isEmpty;
}

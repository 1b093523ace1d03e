import type { Context } from '../engine/operator.ts';
import type { Store } from '../engine/store.ts';
import type { Output } from '../records/outputs.ts';

export const OPERATOR = 'anomalies';

export type AlarmKind = 'anomaly' | 'hold' | 'verdict' | 'shadow' | 'silences' | 'breaker';

/** What the parts of the stage share while they handle one moment. */
export interface Turn {
  readonly now: number;
  readonly store: Store;
  publish(output: Output): void;
  /** Replaces one alarm. `Infinity` cancels it. */
  setAlarm(kind: AlarmKind, key: string, at: number): void;
}

/** The whole stage lives on one shard, so each thing in it can have a timer of its own in that shard's store. */
export function turnOf(context: Context<never>, now: number): Turn {
  const { store } = context;
  return {
    now,
    store,
    publish: (output) => context.publish(output),
    setAlarm: (kind, key, at) => store.setTimer(OPERATOR, `${kind} ${key}`, at === Infinity ? undefined : at),
  };
}

export function readAlarm(timerKey: string): { kind: AlarmKind; key: string } {
  const space = timerKey.indexOf(' ');
  return { kind: timerKey.slice(0, space) as AlarmKind, key: timerKey.slice(space + 1) };
}

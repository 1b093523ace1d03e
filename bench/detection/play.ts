// Sends one world through replay as spans, once for each configuration.
import { type Config, coreSettingsOf } from '../../src/config/schema.ts';
import { Core } from '../../src/core/core.ts';
import type { AnomalyEvent } from '../../src/core/records/events.ts';
import type { SettledTask } from '../../src/core/records/facts.ts';
import type { Output } from '../../src/core/records/outputs.ts';
import type { Span } from '../../src/core/records/span.ts';
import { MINUTE } from '../../src/core/records/time.ts';
import { Timeline } from '../../src/hosts/replay/inputs.ts';
import { spansOf } from './spans.ts';
import { ORIGIN, type World } from './world.ts';

/** Replay sorts its whole input first. Giving it half an hour at a time keeps millions of spans off the disk. */
const CHUNK_MINUTES = 30;

function* chunksOf(world: World): Generator<Span[]> {
  const minutes = world.days * 24 * 60;
  let waiting: Span[] = [];
  let serial = 0;
  for (let minute = 1; minute <= minutes; minute++) {
    for (const task of world.tasksOf(minute - 1)) waiting.push(...spansOf(task, ++serial));
    if (minute % CHUNK_MINUTES > 0) continue;
    const until = ORIGIN + minute * MINUTE;
    yield waiting.filter(({ end }) => end < until);
    waiting = waiting.filter(({ end }) => end >= until);
  }
}

/** Gives the events of each configuration. `onTask` hears the tasks as the first one settles them. */
export function play(
  world: World,
  configs: readonly Config[],
  onTask: (task: SettledTask) => void,
): AnomalyEvent[][] {
  const runs = configs.map((config) => ({
    config,
    core: new Core(coreSettingsOf(config)),
    events: [] as AnomalyEvent[],
  }));
  const hear = (run: (typeof runs)[number], outputs: readonly Output[]): void => {
    for (const output of outputs) {
      if (output.kind === 'anomaly') run.events.push(output.event);
      else if (output.kind === 'task' && output.revision === 1 && run === runs[0]) onTask(output);
    }
  };

  for (const spans of chunksOf(world)) {
    for (const run of runs) {
      const timeline = new Timeline(run.config);
      timeline.add({ spans });
      for (const input of timeline.inputs()) hear(run, run.core.process(input));
    }
  }
  for (const run of runs) hear(run, run.core.finish());
  return runs.map(({ events }) => events);
}

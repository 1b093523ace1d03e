import type { Operator } from '../engine/operator.ts';
import type { Gap } from '../records/commands.ts';
import type { Fact } from '../records/facts.ts';
import type { Reprice, Step } from '../records/step.ts';
import type { TaskSummary } from '../records/summary.ts';
import type { CoreSettings } from '../settings.ts';

/** `isRead` says whether any rule reads a kind of fact, so that the others need not be made. */
export function createTasks(
  _settings: CoreSettings,
  _isRead: (kind: Fact['kind']) => boolean,
): Operator<Step | TaskSummary | Reprice | Gap, unknown, Fact>[] {
  return [];
}

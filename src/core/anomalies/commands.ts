import type { Command } from '../records/commands.ts';
import { scopeKey } from '../records/dimensions.ts';
import { formatTime } from '../records/time.ts';
import type { Desk } from './desk.ts';
import { acceptAll } from './dossier.ts';
import type { Hold } from './holds.ts';
import { amend } from './standing.ts';
import { refersTo } from './subject.ts';

type CommandOf<Action> = Extract<Command, { action: Action }>;

/** Gives the reason why it could not be applied, if any. */
export function applyCommand(desk: Desk, command: Command): string | undefined {
  switch (command.action) {
    case 'acknowledge':
    case 'accept':
      return answer(desk, command);
    case 'silence':
      desk.dossiers.touchAll();
      return desk.silences.add(command.scope, command.duration) ? undefined : 'too_many_silences';
    case 'unsilence':
      desk.dossiers.touchAll();
      desk.silences.remove(command.scope);
      return undefined;
    case 'pause':
      pause(desk, command);
      return undefined;
    case 'resume':
      resume(desk, command);
      return undefined;
  }
}

function answer(desk: Desk, command: CommandOf<'acknowledge' | 'accept'>): string | undefined {
  const dossier = desk.dossiers.touchOpen(command.anomaly);
  const anomaly = dossier?.anomaly;
  if (!anomaly) return 'anomaly_not_open';
  if (command.action === 'accept') acceptAll(dossier);
  else if (!anomaly.current.acknowledged)
    anomaly.current = {
      ...anomaly.current,
      acknowledged: { by: command.by, at: formatTime(command.issuedAt) },
    };
  return undefined;
}

function pause({ holds, turn }: Desk, { scope, verdict, duration, by, reason }: CommandOf<'pause'>): void {
  holds.set(`pause ${scopeKey(scope)}`, {
    signal: undefined,
    scopes: [scope],
    action: verdict,
    mode: 'enforce',
    reason: reason === '' ? `Paused by ${by}.` : `Paused by ${by}: ${reason}`,
    until: turn.now + (duration ?? Infinity),
    spent: undefined,
    lifted: false,
  });
}

/** A used-up budget stays: to lift it would allow any spend for the rest of the period. Its limit can be raised. */
function resume(desk: Desk, command: CommandOf<'resume'>): void {
  desk.breakers.reset(command.scope);
  for (const [holder, hold] of desk.holds) {
    if (hold.signal?.isBudget || !hold.scopes.some((scope) => refersTo(command.scope, scope))) continue;
    if (hold.signal) lift(desk, holder, hold, hold.signal.subject);
    else desk.holds.release(holder);
  }
}

function lift({ holds, dossiers }: Desk, holder: string, hold: Hold, subject: string): void {
  holds.set(holder, { ...hold, lifted: true });
  const standing = dossiers.touch(subject)?.signals.get(holder);
  if (standing) amend(standing, { action: 'none' });
}

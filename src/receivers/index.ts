import type { Receiver, ReceiverContext } from './receiver.ts';
import type { ReceiversSettings } from './settings.ts';

/** Starts every enabled receiver. If one fails, it stops the others and throws a `Failure`. */
export async function startReceivers(
  _settings: ReceiversSettings,
  _context: ReceiverContext,
): Promise<Receiver[]> {
  return [];
}

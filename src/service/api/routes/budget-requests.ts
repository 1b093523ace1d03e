import { randomUUID } from 'node:crypto';
import { HTTPException } from 'hono/http-exception';
import type {
  LimitRequest,
  RequestOutcome,
  ReservationRequest,
} from '../../../core/records/budget-requests.ts';
import type { ApiParts } from '../http/router.ts';

const STATUSES = { invalid: 400, unknown: 404, conflict: 409 } as const;

/** Resolves once the request is durable and has been decided. */
export async function askBudgets(
  { host }: ApiParts,
  request: ReservationRequest | LimitRequest,
): Promise<Exclude<RequestOutcome, { error: string }>> {
  if (!host.budgets) throw new HTTPException(409, { message: 'A replay can be read, but not steered.' });
  const outcome = await host.budgets.request({ kind: 'request', ticket: randomUUID(), ...request });
  if ('error' in outcome) throw new HTTPException(STATUSES[outcome.error], { message: outcome.message });
  return outcome;
}

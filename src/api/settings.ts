import { z } from 'zod';
import type { Problem } from '../core/fields.ts';
import { endpoint } from '../support/listen.ts';

export const apiSettings = z.strictObject({
  endpoint: endpoint.default('localhost:4319'),
  public_url: z.url().optional().describe('Where people reach the console, for the links in events.'),
});

const tokens = z.array(z.string()).default([]);
export const authSettings = z.strictObject({ send: tokens, read: tokens, steer: tokens });

export const revenueSettings = z.array(z.unknown()).default([]);

export function checkAccess(
  _api: z.output<typeof apiSettings>,
  _auth: z.output<typeof authSettings>,
): Problem[] {
  return [];
}

import { randomUUID } from 'node:crypto';
import { HTTPException } from 'hono/http-exception';
import { z } from 'zod';
import { duration } from '../../core/fields.ts';
import type { Command, Steering } from '../../core/records/commands.ts';
import type { AnomalyEvent } from '../../core/records/events.ts';
import type { UnpricedCall } from '../../core/records/step.ts';
import { actionOf } from '../../view/read/anomalies.ts';
import { checkNames, scopeNames } from '../../view/read/query.ts';
import { recordedAction } from '../../view/shapes/anomalies.ts';
import type { Report } from '../../view/shapes/report.ts';
import { json, type Parts, type Router } from '../router.ts';

const REPRICE_BATCH = 1000;

const who = z.strictObject({
  by: z.string().trim().min(1).max(200).default('api').describe('Who did it, for the record.'),
  reason: z.string().trim().max(2000).default(''),
});

const SCOPE_HINT = 'expected values by dimension, such as {"agent": "invoice-agent"}, or {} for everything';
const scope = z
  // A record would drop a key such as __proto__, and what is left could be a scope that covers everything.
  .preprocess(
    (given) => (Object.hasOwn(given ?? {}, '__proto__') ? null : given),
    z.record(z.string(), z.string().min(1).max(1024), SCOPE_HINT),
  )
  .describe('Values by dimension, `task_id` or `trace_id`. An empty one covers everything.');

const period = duration.refine((milliseconds) => milliseconds > 0, 'expected more than 0s');

function refuseInReplay({ host }: Parts): void {
  if (host.status().host === 'replay')
    throw new HTTPException(409, { message: 'A replay can be read, but not steered.' });
}

async function openAnomaly(parts: Parts, id: string): Promise<AnomalyEvent> {
  const event = JSON.parse(await parts.ask('latestEvent', { id })) as AnomalyEvent;
  if (event.type !== 'burnline.anomaly.resolved') return event;
  throw new HTTPException(409, { message: `The anomaly ${id} was resolved at ${event.time}.` });
}

async function reprice(parts: Parts): Promise<{ tried_calls: number; unpriced_calls: number }> {
  let tried = 0;
  for (let after = ''; ;) {
    const calls = JSON.parse(await parts.ask('unpriced', { after, limit: REPRICE_BATCH })) as UnpricedCall[];
    const last = calls.at(-1);
    if (!last) break;
    await parts.host.submit(calls.map((call) => ({ kind: 'reprice', call })));
    tried += calls.length;
    after = last.key;
  }
  const { totals } = JSON.parse(await parts.ask('report', { fields: ['unpriced_calls'] })) as Report;
  return { tried_calls: tried, unpriced_calls: totals.unpriced_calls };
}

export function addSteeringRoutes(router: Router): void {
  const { parts } = router;

  function add<Body extends z.ZodType<z.output<typeof who>>>(
    path: string,
    summary: string,
    schema: Body,
    steer: (body: z.output<Body>, id: string) => Steering | Promise<Steering>,
  ): void {
    const route = {
      method: 'post',
      path,
      summary,
      right: 'steer',
      body: schema,
      gives: json(recordedAction),
    } as const;
    router.add(route, async ({ context, id, body }) => {
      refuseInReplay(parts);
      const steering = await steer(body, id);
      if (!('anomaly' in steering))
        checkNames(Object.keys(steering.scope), scopeNames(parts.config), 'scope by');
      const { by, reason } = body;
      const command: Command = {
        ...steering,
        kind: 'command',
        id: randomUUID(),
        by,
        reason,
        issuedAt: Date.now(),
      };
      await parts.host.submit([command]);
      return context.json(actionOf(command, parts.host.status().streamTime || command.issuedAt));
    });
  }

  add('/v1/anomalies/{id}/acknowledge', 'Say that someone is on it', who, async (_, id) => ({
    action: 'acknowledge',
    anomaly: (await openAnomaly(parts, id)).subject,
  }));
  add('/v1/anomalies/{id}/accept', 'Take the change as the new normal', who, async (_, id) => ({
    action: 'accept',
    anomaly: id,
    scope: (await openAnomaly(parts, id)).data.scope,
  }));
  add(
    '/v1/silence',
    'Tell no router about a scope for a time',
    who.extend({ scope, duration: period }),
    (body) => ({
      action: 'silence',
      scope: body.scope,
      duration: body.duration,
    }),
  );
  add('/v1/unsilence', 'End a silence', who.extend({ scope }), (body) => ({
    action: 'unsilence',
    scope: body.scope,
  }));
  add(
    '/v1/pause',
    'Bar new tasks in a scope, or end the running ones too',
    who.extend({
      scope,
      verdict: z.enum(['stop_spawning', 'kill']).default('stop_spawning'),
      duration: period.optional(),
    }),
    (body) => ({ action: 'pause', scope: body.scope, verdict: body.verdict, duration: body.duration }),
  );
  add('/v1/resume', 'Lift the stops on a scope', who.extend({ scope }), (body) => ({
    action: 'resume',
    scope: body.scope,
  }));

  router.add(
    {
      method: 'post',
      path: '/v1/reprice',
      summary: 'Price the stored unpriced calls with the present prices',
      right: 'steer',
      gives: json(
        z.object({
          tried_calls: z.number(),
          unpriced_calls: z.number().describe('Those that still have no price.'),
        }),
      ),
    },
    async ({ context }) => {
      refuseInReplay(parts);
      return context.json(await reprice(parts));
    },
  );
}

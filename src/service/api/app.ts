import type { RequestListener } from 'node:http';
import { createRequire } from 'node:module';
import { getRequestListener } from '@hono/node-server';
import { HTTPException } from 'hono/http-exception';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { NotFound } from '../../storage/view/read/query.ts';
import { Unavailable, UsageError } from '../../support/errors.ts';
import type { Log } from '../../support/log.ts';
import { type ApiParts, bindingsOf, Router } from './http/router.ts';
import { addBillRoutes } from './routes/bills.ts';
import { addCompareRoutes } from './routes/compare.ts';
import { addConsoleRoutes } from './routes/console.ts';
import { addForgetRoutes } from './routes/forget.ts';
import { addLimitRoutes } from './routes/limits.ts';
import { addPriceRoutes } from './routes/prices.ts';
import { addReadRoutes } from './routes/reads.ts';
import { addRepriceRoutes } from './routes/reprice.ts';
import { addReservationRoutes } from './routes/reservations.ts';
import { addServiceRoutes } from './routes/service.ts';
import { addSteeringRoutes } from './routes/steering.ts';
import { addTaskRoutes } from './routes/tasks.ts';
import { addVerdictRoutes } from './routes/verdicts.ts';

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self'; connect-src 'self'; " +
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

function statusOf(error: Error): ContentfulStatusCode {
  if (error instanceof HTTPException) return error.status;
  if (error instanceof UsageError) return 400;
  if (error instanceof NotFound) return 404;
  return error instanceof Unavailable ? 503 : 500;
}

export function createListener(parts: ApiParts, log: Log): RequestListener {
  // The adapter would otherwise replace Request and Response for the whole process.
  const listener = getRequestListener(createApp(parts, log).fetch, { overrideGlobalObjects: false });
  const headers = new Map(Object.entries(HEADERS));
  return (request, response) => void listener(request, response.setHeaders(headers));
}

export function createApp(parts: ApiParts, log: Log): Router['app'] {
  const router = new Router(parts);
  const { app } = router;
  addServiceRoutes(router);
  addVerdictRoutes(router);
  addPriceRoutes(router);
  addReadRoutes(router);
  addCompareRoutes(router);
  addBillRoutes(router);
  addSteeringRoutes(router);
  addRepriceRoutes(router, log);
  addForgetRoutes(router, log);
  addReservationRoutes(router);
  addLimitRoutes(router);
  addTaskRoutes(router);
  const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };
  app.doc31('/openapi.json', { openapi: '3.1.0', info: { title: 'burnline', version } });
  addConsoleRoutes(router);

  app.notFound((context) => {
    const { method, path } = context.req;
    const hint =
      path === '/v1/traces'
        ? 'Spans go to the OTLP port, 4318 by default.'
        : '/openapi.json lists the routes.';
    return context.json({ error: `There is no ${method} ${path}. ${hint}` }, 404);
  });
  app.onError((error, context) => {
    const status = statusOf(error);
    if (status === 401) context.header('www-authenticate', 'Bearer');
    if (status === 503) context.header('retry-after', '1');
    if (status === 500 && !bindingsOf(context).outgoing.destroyed) {
      log.error({ path: context.req.path, stack: error.stack }, 'A request failed.');
    }
    return context.json({ error: error.message }, status);
  });
  return app;
}

// A route is declared once: for access, for checking its input, and for /openapi.json.
import type { EventEmitter } from 'node:events';
import type { HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { OpenAPIHono } from '@hono/zod-openapi';
import type { Context } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { z } from 'zod';
import type { Config } from '../../../config/schema.ts';
import type { VerdictTable } from '../../../core/anomalies/verdict-table.ts';
import { withPseudonym } from '../../../core/genai/emails.ts';
import { normaliseValue, normaliseValues } from '../../../core/records/values.ts';
import type { Host } from '../../../hosts/host.ts';
import type { CatalogueUpdates } from '../../../input/catalogue/updates.ts';
import type { QueryName, QueryOf } from '../../../storage/view/queries.ts';
import type { Filter } from '../../../storage/view/read/query.ts';
import { messageOf, UsageError } from '../../../support/errors.ts';
import { plural } from '../../../support/terminal.ts';
import type { Metrics } from '../../metrics/index.ts';
import type { Repricer } from '../../reprice/index.ts';
import { refusalOf, type Right } from './access.ts';
import type { Channel } from './channel.ts';

const MAX_JSON_BYTES = 64 * 1024;
const MAX_PROBLEMS = 20;
const PARAMETER = /\{(\w+)\}/;

/** What routes work with. */
export interface ApiParts {
  /** It changes on a reload. */
  config: Config;
  readonly host: Host;
  readonly metrics: Metrics;
  /** Absent in a replay. */
  readonly catalogue: CatalogueUpdates | undefined;
  /** The version that `GET /v1/prices` gives. */
  pricesVersion: string;
  readonly repricer: Repricer;
  readonly verdicts: VerdictTable;
  readonly verdictChanges: Channel;
  readonly live: Channel;
  /** Emits each `applied` output under the id of its command. */
  readonly applied: EventEmitter;
  ask<Name extends QueryName>(name: Name, query: QueryOf<Name>, signal?: AbortSignal): Promise<string>;
}

export interface Route<Query extends z.ZodObject, Body extends z.ZodType> {
  method: 'get' | 'post' | 'put' | 'delete';
  /** With at most one parameter, such as `{id}`. The handler gets it as `id`. */
  path: string;
  summary: string;
  /** Absent for a route that tells nothing about the traffic. */
  right?: Right;
  query?: Query;
  /** Any other query parameter names a dimension and its value. */
  filters?: boolean;
  body?: Body;
  /** The largest `body`. By default, 64 KiB. */
  maxBytes?: number;
  /** The status of a success. By default, 200. */
  status?: 201;
  /** The body of a 402. */
  refuses?: z.ZodType;
  /** Media types of a body that the route reads by itself. */
  takes?: readonly string[];
  /** Schemas by media type. */
  gives: Record<string, z.ZodType>;
}

export interface Call<Query, Body> {
  context: Context;
  id: string;
  query: Query;
  filter: Filter;
  body: Body;
}

export const json = (schema: z.ZodType): Record<string, z.ZodType> => ({ 'application/json': schema });

export function jsonText(context: Context, text: string): Response {
  return context.body(text, 200, { 'content-type': 'application/json' });
}

/** The request and response of Node.js. Web streams around them take longer than all the rest of a reservation. */
export const bindingsOf = (context: Context): HttpBindings => context.env as HttpBindings;

/** `context.json`, for a route that an agent waits for. */
export function sendJson(context: Context, value: object, status: number): Response {
  const { outgoing } = bindingsOf(context);
  outgoing.statusCode = status;
  outgoing.setHeader('content-type', 'application/json').end(JSON.stringify(value));
  return RESPONSE_ALREADY_SENT;
}

export function parse<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) =>
    [path.join('.'), message].filter(Boolean).join(': '),
  );
  const more = problems.splice(MAX_PROBLEMS).length;
  throw new UsageError(
    more > 0
      ? [...problems, `There ${more === 1 ? 'is' : 'are'} ${plural(more, 'more problem')}.`]
      : problems,
  );
}

function splitQuery(url: string, names: readonly string[]): [query: Filter, others: Filter] {
  const given = new Map<string, string>();
  for (const [name, value] of new URL(url).searchParams) {
    if (given.has(name) && name !== 'by')
      throw new UsageError(`${name}: expected one value, and got several`);
    given.set(name, given.has(name) ? `${given.get(name)},${value}` : value);
  }
  const entries = [...given];
  return [
    Object.fromEntries(entries.filter(([name, value]) => names.includes(name) && value !== '')),
    normaliseValues(Object.fromEntries(entries.filter(([name]) => !names.includes(name)))),
  ];
}

async function readJson(context: Context, limit = MAX_JSON_BYTES): Promise<unknown> {
  const text = new TextDecoder().decode(await readBody(context, limit));
  try {
    return text.trim() === '' ? {} : JSON.parse(text);
  } catch (error) {
    throw new UsageError(`The body is not JSON: ${messageOf(error)}`);
  }
}

export async function readBody(context: Context, limit: number): Promise<Buffer> {
  const { incoming } = bindingsOf(context);
  const chunks: Buffer[] = [];
  let size = 0;
  const check = (bytes: number): void => {
    if (bytes > limit)
      throw new HTTPException(413, { message: `The body is over the limit of ${limit} bytes.` });
  };
  check(Number(incoming.headers['content-length']));
  for await (const chunk of incoming.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    check((size += chunk.length));
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

const content = (schemas: Record<string, z.ZodType>): Record<string, { schema: z.ZodType }> =>
  Object.fromEntries(Object.entries(schemas).map(([type, schema]) => [type, { schema }]));

const FILTER_HELP =
  'Any other parameter names a dimension, as in `agent=invoice-agent`. An empty value means "has none".';

export class Router {
  readonly app = new OpenAPIHono();
  readonly parts: ApiParts;

  constructor(parts: ApiParts) {
    this.parts = parts;
    this.app.openAPIRegistry.registerComponent('securitySchemes', 'token', {
      type: 'http',
      scheme: 'bearer',
    });
  }

  add<Query extends z.ZodObject, Body extends z.ZodType>(
    route: Route<Query, Body>,
    handle: (call: Call<z.output<Query>, z.output<Body>>) => Response | Promise<Response>,
  ): void {
    this.#describe(route);
    const names = Object.keys(route.query?.shape ?? {});
    this.app.on(route.method, route.path.replace(PARAMETER, ':id'), async (context) => {
      const refusal = route.right && refusalOf(context.req, route.right, this.parts.config.service);
      if (refusal) throw refusal;
      const [given, dimensions] = splitQuery(context.req.url, names);
      const filter = withPseudonym(dimensions, this.parts.config.processors.genai);
      const [unknown] = route.query && !route.filters ? Object.keys(filter) : [];
      if (unknown !== undefined)
        throw new UsageError(`Unknown parameter "${unknown}"; expected one of ${names.join(', ')}.`);
      const query = (route.query && parse(route.query, given)) as z.output<Query>;
      const body = (route.body &&
        parse(route.body, await readJson(context, route.maxBytes))) as z.output<Body>;
      return handle({ context, id: normaliseValue(context.req.param('id') ?? ''), query, filter, body });
    });
  }

  #describe({
    method,
    path,
    summary,
    right,
    query,
    filters,
    body,
    takes,
    gives,
    status,
    refuses,
  }: Route<z.ZodObject, z.ZodType>): void {
    const parameter = PARAMETER.exec(path)?.[1];
    const bodies = body ? json(body) : takes && Object.fromEntries(takes.map((type) => [type, z.string()]));
    this.app.openAPIRegistry.registerPath({
      method,
      path,
      summary,
      ...(filters && { description: FILTER_HELP }),
      ...(right && { tags: [right], security: [{ token: [] }, {}] }),
      request: {
        query,
        ...(parameter && { params: z.object({ [parameter]: z.string() }) }),
        ...(bodies && { body: { content: content(bodies) } }),
      },
      responses: {
        [status ?? 200]: { description: 'Done.', content: content(gives) },
        ...(refuses && { 402: { description: 'Refused.', content: content(json(refuses)) } }),
        default: { description: 'What went wrong.', content: content(json(z.object({ error: z.string() }))) },
      },
    });
  }
}

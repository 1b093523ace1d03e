import { LRUCache } from 'lru-cache';
import { shardOf } from '../../engine/shards.ts';
import type { Span } from '../../records/span.ts';
import type { Dialect } from '../dialect.ts';
import { Fields, KeyIndex } from '../fields.ts';
import { MAX_NAME_LENGTH } from '../text.ts';
import { adk } from './adk.ts';
import { anthropicSdk, claudeCode } from './anthropic.ts';
import { langfuse } from './langfuse.ts';
import { langsmith } from './langsmith.ts';
import { litellm } from './litellm.ts';
import { openInference } from './openinference.ts';
import { openLlmetry } from './openllmetry.ts';
import { mcp, openLit, openTelemetry, STANDARD_KEYS, strands } from './opentelemetry.ts';
import { pydanticAi } from './pydantic-ai.ts';
import { vercel } from './vercel.ts';

const CACHED_SCOPES = 1000;
const SOURCES = 1 << 24;

/** Where a span has the markers of two, the earlier one wins. */
const DIALECTS: readonly Dialect[] = [
  openInference,
  langsmith,
  langfuse,
  vercel,
  claudeCode,
  anthropicSdk,
  adk,
  litellm,
  pydanticAi,
  strands,
  openLit,
  openLlmetry,
  mcp,
  openTelemetry,
];

const indexes = new Map(
  DIALECTS.map((dialect) => [dialect, new KeyIndex([dialect.keys ?? {}, STANDARD_KEYS])]),
);
const markers = new Map(
  DIALECTS.flatMap(({ markers: keys = [] }, rank) => keys.map((key) => [key, rank] as const)),
);
const spanNames = DIALECTS.flatMap(({ spanNames: prefix }, rank) => (prefix ? [{ prefix, rank }] : []));
const scopes = new LRUCache<string, { rank: number; hash: number }>({ max: CACHED_SCOPES });

/** Every attribute that any dialect reads. */
export const DIALECT_KEYS: readonly string[] = [
  ...markers.keys(),
  ...[...indexes.values()].flatMap((index) => [...index.fieldOf.keys()]),
  ...DIALECTS.flatMap(({ reads = [], embedded = [] }) => [
    ...reads,
    ...embedded.map(({ attribute }) => attribute),
  ]),
];

/** A span's dialect, and a number for the instrumentation that wrote it. */
export function dialectOf(span: Span): { dialect: Dialect; source: number } {
  const name = span.scope.slice(0, MAX_NAME_LENGTH);
  let scope = scopes.get(name);
  if (!scope) {
    const rank = DIALECTS.findIndex((dialect) => dialect.scope?.test(name));
    scopes.set(name, (scope = { rank: rank < 0 ? DIALECTS.length - 1 : rank, hash: shardOf(name, SOURCES) }));
  }
  let { rank } = scope;
  for (const key of span.attributes.keys()) rank = Math.min(rank, markers.get(key) ?? rank);
  for (const named of spanNames) if (span.name.startsWith(named.prefix)) rank = Math.min(rank, named.rank);
  return { dialect: DIALECTS[rank] ?? openTelemetry, source: scope.hash + rank };
}

export function fieldsOf(span: Span, dialect: Dialect): Fields {
  const fields = new Fields(span.attributes, indexes.get(dialect) ?? new KeyIndex([STANDARD_KEYS]));
  for (const embedded of dialect.embedded ?? [])
    if (embedded.when?.(span, fields) ?? true) fields.fillFrom(span.attributes, embedded);
  const cost = dialect.cost?.(span);
  if (cost !== undefined) fields.set('cost', cost);
  return fields;
}

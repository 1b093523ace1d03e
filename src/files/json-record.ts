import type { Batch } from '../otlp/batch.ts';
import { Byte, JsonCursor } from '../otlp/json-cursor.ts';
import { memberNames } from '../otlp/json-names.ts';
import { readResourceSpans, readResourceSpansList } from '../otlp/json.ts';
import { readJaegerTrace } from './jaeger.ts';

const RECORD = memberNames(
  ['resourceSpans', 'scopeSpans', 'wrapper', 'data', 'processes', 'resourceLogs', 'resourceMetrics'],
  {
    batches: 'resourceSpans',
    instrumentationLibrarySpans: 'scopeSpans',
    // Tempo's second API and Jaeger's third wrap an OTLP request in one of these.
    trace: 'wrapper',
    result: 'wrapper',
  },
);

export type RecordKind = 'spans' | 'OTLP logs' | 'OTLP metrics' | 'empty' | 'other';

/** Reads the spans of one JSON object in a file, whichever tool wrote it, and says what the object was. */
export function readJsonRecord(bytes: Buffer, batch: Batch): RecordKind {
  return readObject(new JsonCursor(bytes), batch);
}

function readObject(json: JsonCursor, batch: Batch): RecordKind {
  const start = json.pos;
  let kind: RecordKind = 'empty';
  let readAgain: typeof readJaegerTrace | undefined;
  for (let more = json.firstMember(); more; more = json.nextMember()) {
    const name = json.name(RECORD);
    const count = batch.spans.length;
    let found: RecordKind = 'other';
    if (name === 'resourceSpans' && !json.isAtScalar()) {
      readResourceSpansList(json, batch);
      found = 'spans';
    } else if (name === 'wrapper' && json.peek() === Byte.openObject) found = readObject(json, batch);
    else if (name === 'data' && json.peek() === Byte.openArray) {
      for (let item = json.firstItem(); item; item = json.nextItem()) {
        if (json.peek() === Byte.openObject) readJaegerTrace(json, batch);
        else json.skip();
      }
      if (batch.spans.length > count) found = 'spans';
    } else {
      if (name === 'scopeSpans') readAgain = readResourceSpans;
      else if (name === 'processes' && json.peek() === Byte.openObject) readAgain = readJaegerTrace;
      else if (name === 'resourceLogs') found = 'OTLP logs';
      else if (name === 'resourceMetrics') found = 'OTLP metrics';
      json.skip();
    }
    if (kind === 'empty' || kind === 'other' || found === 'spans') kind = found === 'empty' ? 'other' : found;
  }
  if (!readAgain) return kind;
  json.pos = start;
  readAgain(json, batch);
  return 'spans';
}

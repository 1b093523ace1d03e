// OTLP traces in protobuf. The numbers are those of opentelemetry/proto/trace/v1/trace.proto.
import type { Attributes, Span } from '../core/records/span.ts';
import {
  type Batch,
  emptySpan,
  EXCEPTION_KEYS,
  EXCEPTION_TYPE,
  millisOf,
  NO_ATTRIBUTES,
  STATUS_ERROR,
  Undecodable,
} from './batch.ts';
import { type Keys, keysOf, readAttribute, readAttributes } from './protobuf-attributes.ts';
import { FIXED32, FIXED64, VARINT, Wire } from './wire.ts';

/** `instrumentation_library_spans`, which old senders still write in place of `scope_spans`. */
const RETIRED_SCOPE_SPANS = 1000;

export function readProtobufRequest(bytes: Buffer, batch: Batch): void {
  const wire = new Wire(bytes);
  try {
    for (let field; (field = wire.next(bytes.length));) {
      if (field === 1) readResourceSpans(wire, wire.enter(Infinity), batch);
      else wire.pass(bytes.length);
    }
  } catch (error) {
    if (error instanceof Undecodable) throw error;
    // pbf throws errors of its own for a number that is too long or runs past the input.
    throw wire.pos + 8 > bytes.length ? wire.cutOff() : wire.fault('a malformed number');
  }
}

function readResourceSpans(wire: Wire, end: number, batch: Batch): void {
  const first = batch.spans.length;
  let resource = NO_ATTRIBUTES;
  let late = false;
  for (let field; (field = wire.next(end));) {
    if (field === 1) {
      resource = readAttributes(wire, wire.enter(end), 1, keysOf(batch.keys), resource);
      late = batch.spans.length > first;
    } else if (field === 2 || field === RETIRED_SCOPE_SPANS)
      readScopeSpans(wire, wire.enter(end), resource, batch);
    else wire.pass(end);
  }
  if (late) batch.assignSince(first, { resource });
}

function readScopeSpans(wire: Wire, end: number, resource: Attributes, batch: Batch): void {
  const first = batch.spans.length;
  const keys = keysOf(batch.keys);
  let scope = '';
  let late = false;
  for (let field; (field = wire.next(end));) {
    if (field === 1) {
      scope = readScopeName(wire, wire.enter(end));
      late = batch.spans.length > first;
    } else if (field === 2)
      batch.add(readSpan(wire, wire.enter(end), emptySpan(resource, scope), keys), wire.pos);
    else wire.pass(end);
  }
  if (late) batch.assignSince(first, { scope });
}

function readScopeName(wire: Wire, end: number): string {
  let name = '';
  for (let field; (field = wire.next(end));) {
    if (field === 1) name = wire.text(end);
    else wire.pass(end);
  }
  return name;
}

function readSpan(wire: Wire, end: number, span: Span, keys: Keys): Span {
  for (let field; (field = wire.next(end));) {
    if (field === 9) span.attributes = readAttribute(wire, wire.enter(end), keys, span.attributes);
    else if (field === 1) span.traceId = wire.id(end, 16);
    else if (field === 2) span.spanId = wire.id(end, 8);
    else if (field === 3) span.traceState = wire.text(end);
    else if (field === 4) span.parentId = wire.id(end, 8);
    else if (field === 5) span.name = wire.text(end);
    else if (field === 6) span.kind = wire.expect(VARINT).readVarint();
    else if (field === 7) span.start = millisOf(wire.expect(FIXED64).readFixed64());
    else if (field === 8) span.end = millisOf(wire.expect(FIXED64).readFixed64());
    else if (field === 10) span.droppedAttributes = wire.expect(VARINT).readVarint();
    else if (field === 11) {
      const event = readAttributes(wire, wire.enter(end), 3, keysOf(EXCEPTION_KEYS), NO_ATTRIBUTES);
      const type = event.get(EXCEPTION_TYPE);
      if (typeof type === 'string') span.exceptionType = type;
    } else if (field === 15) span.error = readStatusCode(wire, wire.enter(end)) === STATUS_ERROR;
    else if (field === 16) span.flags = wire.expect(FIXED32).readFixed32();
    else wire.pass(end);
  }
  return span;
}

function readStatusCode(wire: Wire, end: number): number {
  let code = 0;
  for (let field; (field = wire.next(end));) {
    if (field === 3) code = wire.expect(VARINT).readVarint();
    else wire.pass(end);
  }
  return code;
}

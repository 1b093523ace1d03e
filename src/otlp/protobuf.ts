// OTLP traces in protobuf. The numbers are those of opentelemetry/proto/trace/v1/trace.proto.
import type { Attributes, Span } from '../core/records/span.ts';
import {
  type AnyValue,
  type Batch,
  emptySpan,
  EXCEPTION_KEYS,
  EXCEPTION_TYPE,
  flatten,
  type KeyFinder,
  MAX_STRUCTURE_BYTES,
  MAX_STRUCTURE_DEPTH,
  millisOf,
  NO_ATTRIBUTES,
  STATUS_ERROR,
  Undecodable,
  withAttribute,
} from './batch.ts';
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
      resource = readAttributes(wire, wire.enter(end), 1, batch.keys, resource);
      late = batch.spans.length > first;
    } else if (field === 2 || field === RETIRED_SCOPE_SPANS)
      readScopeSpans(wire, wire.enter(end), resource, batch);
    else wire.pass(end);
  }
  if (late) batch.assignSince(first, { resource });
}

function readScopeSpans(wire: Wire, end: number, resource: Attributes, batch: Batch): void {
  const first = batch.spans.length;
  let scope = '';
  let late = false;
  for (let field; (field = wire.next(end));) {
    if (field === 1) {
      scope = readScopeName(wire, wire.enter(end));
      late = batch.spans.length > first;
    } else if (field === 2)
      batch.add(readSpan(wire, wire.enter(end), emptySpan(resource, scope), batch.keys), wire.pos);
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

function readSpan(wire: Wire, end: number, span: Span, keys: KeyFinder): Span {
  for (let field; (field = wire.next(end));) {
    if (field === 9) span.attributes = readAttribute(wire, wire.enter(end), keys, span.attributes);
    else if (field === 1) span.traceId = readId(wire, end, 16);
    else if (field === 2) span.spanId = readId(wire, end, 8);
    else if (field === 3) span.traceState = wire.text(end);
    else if (field === 4) span.parentId = readId(wire, end, 8);
    else if (field === 5) span.name = wire.text(end);
    else if (field === 6) span.kind = wire.expect(VARINT).readVarint();
    else if (field === 7) span.start = millisOf(wire.expect(FIXED64).readFixed64());
    else if (field === 8) span.end = millisOf(wire.expect(FIXED64).readFixed64());
    else if (field === 10) span.droppedAttributes = wire.expect(VARINT).readVarint();
    else if (field === 11) {
      const type = readAttributes(wire, wire.enter(end), 3, EXCEPTION_KEYS, NO_ATTRIBUTES).get(
        EXCEPTION_TYPE,
      );
      if (typeof type === 'string') span.exceptionType = type;
    } else if (field === 15) span.error = readStatusCode(wire, wire.enter(end)) === STATUS_ERROR;
    else if (field === 16) span.flags = wire.expect(FIXED32).readFixed32();
    else wire.pass(end);
  }
  return span;
}

/** An id of the wrong size, or of zeros alone, is none. */
function readId(wire: Wire, end: number, size: number): string {
  const start = wire.over(end);
  if (wire.pos - start !== size) return '';
  for (let index = start; index < wire.pos; index++)
    if (wire.bytes[index] !== 0) return wire.bytes.toString('hex', start, wire.pos);
  return '';
}

function readStatusCode(wire: Wire, end: number): number {
  let code = 0;
  for (let field; (field = wire.next(end));) {
    if (field === 3) code = wire.expect(VARINT).readVarint();
    else wire.pass(end);
  }
  return code;
}

/** The attributes of a message that has them in field `number`. */
function readAttributes(
  wire: Wire,
  end: number,
  number: number,
  keys: KeyFinder,
  into: Attributes,
): Attributes {
  for (let field; (field = wire.next(end));) {
    if (field === number) into = readAttribute(wire, wire.enter(end), keys, into);
    else wire.pass(end);
  }
  return into;
}

function readAttribute(wire: Wire, end: number, keys: KeyFinder, into: Attributes): Attributes {
  let key: string | undefined;
  let valueStart = 0;
  let valueEnd = 0;
  for (let field; (field = wire.next(end));) {
    if (field === 1) key = keys.find(wire.bytes, wire.over(end), wire.pos);
    else if (field === 2) {
      valueStart = wire.over(end);
      valueEnd = wire.pos;
    } else wire.pass(end);
  }
  if (key === undefined) return into;
  wire.pos = valueStart;
  const value = flatten(readValue(wire, valueEnd, 0));
  wire.pos = end;
  return value === undefined ? into : withAttribute(into, key, value);
}

function readValue(wire: Wire, end: number, depth: number): AnyValue {
  const readsStructure = depth < MAX_STRUCTURE_DEPTH && end - wire.pos <= MAX_STRUCTURE_BYTES;
  let value: AnyValue = null;
  for (let field; (field = wire.next(end));) {
    if (field === 1) value = wire.text(end);
    else if (field === 2) value = wire.expect(VARINT).readBoolean();
    else if (field === 3) value = wire.expect(VARINT).readVarint(true);
    else if (field === 4) value = wire.expect(FIXED64).readDouble();
    else if (field === 5 && readsStructure) value = readItems(wire, wire.enter(end), depth, readValue);
    else if (field === 6 && readsStructure)
      value = Object.fromEntries(readItems(wire, wire.enter(end), depth, readEntry));
    else wire.pass(end);
  }
  return value;
}

function readItems<Item>(
  wire: Wire,
  end: number,
  depth: number,
  read: (wire: Wire, end: number, depth: number) => Item,
): Item[] {
  const items: Item[] = [];
  for (let field; (field = wire.next(end));) {
    if (field === 1) items.push(read(wire, wire.enter(end), depth + 1));
    else wire.pass(end);
  }
  return items;
}

function readEntry(wire: Wire, end: number, depth: number): [string, AnyValue] {
  const entry: [string, AnyValue] = ['', null];
  for (let field; (field = wire.next(end));) {
    if (field === 1) entry[0] = wire.text(end);
    else if (field === 2) entry[1] = readValue(wire, wire.enter(end), depth);
    else wire.pass(end);
  }
  return entry;
}

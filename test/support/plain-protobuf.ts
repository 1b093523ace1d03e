// OTLP traces decoded the obvious way: every field, with no check and no cache.
import { PbfReader } from 'pbf';
import { span } from './spans.ts';

const message = (pbf, fields, into) => pbf.readMessage((number) => fields[number]?.(into), into);
const text = (pbf) => Buffer.from(pbf.readBytes()).toString();
const millis = (pbf) => Math.round(pbf.readFixed64() / 1000) / 1000;

function id(pbf, size) {
  const bytes = Buffer.from(pbf.readBytes());
  return bytes.length === size && bytes.some(Boolean) ? bytes.toString('hex') : '';
}

const list = (pbf, number, read) => message(pbf, { [number]: (items) => items.push(read(pbf)) }, []);

function anyValue(pbf) {
  let value = null;
  message(pbf, {
    1: () => (value = text(pbf)),
    2: () => (value = pbf.readBoolean()),
    3: () => (value = pbf.readVarint(true)),
    4: () => (value = pbf.readDouble()),
    5: () => (value = list(pbf, 1, anyValue)),
    6: () => (value = Object.fromEntries(list(pbf, 1, keyValue).map(([key = '', inner]) => [key, inner]))),
  });
  return value;
}

const keyValue = (pbf) =>
  message(pbf, { 1: (entry) => (entry[0] = text(pbf)), 2: (entry) => (entry[1] = anyValue(pbf)) }, [
    undefined,
    null,
  ]);

function attributesOf(entries, wanted) {
  const kept = entries.filter(
    ([key, value]) => key !== undefined && value !== null && (wanted === 'all' || wanted.has(key)),
  );
  return new Map(
    kept.map(([key, value]) => [key, typeof value === 'object' ? JSON.stringify(value) : value]),
  );
}

function readSpan(pbf, wanted) {
  const one = span({ traceId: '', spanId: '', name: '', kind: 0, start: 0, end: 0 });
  const entries = [];
  message(pbf, {
    1: () => (one.traceId = id(pbf, 16)),
    2: () => (one.spanId = id(pbf, 8)),
    3: () => (one.traceState = text(pbf)),
    4: () => (one.parentId = id(pbf, 8)),
    5: () => (one.name = text(pbf)),
    6: () => (one.kind = pbf.readVarint()),
    7: () => (one.start = millis(pbf)),
    8: () => (one.end = millis(pbf)),
    9: () => entries.push(keyValue(pbf)),
    10: () => (one.droppedAttributes = pbf.readVarint()),
    11: () => {
      const type = attributesOf(list(pbf, 3, keyValue), 'all').get('exception.type');
      if (typeof type === 'string') one.exceptionType = type;
    },
    15: () => (one.error = list(pbf, 3, () => pbf.readVarint()).at(-1) === 2),
    16: () => (one.flags = pbf.readFixed32()),
  });
  return Object.assign(one, { attributes: attributesOf(entries, wanted) });
}

function readScopeSpans(pbf, wanted) {
  let scope = '';
  const spans = [];
  message(pbf, {
    1: () => (scope = list(pbf, 1, text).at(-1) ?? ''),
    2: () => spans.push(readSpan(pbf, wanted)),
  });
  return spans.map((one) => Object.assign(one, { scope }));
}

function readResourceSpans(pbf, wanted) {
  const entries = [];
  const spans = [];
  const addScope = () => spans.push(...readScopeSpans(pbf, wanted));
  message(pbf, { 1: () => entries.push(...list(pbf, 1, keyValue)), 2: addScope, 1000: addScope });
  const resource = attributesOf(entries, wanted);
  return spans.map((one) => Object.assign(one, { resource }));
}

export function decodePlainly(bytes, wanted = 'all') {
  const pbf = new PbfReader(bytes);
  return pbf.readFields((number, spans) => number === 1 && spans.push(...readResourceSpans(pbf, wanted)), []);
}

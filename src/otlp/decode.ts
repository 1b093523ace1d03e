import type { Span, WantedKeys } from '../core/records/span.ts';
import { Batch } from './batch.ts';
import { JsonCursor } from './json-cursor.ts';
import { readJsonRequest } from './json.ts';
import { readProtobufRequest } from './protobuf.ts';

export { Undecodable } from './batch.ts';

export type Encoding = 'protobuf' | 'json';

/** Decodes one `ExportTraceServiceRequest`, or throws `Undecodable`. The spans keep no hold on `bytes`. */
export function decodeTraces(bytes: Uint8Array, encoding: Encoding, wanted: WantedKeys): Span[] {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  const batch = new Batch(wanted);
  if (encoding === 'protobuf') readProtobufRequest(buffer, batch);
  else if (buffer.length > 0) {
    const json = new JsonCursor(buffer);
    readJsonRequest(json, batch);
    json.finish();
  }
  return batch.spans;
}

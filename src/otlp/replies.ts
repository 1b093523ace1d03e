// The bodies that answer an export request.
import { PbfWriter } from 'pbf';
import type { Encoding } from './decode.ts';

export interface PartialSuccess {
  rejectedSpans: number;
  errorMessage: string;
}

/** An `ExportTraceServiceResponse`. */
export function encodeResponse(partial: PartialSuccess | undefined, encoding: Encoding): Uint8Array {
  if (encoding === 'json') {
    const partialSuccess = partial && { ...partial, rejectedSpans: String(partial.rejectedSpans) };
    return Buffer.from(JSON.stringify({ partialSuccess }));
  }
  if (!partial) return Buffer.alloc(0);
  const inner = new PbfWriter();
  if (partial.rejectedSpans > 0) inner.writeVarintField(1, partial.rejectedSpans);
  inner.writeStringField(2, partial.errorMessage);
  const outer = new PbfWriter();
  outer.writeBytesField(1, inner.finish());
  return outer.finish();
}

/** A `google.rpc.Status`. */
export function encodeStatus(code: number, message: string, encoding: Encoding): Uint8Array {
  if (encoding === 'json') return Buffer.from(JSON.stringify({ code, message }));
  const status = new PbfWriter();
  status.writeVarintField(1, code);
  status.writeStringField(2, message);
  return status.finish();
}

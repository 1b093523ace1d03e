// Erases a value from a stored row. Most rows are MessagePack; those that are not have their form listed here.
import { decode, encode } from '../records/codec.ts';
import { Eraser, type Forget } from '../records/forgetting.ts';
import { packSteps, unpackSteps } from '../records/packed-steps.ts';
import { Packer, Unpacker } from '../records/packing.ts';
import { CALL_FORMS } from './call-log.ts';
import { packHead, unpackHead } from './head.ts';
import { packLines, unpackLines } from './packed-emitted.ts';
import { packSummaryState, SUMMARIES, unpackSummaryState } from './summary-state.ts';
import { TRACES } from './trace-log.ts';

interface Form {
  unpack(bytes: Uint8Array): unknown;
  pack(value: never): Uint8Array;
}

const STEPS: Form = { unpack: unpackSteps, pack: packSteps };
const LINES: Form = {
  unpack: (bytes) => unpackLines(new Unpacker(bytes)),
  pack(lines) {
    const packer = new Packer();
    packLines(packer, lines);
    return packer.finish();
  },
};

const BY_TABLE: Partial<Record<string, Form>> = {
  [TRACES]: { unpack: unpackHead, pack: packHead },
  [SUMMARIES]: { unpack: unpackSummaryState, pack: packSummaryState },
  ...CALL_FORMS,
};

/** Bytes inside a value. */
const BY_FIELD: Partial<Record<string, Form>> = {
  steps: STEPS,
  packedSteps: STEPS,
  sides: STEPS,
  byCounts: STEPS,
  byId: STEPS,
  lines: LINES,
};

/** It gives the same bytes if it changes nothing. */
export type EraseRow = (table: string, bytes: Uint8Array) => Uint8Array;

function rewrite(eraser: Eraser, bytes: Uint8Array, form: Form | undefined): Uint8Array {
  const before = form?.unpack(bytes);
  const after = eraser.erase(before);
  return form && after !== before ? form.pack(after as never) : bytes;
}

/** An eraser that also reaches the packed steps inside a value. */
export function stepsEraser(order: Forget): Eraser {
  const eraser: Eraser = new Eraser(order, (bytes, field) => rewrite(eraser, bytes, BY_FIELD[field]));
  return eraser;
}

export function rowEraser(order: Forget): EraseRow {
  const eraser = stepsEraser(order);
  return (table, bytes) => rewrite(eraser, bytes, BY_TABLE[table] ?? { unpack: decode, pack: encode });
}

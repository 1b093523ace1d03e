import type { Dimensions } from './dimensions.ts';
import type { Usage } from './facts.ts';

/** A span in no dialect, priced, with no prompt left in it. This is what the journal holds. */
export interface Step {
  kind: 'step';
  traceId: string;
  spanId: string;
  parentId: string;
  start: number;
  end: number;
}

/** A call that had no price, kept so that it can be priced afterwards. */
export interface UnpricedCall {
  kind: 'unpriced';
  /** A later record with the same key replaces this one. */
  key: string;
  /** The call has a price now, or was not a real call: forget it. */
  gone: boolean;
  traceId: string;
  taskKey: string;
  end: number;
  dimensions: Dimensions;
  usage: Usage;
}

/** Asks the tasks stage to price a stored call again. Asking twice changes nothing more. */
export interface Reprice {
  kind: 'reprice';
  call: UnpricedCall;
}

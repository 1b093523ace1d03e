import type { Scope } from './dimensions.ts';

export type Steering =
  | { action: 'acknowledge'; anomaly: string }
  /** `scope` is the anomaly's, for the rules, which know no anomaly ids. */
  | { action: 'accept'; anomaly: string; scope: Scope }
  | { action: 'silence'; scope: Scope; duration: number }
  | { action: 'unsilence'; scope: Scope }
  | { action: 'pause'; scope: Scope; verdict: 'stop_spawning' | 'kill'; duration: number | undefined }
  | { action: 'resume'; scope: Scope };

/** What a person did. */
export type Command = Steering & {
  kind: 'command';
  id: string;
  by: string;
  reason: string;
  /** Wall-clock time. */
  issuedAt: number;
};

/** A stretch of stream time in which we were not listening. A lack of spans in it is unknown, never zero. */
export interface Gap {
  kind: 'gap';
  from: number;
  to: number;
  /** The input has ended, so no task need wait for spans that the gap may have held back. */
  final?: boolean;
}

/** These pass through every stage, in order with the data. */
export type Control = Command | Gap;

/** A failure with a known cause. It is shown as one plain line, and exits 1. */
export class Failure extends Error {}

/** Bad usage or configuration. It exits 2. */
export class UsageError extends Failure {}

/** We cannot take this now, and the sender should try again. */
export class Unavailable extends Failure {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A failure with a known cause, or several. Each is shown as one plain line, and it exits 1. */
export class Failure extends Error {
  readonly lines: readonly string[];

  constructor(causes: string | readonly string[] = '', options?: ErrorOptions) {
    const lines = [causes].flat();
    super(lines.join('; '), options);
    this.lines = lines;
  }
}

/** Bad usage or configuration. It exits 2. */
export class UsageError extends Failure {}

/** We cannot take this now, and the sender should try again. */
export class Unavailable extends Failure {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

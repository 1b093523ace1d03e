/** Resolves at SIGINT or SIGTERM. A second one ends the process at once. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    let requestedAt: number | undefined;
    const onSignal = (): void => {
      // Under npm, one Ctrl-C arrives twice: from the terminal and from npm.
      if (requestedAt !== undefined && performance.now() - requestedAt > 1000) process.exit(1);
      requestedAt ??= performance.now();
      resolve();
    };
    process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  });
}

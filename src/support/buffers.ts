import { MessageChannel } from 'node:worker_threads';

/** What is transferred to a closed port is freed. */
const { port1: closed } = new MessageChannel();
closed.close();

/**
 * Frees the memory behind a buffer that nobody will read again, and that shares it with no other. V8 counts dead buffers
 * toward its next full collection, which request bodies would otherwise cause several times a second.
 */
export function free({ buffer, length }: Uint8Array): void {
  // A smaller one may lie in the pool.
  if (length >= Buffer.poolSize) closed.postMessage(undefined, [buffer as ArrayBuffer]);
}

// Sends spans on a fixed schedule from a process of its own, so that it holds up no timing in the one that started it.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setPriority } from 'node:os';
import { fileURLToPath } from 'node:url';
import { makeLoad, REQUEST_SPANS } from './load.ts';
import { httpSender, sendPaced } from './senders.ts';

const FILE = fileURLToPath(import.meta.url);

/** Resolves once the load is made. Gives the function that sends it, and then gives the share that was taken. */
export async function prepareSender(port, rate, seconds) {
  const child = fork(FILE, [port, rate, seconds].map(String));
  await once(child, 'message');
  return async () => {
    child.send('go');
    return (await once(child, 'message'))[0];
  };
}

if (process.argv[1] === FILE) {
  const [port, rate, seconds] = process.argv.slice(2).map(Number);
  // Real senders have machines of their own.
  setPriority(19);
  const load = makeLoad({ spans: Math.round(rate * seconds), rate, start: Date.now() - 120_000 });
  process.send('ready');
  await once(process, 'message');
  const { refusals } = await sendPaced(httpSender(port, load.shape), load.bodies, rate / REQUEST_SPANS);
  process.send(1 - refusals / load.bodies.length, () => process.disconnect());
}

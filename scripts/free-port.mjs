// Loopback ports for the programs that tests and benchmarks start.
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

// The kernel gives ports from 32768 up to any socket, so one of those can be taken before its program starts.
const [FIRST, END] = [20_000, 32_768];
const MAX_TRIES = 100;

/** A free TCP port. This process holds the UDP port of that number, so no other caller is given the same one. */
export async function freePort() {
  for (let tries = 1; ; tries++) {
    const port = randomInt(FIRST, END);
    const claim = createSocket('udp4').unref();
    try {
      await once(claim.bind(port, '127.0.0.1'), 'listening');
      const probe = createServer().listen(port, '127.0.0.1');
      await once(probe, 'listening');
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      claim.close();
      if (error.code !== 'EADDRINUSE' || tries === MAX_TRIES) throw error;
    }
  }
}

export const freePorts = (count) => Promise.all(Array.from({ length: count }, freePort));

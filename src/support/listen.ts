import { once } from 'node:events';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { z } from 'zod';
import { Failure, messageOf } from './errors.ts';

const ENDPOINT = /^(?:\[([\da-fA-F:.]+)\]|([\w.-]*)):(\d{1,5})$/;
const ENDPOINT_HINT = 'expected host:port, such as localhost:4318';

/** `host:port`. An empty host means every interface, and port 0 any free port. */
export const endpoint = z
  .string({ error: ENDPOINT_HINT })
  .refine((text) => ENDPOINT.test(text) && splitEndpoint(text).port <= 65_535, ENDPOINT_HINT);

export function splitEndpoint(text: string): { host: string; port: number } {
  const [, bracketed, plain, port] = ENDPOINT.exec(text) ?? [];
  return { host: bracketed ?? (plain || '0.0.0.0'), port: Number(port) };
}

/** Gives the endpoint with its real port. `setting` is the key that the user would change. */
export async function listen(server: Server, address: string, setting: string): Promise<string> {
  const { host, port } = splitEndpoint(address);
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    const taken = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    throw new Failure(
      `Cannot listen on ${address}: ${taken ? 'the port is in use' : messageOf(error)}. Set ${setting}.`,
    );
  }
  return address.replace(/\d+$/, String((server.address() as AddressInfo).port));
}

/** The endpoint itself if its port is free, or else the same host with a port that is. */
export async function freeEndpoint(preferred: string): Promise<string> {
  const probe = createServer();
  const free = await listen(probe, preferred, 'another endpoint').catch(() =>
    listen(probe, preferred.replace(/\d+$/, '0'), 'another endpoint'),
  );
  await once(probe.close(), 'close');
  return free;
}

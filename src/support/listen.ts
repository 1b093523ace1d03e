import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type ServerOpts } from 'node:net';
import { z } from 'zod';
import { Failure, messageOf } from './errors.ts';

const ENDPOINT = /^(?:\[([\da-fA-F:.]+)\]|([\w.-]*)):(\d{1,5})$/;
const ENDPOINT_HINT = 'expected host:port, such as localhost:4318';

/** A client may resolve `localhost` to IPv4 or IPv6. With only one of them, it could be refused or reach another server. */
const BOTH_FAMILIES = new Map<string, [ipv4: string, ipv6: string]>([
  ['localhost', ['127.0.0.1', '::1']],
  ['', ['0.0.0.0', '::']],
]);
const NO_IPV6: unknown[] = ['EADDRNOTAVAIL', 'EAFNOSUPPORT', 'EPROTONOSUPPORT'];

/** `host:port`. An empty host means every interface, and port 0 any free port. */
export const endpoint = z
  .string({ error: ENDPOINT_HINT })
  .refine((text) => ENDPOINT.test(text) && splitEndpoint(text).port <= 65_535, ENDPOINT_HINT);

export function splitEndpoint(text: string): { host: string; port: number } {
  const [, bracketed, plain, port] = ENDPOINT.exec(text) ?? [];
  return { host: bracketed ?? (plain || '0.0.0.0'), port: Number(port) };
}

export interface Listening {
  /** The endpoint with its real port. */
  address: string;
  /** Stops listening, and resolves once every connection has ended. */
  close(): Promise<void>;
}

const codeOf = (error: unknown): string | undefined => (error as NodeJS.ErrnoException).code;

async function close(servers: readonly Server[]): Promise<void> {
  await Promise.all(
    servers
      .filter(({ listening }) => listening)
      .map((server) => new Promise((resolve) => server.close(resolve))),
  );
}

/** A socket has one address family, so a second server takes IPv6 connections and hands them to the first. */
async function listenOnBoth(server: Server, port: number, ipv4: string, ipv6: string): Promise<Server[]> {
  await once(server.listen(port, ipv4), 'listening');
  const { allowHalfOpen } = server as Server & ServerOpts;
  const second = createServer({ allowHalfOpen, noDelay: true }, (socket) =>
    server.emit('connection', socket),
  );
  second.maxConnections = server.maxConnections;
  try {
    await once(
      second.listen({ port: (server.address() as AddressInfo).port, host: ipv6, ipv6Only: true }),
      'listening',
    );
    return [server, second];
  } catch (error) {
    if (NO_IPV6.includes(codeOf(error))) return [server];
    await close([server]);
    if (port === 0 && codeOf(error) === 'EADDRINUSE') return listenOnBoth(server, port, ipv4, ipv6);
    throw error;
  }
}

/** `setting` is the key that the user would change. */
export async function listen(server: Server, address: string, setting: string): Promise<Listening> {
  const { host, port } = splitEndpoint(address);
  const both = BOTH_FAMILIES.get(address.replace(/:\d+$/, '').toLowerCase());
  let servers = [server];
  try {
    if (both) servers = await listenOnBoth(server, port, ...both);
    else await once(server.listen(port, host), 'listening');
  } catch (error) {
    const taken = `the port is in use${both ? ` on ${(error as { address?: string }).address}` : ''}`;
    throw new Failure(
      `Cannot listen on ${address}: ${codeOf(error) === 'EADDRINUSE' ? taken : messageOf(error)}. Set ${setting}.`,
    );
  }
  return {
    address: address.replace(/\d+$/, String((server.address() as AddressInfo).port)),
    close: () => close(servers),
  };
}

/** The endpoint itself if its port is free, or else the same host with a port that is. */
export async function freeEndpoint(preferred: string): Promise<string> {
  const probe = createServer();
  const free = await listen(probe, preferred, 'another endpoint').catch(() =>
    listen(probe, preferred.replace(/\d+$/, '0'), 'another endpoint'),
  );
  await free.close();
  return free.address;
}

import { once } from 'node:events';
import http, { type ClientRequest, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';

const MAX_ANSWER_BYTES = 32 * 2 ** 20;

export interface ServiceAddress {
  url: string;
  token: string | undefined;
}

const clientFor = (url: string): typeof http | typeof https => (url.startsWith('https:') ? https : http);
const headersFor = (token: string | undefined): Record<string, string> =>
  token === undefined ? {} : { authorization: `Bearer ${token}` };

/** A GET that never holds the process open. It emits `timeout` after that long a silence. */
export function getFromService({ url, token }: ServiceAddress, path: string, timeout: number): ClientRequest {
  return clientFor(url)
    .get(url.replace(/\/$/, '') + path, { headers: headersFor(token), agent: false, timeout })
    .on('socket', (socket) => socket.unref());
}

export async function readAnswer(request: ClientRequest): Promise<{ status: number; text: string }> {
  const [response] = (await once(
    request.on('error', () => {}),
    'response',
  )) as [IncomingMessage];
  let size = 0;
  response.on('data', ({ length }: Buffer) => {
    if ((size += length) > MAX_ANSWER_BYTES) response.destroy(new Error('it sent too much'));
  });
  return { status: response.statusCode ?? 0, text: await text(response) };
}

export interface Poster {
  /** It must be safe to repeat. After the timeout it rejects with an `AbortError`. */
  post(path: string, body: object): ReturnType<typeof readAnswer>;
  close(): void;
}

/** Posts JSON over connections that are kept open, and that hold the process open only while in use. */
export function createPoster({ url, token }: ServiceAddress, timeout: number): Poster {
  const client = clientFor(url);
  const agent = new client.Agent({ keepAlive: true });
  const headers = { ...headersFor(token), 'content-type': 'application/json' };
  const post: Poster['post'] = async (path, body) => {
    const options = { method: 'POST', headers, agent, signal: AbortSignal.timeout(timeout) };
    const request = client.request(url.replace(/\/$/, '') + path, options).end(JSON.stringify(body));
    try {
      return await readAnswer(request);
    } catch (error) {
      // The service may have closed an idle connection meanwhile.
      if (request.reusedSocket && (error as NodeJS.ErrnoException).code === 'ECONNRESET')
        return post(path, body);
      throw error;
    }
  };
  return { post, close: () => agent.destroy() };
}

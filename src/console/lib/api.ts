import { rememberedStore } from './store.ts';

export const token = rememberedStore('token');

/** A status of 0 means that the service did not answer. */
export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export async function request(url: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.body ? { 'content-type': 'application/json' } : {});
  if (token.value) headers.set('authorization', `Bearer ${token.value}`);
  const response = await fetch(url, { ...init, headers }).catch(() => {
    throw new ApiError(0, 'The service does not answer.');
  });
  if (response.ok) return response;
  const { error } = (await response.json().catch(() => ({}))) as { error?: string };
  throw new ApiError(response.status, error ?? `The service answered with status ${response.status}.`);
}

/** A link could not carry the token, so the file is fetched first. */
export async function download(url: string, name: string): Promise<void> {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(await (await request(url)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

import { createHash, timingSafeEqual } from 'node:crypto';

const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Whether an Authorization header carries one of the tokens. */
export function hasToken(header: string | undefined, tokens: readonly string[]): boolean {
  const given = /^bearer +(.+)$/i.exec(header ?? '')?.[1];
  return given !== undefined && tokens.some((token) => timingSafeEqual(digest(token), digest(given)));
}

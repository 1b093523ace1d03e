import { createHash } from 'node:crypto';
import type { AttributeValue } from '../records/span.ts';

export const MAX_NAME_LENGTH = 256;
const MAX_JSON_LENGTH = 1 << 20;

/** What emitters write where they have no value. */
const isBlank = (text: string): boolean =>
  text === '' || text === 'None' || text === 'null' || text === 'undefined';

/** Most text needs no trimming, and this is quicker than finding that out by trying. */
const isVisible = (code: number): boolean => code > 0x20 && code < 0x7f;

/** A value as a name or id. A very long one is cut, and ends in a hash so that two of them stay distinct. */
export function nameOf(value: AttributeValue | undefined): string | undefined {
  if (value === undefined) return undefined;
  const isTrim =
    typeof value === 'string' &&
    isVisible(value.charCodeAt(0)) &&
    isVisible(value.charCodeAt(value.length - 1));
  const text = isTrim ? value : String(value).trim();
  if (text.length <= MAX_NAME_LENGTH) return isBlank(text) ? undefined : text;
  const hash = createHash('sha256').update(text).digest('hex').slice(0, 12);
  // Joining copies the characters, where a slice would keep the whole text alive.
  const head = Array.from(text.slice(0, MAX_NAME_LENGTH - 16)).slice(0, -1);
  return [...head, '…', hash].join('');
}

export function parseJsonObject(text: AttributeValue | undefined): Record<string, unknown> | undefined {
  if (typeof text !== 'string' || text.length > MAX_JSON_LENGTH || !/^\s*\{/.test(text)) return undefined;
  try {
    return JSON.parse(text) as Record<string, unknown>;
  } catch {
    return undefined;
  }
}

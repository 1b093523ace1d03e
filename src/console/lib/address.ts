// Every view has an address, and all that selects it is in that address.
import type { Scope } from '../../core/records/dimensions.ts';
import { Store, useStore } from './store.ts';

export type Query = Readonly<Record<string, string | number | null | undefined>>;

/** `/`, or a proxy's prefix. This script is served from `assets/` below it. */
const ROOT = new URL('..', import.meta.url).pathname;

/** These have a page of their own. */
export const SUBJECTS = ['agent', 'customer', 'model', 'tool'];

const address = new Store(new URL(location.href));

/** For a page or an API route. Values that are null or undefined are left out. */
export function href(path: string, query: Query = {}): string {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== null) search.set(name, String(value));
  }
  return ROOT + path.slice(1) + (search.size > 0 ? `?${search}` : '');
}

/** One part of a path. Unlike `encodeURIComponent`, it takes half of a surrogate pair. */
export function segment(text: string): string {
  return new URLSearchParams({ '': text }).toString().slice(1).replaceAll('+', '%20');
}

/** Where one value of a dimension is shown, within a scope. */
export function subjectHref(dimension: string, name: string, within: Query = {}): string {
  return SUBJECTS.includes(dimension)
    ? href(`/${dimension}`, { name, ...within, [dimension]: undefined })
    : href('/spend', { ...within, [dimension]: name });
}

export function taskHref(id: string, traceId?: string): string {
  return href(`/tasks/${segment(id)}`, { trace_id: traceId });
}

export function useAddress(): { path: string; params: Scope } {
  const { pathname, searchParams } = useStore(address);
  return {
    path: `/${pathname.slice(ROOT.length)}`.replace(/(?<=.)\/$/, ''),
    params: Object.fromEntries(searchParams),
  };
}

/** This page with some parameters changed. Any change starts at the first page of a list again. */
export function withParams(changes: Query): string {
  const { pathname, searchParams } = address.value;
  return href(`/${pathname.slice(ROOT.length)}`, {
    ...Object.fromEntries(searchParams),
    offset: undefined,
    ...changes,
  });
}

export function go(to: string): void {
  history.pushState(null, '', to);
  address.set(new URL(location.href));
}

export function followLinks(): void {
  addEventListener('popstate', () => address.set(new URL(location.href)));
  addEventListener('click', (event) => {
    const link = (event.target as Element).closest('a');
    const isPlain = !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
    if (!link || !isPlain || link.origin !== location.origin || link.target || link.hash) return;
    event.preventDefault();
    go(link.href);
  });
}

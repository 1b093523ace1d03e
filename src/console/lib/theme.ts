import { rememberedStore, Store } from './store.ts';

const system = matchMedia('(prefers-color-scheme: dark)');
const chosen = rememberedStore('theme');

export const theme = new Store('');

function apply(): void {
  const name = chosen.value || (system.matches ? 'dark' : 'light');
  document.documentElement.dataset.theme = name;
  theme.set(name);
}

/** Switching to what the system has goes back to following it. */
export function switchTheme(): void {
  const next = theme.value === 'dark' ? 'light' : 'dark';
  chosen.set(system.matches === (next === 'dark') ? '' : next);
}

/** A canvas cannot read the style sheet by itself. */
export function colorOf(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

system.addEventListener('change', apply);
chosen.subscribe(apply);
apply();

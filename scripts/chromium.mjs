import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const onPath = (name) => (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name));

/** The browser for tests and screenshots; undefined when there is none. The headless shell takes the least CPU. */
export const CHROMIUM =
  process.env.CHROMIUM ||
  [
    ...['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'].flatMap(onPath),
    '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
  ].find(existsSync);

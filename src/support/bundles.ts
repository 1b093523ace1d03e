// The build bundles the command line and each thread into one script, and saves V8's bytecode for it. Finding and
// compiling hundreds of modules would otherwise take most of a start. See scripts/build/start-up.mjs.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { Script } from 'node:vm';

type Bundle = (module: { exports: unknown }, require: NodeJS.Require, bundleUrl: string) => void;

const bundlePath = (name: string): string => fileURLToPath(new URL(`../bundles/${name}.js`, import.meta.url));

/** V8 checks its own version and flags, but not the build of Node.js. */
export const bytecodePath = (name: string): string =>
  `${bundlePath(name)}.${process.version}-${process.platform}-${process.arch}.cache`;

export function compileBundle(name: string): Script {
  const cachedData = existsSync(bytecodePath(name)) ? readFileSync(bytecodePath(name)) : undefined;
  const filename = bundlePath(name);
  return new Script(readFileSync(filename, 'utf8'), { filename, cachedData });
}

/** Runs a bundle, and gives its exports. */
export function runBundle(name: string): unknown {
  const module = { exports: {} };
  const url = new URL('../bundles/', import.meta.url).href;
  (compileBundle(name).runInThisContext() as Bundle)(module, createRequire(url), url);
  return module.exports;
}

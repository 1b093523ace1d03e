// The build bundles the command line and each thread into one script, and saves V8's bytecode for it. Finding and
// compiling hundreds of modules would otherwise take most of a start. See scripts/build/start-up.mjs.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { cachedDataVersionTag, setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';

type Bundle = (module: { exports: unknown }, require: NodeJS.Require, bundleUrl: string) => void;

const bundlePath = (name: string): string => fileURLToPath(new URL(`../bundles/${name}.js`, import.meta.url));

/** Bytecode holds only for one build of Node.js, and for the flags that V8 had when it was saved. */
const bytecodePath = (name: string): string =>
  `${bundlePath(name)}.${process.version}-${process.arch}-${cachedDataVersionTag()}.cache`;

function compile(name: string, cachedData?: Buffer): Script {
  const filename = bundlePath(name);
  return new Script(readFileSync(filename, 'utf8'), { filename, cachedData });
}

export function saveBytecode(name: string): void {
  // V8 would otherwise compile a function only at its first call, and leave it out.
  setFlagsFromString('--no-lazy');
  const script = compile(name);
  setFlagsFromString('--lazy');
  writeFileSync(bytecodePath(name), script.createCachedData());
}

/** Runs a bundle, and gives its exports. */
export function runBundle(name: string): unknown {
  const module = { exports: {} };
  const url = new URL('../bundles/', import.meta.url).href;
  const bytecode = existsSync(bytecodePath(name)) ? readFileSync(bytecodePath(name)) : undefined;
  (compile(name, bytecode).runInThisContext() as Bundle)(module, createRequire(url), url);
  return module.exports;
}

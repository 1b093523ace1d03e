// Bundles the command line and each thread into dist/bundles, with V8's bytecode, so that they start quickly.
// Each one's file in dist then only runs its bundle. The other files stay as the compiler wrote them.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { build } from 'esbuild';
import { tuneGarbageCollector } from '../../dist/cli/garbage-collector.js';
import { saveBytecode } from '../../dist/support/bundles.js';

const COMMAND_LINE = 'cli/execute';
const THREADS = [
  'hosts/local/worker',
  'hosts/cluster/jobs-worker',
  'hosts/cluster/view-worker',
  'storage/view/reader-thread',
  'service/bills/thread',
];

/** Packages with native code, and those that few runs load. */
const NOT_BUNDLED = /^(better-sqlite3|msgpackr|@opentelemetry\/)/;

const SOURCE = resolve('src') + sep;
const urlPath = (from, to) => relative(from, to).replaceAll(sep, '/');
/** From dist/bundles to where the compiler put a file of the source. */
const inDist = (path) => `../${urlPath(SOURCE, path).replace(/\.ts$/, '.js')}`;

const keepPaths = {
  name: 'keep-paths',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: NOT_BUNDLED }, ({ importer }) => ({ external: importer.startsWith(SOURCE) }));
    // JSON is parsed faster than it is compiled.
    onResolve({ filter: /\.json$/ }, ({ importer, path }) =>
      importer.startsWith(SOURCE) ? { path: inDist(join(dirname(importer), path)), external: true } : null,
    );
    onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const ownUrl = `new URL('${inDist(path)}', bundleUrl).href`;
      return { contents: readFileSync(path, 'utf8').replaceAll('import.meta.url', ownUrl), loader: 'ts' };
    });
  },
};

const { outputFiles, metafile } = await build({
  entryPoints: [COMMAND_LINE, ...THREADS].map((entry) => ({ in: `src/${entry}.ts`, out: basename(entry) })),
  outdir: 'dist/bundles',
  bundle: true,
  platform: 'node',
  format: 'cjs',
  supported: { 'dynamic-import': false },
  banner: { js: '(function (module, require, bundleUrl) {' },
  footer: { js: '})' },
  plugins: [keepPaths],
  write: false,
  metafile: true,
  logLevel: 'warning',
});

/** One wider character, in a comment or a pattern, would double the memory that a whole bundle's text takes. */
const toAscii = (text) =>
  text.replace(/[\x80-\uffff]/g, (wide) => `\\u${wide.charCodeAt(0).toString(16).padStart(4, '0')}`);

mkdirSync('dist/bundles');
for (const { path, text } of outputFiles) writeFileSync(path, toAscii(text));

function licenceOf(folder) {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  if (file) return readFileSync(join(folder, file), 'utf8');
  return `${JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8')).license}\n`;
}

const packages = new Set(
  Object.keys(metafile.inputs).flatMap((path) => path.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []),
);
writeFileSync(
  'dist/bundles/licences.txt',
  [...packages]
    .map((folder) => `${folder.split('node_modules/').at(-1)}\n\n${licenceOf(folder)}`)
    .join('\n\n'),
);

function install(entry, before = '') {
  const name = basename(entry);
  saveBytecode(name);
  const loader = urlPath(dirname(`dist/${entry}`), 'dist/support/bundles.js');
  writeFileSync(
    `dist/${entry}.js`,
    `import { runBundle } from '${loader}';\n${before}runBundle('${name}');\n`,
  );
}

// The command line is loaded before V8's flags are set, and the threads after.
install(COMMAND_LINE, 'export const { execute } = ');
tuneGarbageCollector();
for (const thread of THREADS) install(thread);

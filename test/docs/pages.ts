// Reads the manual. A fenced block with a word after its language, as in "yaml collector", is left unchecked.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { configSchema } from '../../src/config/schema.ts';
import { ROOT } from '../support/process.ts';

const FENCE = /^( *)```(.*)\n([^]*?)^ *```$/gm;
const SECTION = new RegExp(`^(?:${Object.keys(configSchema.shape).join('|')}):`, 'm');

/** Gives `${env:NAME}` and `${file:path}` a value of the kind that their line asks for, unless they have a default. */
const withSecrets = (text) =>
  text.replace(/(?<!\$)\$\{(?:(?:env:)?\w+|file:[^}]*)\}/g, (reference, index) => {
    const key = text.slice(0, index).match(/\w+(?=: [^:]*$)/)?.[0] ?? '';
    if (/url$|endpoint/.test(key)) return 'http://example.invalid';
    if (key === 'brokers') return 'example.invalid:9092';
    return String(index).padStart(32, 'x');
  });

export function readPage(path) {
  const text = readFileSync(join(ROOT, path), 'utf8');
  const blocks = [...text.matchAll(FENCE)].map(({ 1: indent, 2: language, 3: body, index }) => ({
    place: `${path}:${text.slice(0, index).split('\n').length}`,
    language,
    text: body.replaceAll(new RegExp(`^${indent}`, 'gm'), ''),
  }));
  for (const block of blocks)
    if (block.language === 'yaml' && SECTION.test(block.text)) block.config = withSecrets(block.text);
  return { path, blocks, prose: text.replace(FENCE, '') };
}

export const PAGES = [...readdirSync(ROOT), ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith('.md'))
  .map(readPage);

/** The simple commands of a shell script as lists of words, without variables in front or redirections. */
export function commandsIn(script) {
  const commands = [[]];
  const tokens = /\\\n|#.*|\d?[<>]+&? *\S+|\n|[|&;]+|(?:'[^']*'|"[^"]*"|\$\([^)]*\)|[^\s'"|&;])+/g;
  for (const [token] of script.matchAll(tokens)) {
    const words = commands.at(-1);
    if (/^[\n|&;]/.test(token)) commands.push([]);
    else if (!/^(?:\\\n|#|\d?[<>])/.test(token) && !(words.length === 0 && /^\w+=/.test(token)))
      words.push(token.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
  }
  return commands.filter((words) => words.length > 0);
}

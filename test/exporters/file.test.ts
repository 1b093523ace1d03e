import {
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FileExporter } from '../../src/exporters/file.ts';
import { scratch } from '../support/process.ts';

const messages = (...ids) => ids.map((id) => ({ key: '', body: { id, text: 'é💸' } }));
const idsIn = (path) =>
  readFileSync(path, 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line).id);

test('wherever a crash cuts the file, what is sent again leaves each line in it once', async () => {
  const path = join(scratch(), 'new/folder/events.jsonl');
  const property = fc.asyncProperty(fc.nat(), fc.nat(4), async (cut, split) => {
    rmSync(path, { force: true });
    await new FileExporter(path).send(messages(1, 2, 3));
    truncateSync(path, cut % (readFileSync(path).length + 1));
    const restarted = new FileExporter(path);
    const again = messages(1, 2, 3, 4);
    await restarted.send(again.slice(0, split));
    await restarted.send(again.slice(split));
    expect(idsIn(path)).toEqual([1, 2, 3, 4]);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test("a user's last line without a newline is kept apart", async () => {
  const path = join(scratch(), 'events.jsonl');
  writeFileSync(path, '{"id":"mine"}');
  await new FileExporter(path).send(messages(1));
  expect(idsIn(path)).toEqual(['mine', 1]);
});

test('a file that was moved away is made anew', async () => {
  const path = join(scratch(), 'events.jsonl');
  const exporter = new FileExporter(path);
  await exporter.send(messages(1));
  renameSync(path, `${path}.old`);
  await exporter.send(messages(2));
  expect(idsIn(path)).toEqual([2]);
});

test('a full file rotates', async () => {
  const path = join(scratch(), 'events.jsonl');
  const exporter = new FileExporter(path, 40 / 2 ** 20);
  for (const id of [1, 2, 3, 4, 5]) await exporter.send(messages(id));
  expect([idsIn(`${path}.1`), idsIn(path), existsSync(`${path}.2`)]).toEqual([[3, 4], [5], false]);
});

test('a path that cannot be written fails with its cause, and works once it can', async () => {
  const path = join(scratch(), 'events.jsonl');
  mkdirSync(path);
  const exporter = new FileExporter(path);
  await expect(exporter.send(messages(1))).rejects.toThrow('EISDIR');
  rmSync(path, { recursive: true });
  await exporter.send(messages(1));
  expect(idsIn(path)).toEqual([1]);
});

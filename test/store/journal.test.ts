import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Journal, readJournal } from '../../src/store/journal.ts';
import { scratch } from '../support/process.ts';

async function write(folder, last, ...texts) {
  const journal = new Journal(folder, last);
  const records = await Promise.all(texts.map((text) => journal.append(Buffer.from(text))));
  await journal.close();
  return records.map(({ position }) => position);
}

async function read(folder, after = 0) {
  const found = { texts: [], damaged: 0 };
  for await (const { body } of readJournal(folder, after, () => found.damaged++))
    found.texts.push(Buffer.from(body).toString());
  return found;
}

const onlyFile = (folder) => join(folder, readdirSync(folder)[0]);

test('records come back in order, from any position, across restarts', async () => {
  const folder = scratch();
  expect(await write(folder, 0, 'a', 'b', 'c')).toEqual([1, 2, 3]);
  expect(await write(folder, 3, 'd')).toEqual([4]);
  expect(await read(folder)).toEqual({ texts: ['a', 'b', 'c', 'd'], damaged: 0 });
  expect((await read(folder, 2)).texts).toEqual(['c', 'd']);
});

test('a write that is cut off at any byte loses only itself', async () => {
  const folder = scratch();
  await write(folder, 0, 'first', 'second');
  const file = onlyFile(folder);
  const whole = readFileSync(file).length;
  for (let cut = 1; cut <= 16 + 'second'.length; cut++) {
    truncateSync(file, whole - cut);
    expect(await read(folder)).toEqual({ texts: ['first'], damaged: 0 });
  }
  await write(folder, 1, 'third');
  expect((await read(folder)).texts).toEqual(['first', 'third']);
});

test('a damaged record is reported, and those after it are read', async () => {
  const folder = scratch();
  await write(folder, 0, 'first', 'second', 'third');
  const bytes = readFileSync(onlyFile(folder));
  bytes[bytes.indexOf('second')] ^= 1;
  writeFileSync(onlyFile(folder), bytes);
  expect(await read(folder)).toEqual({ texts: ['first', 'third'], damaged: 1 });
});

test('a segment goes once the state includes all of it', async () => {
  const folder = scratch();
  await write(folder, 0, 'a', 'b');
  await write(folder, 2, 'c');
  const journal = new Journal(folder, 3);
  await journal.release(1);
  expect((await read(folder)).texts).toEqual(['a', 'b', 'c']);
  await journal.release(2);
  expect((await read(folder)).texts).toEqual(['c']);
});

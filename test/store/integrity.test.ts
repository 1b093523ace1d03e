import { cpSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { parseConfig } from '../../src/config/load.ts';
import { createSpanReader } from '../../src/core/genai/index.ts';
import { DAY } from '../../src/core/records/time.ts';
import { Engine } from '../../src/hosts/local/engine.ts';
import { encodeEntry } from '../../src/hosts/local/entry.ts';
import { migrateDataDir } from '../../src/storage/migrations/data-dir.ts';
import { backUp } from '../../src/storage/store/backup.ts';
import { claimDataDir, dataDirAt } from '../../src/storage/store/data-dir.ts';
import { checkDataDir } from '../../src/storage/store/integrity.ts';
import { Journal } from '../../src/storage/store/journal.ts';
import { repairDataDir } from '../../src/storage/store/repair.ts';
import { QUERIES } from '../../src/storage/view/queries.ts';
import { burnline, scratch, writeConfig } from '../support/process.ts';
import { modelCall, T0, task } from '../support/spans.ts';

const config = parseConfig({});
const reader = createSpanReader(config.processors.genai);

function logTo(lines) {
  const add = (...given) => void lines.push(given.at(-1));
  return { debug() {}, info() {}, warn: add, error: add };
}

/** Starts on the folder, takes a task for each of `saved` and `unsaved`, and dies before the last commit. */
async function live(dir, { saved = [], unsaved = [] } = {}) {
  const lines = [];
  const release = claimDataDir(dir);
  let engine;
  try {
    migrateDataDir(dir, config, logTo(lines));
    engine = new Engine(dir, config, logTo(lines));
    await engine.recover();
    const { position, notices } = engine.commit();
    const journal = new Journal(dir.journal, position, dir.acknowledged);
    const append = (usd) => {
      const spans = task({ steps: [modelCall({ attributes: { 'burnline.cost.usd': usd } })] });
      const items = spans.map((span) => reader.read(span, T0 + DAY, () => {}));
      return journal.append(encodeEntry({ time: spans.at(-1).end, wall: T0, items, bookmarks: undefined }));
    };
    for (const usd of saved) engine.apply(await append(usd));
    await journal.release(engine.commit().position);
    for (const usd of unsaved) await append(usd);
    await journal.close();
    const dropped = notices
      .filter(({ kind }) => kind === 'dropped')
      .map(({ reason, count }) => [reason, count]);
    return { usd: spendIn(dir), lines, dropped };
  } finally {
    engine?.close();
    release();
  }
}

test('steps that wait for their root through a commit outlast a crash, and count once', async () => {
  const dir = dataDirAt(scratch());
  await live(dir);
  const spans = task({ steps: [modelCall({ attributes: { 'burnline.cost.usd': 3 } })] });
  const items = spans.filter(({ parentId }) => parentId).map((span) => reader.read(span, T0 + DAY, () => {}));
  const engine = new Engine(dir, config, logTo([]));
  const time = items[0].end;
  engine.tick(time, T0);
  engine.apply({ position: 1, body: encodeEntry({ time, wall: T0, items }) });
  engine.commit(true);
  engine.close();

  expect(spendIn(dir)).toBe(0);
  expect([(await live(dir)).usd, (await live(dir)).usd]).toEqual([3, 3]);
});

function spendIn(dir) {
  const database = new Database(dir.database, { readonly: true });
  try {
    return QUERIES.report({ database, config, now: T0 + DAY }, { from: 0, to: T0 + DAY }).totals.cost_usd;
  } finally {
    database.close();
  }
}

/** $10 is in the database alone, $8 in both, and $2 and $1 in the journal alone. */
async function folderWithPast() {
  const dir = dataDirAt(scratch());
  const older = join(scratch(), 'older.db');
  await live(dir);
  cpSync(dir.database, older);
  await live(dir, { saved: [10] });
  await live(dir, { saved: [8], unsaved: [2, 1] });
  return { ...dir, older, segment: join(dir.journal, readdirSync(dir.journal)[0]) };
}

function overwritePage(dir, name) {
  const database = new Database(dir.database);
  const page = database.prepare('select rootpage from sqlite_schema where name = ?').pluck().get(name);
  const size = database.pragma('page_size', { simple: true });
  database.close();
  writeFileSync(dir.database, readFileSync(dir.database).fill(0x55, (page - 1) * size, page * size));
}

function repair(dir) {
  const lines = [];
  repairDataDir(dir, (line) => lines.push(line));
  return lines.join('\n');
}

describe.each([
  ['with', () => {}],
  ['without', (dir) => rmSync(dir.acknowledged)],
])('%s the file "acknowledged", which format 1 lacks', (_has, prepare) => {
  test.each([
    ['deleted', (dir) => rmSync(dir.database), /burnline.db is missing/, 11],
    [
      'deleted, with the format',
      (dir) => [dir.database, dir.format].forEach((file) => rmSync(file)),
      /is missing/,
      11,
    ],
    ['empty', (dir) => truncateSync(dir.database), /burnline.db is empty/, 11],
    ['cut short', (dir) => truncateSync(dir.database, 8192), /burnline.db is corrupt/, 11],
    ['some other file', (dir) => writeFileSync(dir.database, 'text'.repeat(500)), /is corrupt/, 11],
    ['corrupt in a table', (dir) => overwritePage(dir, 'state'), /is corrupt/, 11],
    ['corrupt in an index', (dir) => overwritePage(dir, 'state_by_due'), /is corrupt/, 21],
    ['older than the journal', (dir) => cpSync(dir.older, dir.database), /records 1 to 1 are in neither/, 11],
  ])('a database that is %s stops each start until it is repaired', async (_how, damage, cause, usd) => {
    const dir = await folderWithPast();
    prepare(dir);
    damage(dir);
    await expect(live(dir)).rejects.toThrow(cause);
    await expect(live(dir)).rejects.toThrow(/burnline repair/);
    expect(repair(dir)).toMatch(usd === 21 ? /Every row could be read/ : /records 1 to 1 are given up/);
    expect(await live(dir)).toEqual({ usd, lines: [], dropped: [] });
  });

  test('a sound folder, and one with no format file, lose nothing', async () => {
    const dir = await folderWithPast();
    prepare(dir);
    expect(repair(dir)).toMatch(/needs no repair/);
    rmSync(dir.format);
    expect(await live(dir)).toEqual({
      usd: 21,
      lines: [expect.stringMatching(/format was missing/)],
      dropped: [],
    });
  });

  test('a lost record is logged and counted, once', async () => {
    const dir = await folderWithPast();
    prepare(dir);
    const bytes = readFileSync(dir.segment);
    bytes[bytes.length - 1] ^= 1;
    writeFileSync(dir.segment, bytes);
    const { lines, ...figures } = await live(dir);
    expect(figures).toEqual({ usd: 20, dropped: [['damaged_journal_record', 1]] });
    expect(lines.at(-1)).toMatch(/records 4 to 4 were acknowledged and cannot be read/);
    expect(await live(dir, { saved: [5] })).toMatchObject({ usd: 25, dropped: [] });
  });

  test('a journal that is gone is told of, where the database may hold it all', async () => {
    const dir = await folderWithPast();
    await live(dir);
    prepare(dir);
    rmSync(dir.journal, { recursive: true });
    expect(await live(dir)).toMatchObject({ usd: 21, lines: [expect.stringMatching(/journal are missing/)] });
  });
});

test('a journal that is gone with acknowledged input stops the start', async () => {
  const dir = await folderWithPast();
  rmSync(dir.journal, { recursive: true });
  await expect(live(dir)).rejects.toThrow(/records 3 to 4 are in neither/);
  repair(dir);
  expect((await live(dir)).usd).toBe(18);
});

test('a backup of a folder that has lost its past is refused', async () => {
  const dir = await folderWithPast();
  truncateSync(dir.database);
  expect(() => backUp(dir, dataDirAt(scratch()))).toThrow(/burnline.db is empty/);
});

test("a cluster's instance replaces a damaged view, but not the database of a local instance", async () => {
  const [view, local, lines] = [dataDirAt(scratch()), await folderWithPast(), []];
  claimDataDir(view)();
  for (const dir of [view, local]) writeFileSync(dir.database, 'text'.repeat(500));
  checkDataDir(view, true, logTo(lines));
  checkDataDir(view, true, logTo(lines));
  expect(lines).toEqual([expect.stringMatching(/is corrupt.*filled again from Kafka/)]);
  expect(() => checkDataDir(local, true, logTo(lines))).toThrow(/burnline repair/);
});

test('the service exits 1 on such a folder, and the command that it names mends it', async () => {
  const dir = await folderWithPast();
  rmSync(dir.database);
  const args = ['--config', writeConfig({ service: { data_dir: dir.root } })];
  expect(await burnline(['run', ...args])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('burnline repair'),
  });
  expect(existsSync(dir.database)).toBe(false);
  expect(await burnline(['repair', ...args])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('is lost'),
  });
  expect((await live(dir)).usd).toBe(11);
});

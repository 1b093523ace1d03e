import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig, parseConfig } from '../../src/config/load.ts';
import { ROOT } from '../support/process.ts';
import { testSuitesIn } from '../support/rule-tests.ts';

testSuitesIn(join(ROOT, 'pipelines'));

test('default.yaml spells out what runs with no configuration', () => {
  expect(loadConfig([join(ROOT, 'pipelines/default.yaml')])).toEqual(parseConfig({}));
});

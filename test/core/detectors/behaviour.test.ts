// The behaviour of rules is written down as rule tests, in rules/.
import { join } from 'node:path';
import { testSuitesIn } from '../../support/rule-tests.ts';

testSuitesIn(join(import.meta.dirname, 'rules'));

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findProgram } from '../support/neighbours.ts';
import { burnline, launch, ROOT } from '../support/process.ts';
import { need } from '../support/real-parts.ts';

test.for([
  [[], ['burnline']],
  [
    ['--profile', 'cluster'],
    ['burnline-1', 'burnline-2', 'burnline-3'],
  ],
])('docker-compose %j starts %j from files that exist and are valid', async ([args, instances], context) => {
  need(context, findProgram('docker-compose'), 'docker-compose');
  const { stdout, stderr } = await launch('docker-compose', [...args, 'config', '--format', 'json']).exited;
  expect(stderr).toBe('');
  const { services } = JSON.parse(stdout);
  expect(Object.keys(services).filter((name) => name.startsWith('burnline'))).toEqual(instances);

  const all = (key) => Object.values(services).flatMap((service) => service[key] ?? []);
  expect(all('volumes').filter(({ type, source }) => type === 'bind' && !existsSync(source))).toEqual([]);
  expect(new Set(all('ports').map(({ host_ip }) => host_ip))).toEqual(new Set(['127.0.0.1']));
  expect(new Set(all('ports').map(({ published }) => published)).size).toBe(all('ports').length);

  const { command, environment } = services[instances[0]];
  expect(await burnline(['validate', ...command.slice(1)], { env: environment })).toMatchObject({
    code: 0,
    stderr: '',
  });
});

test('the Dockerfile copies only what exists and is let into the context', () => {
  const read = (path) => readFileSync(join(ROOT, path), 'utf8');
  const copied = [...read('Dockerfile').matchAll(/^COPY (?!--from)(.+) \S+$/gm)].flatMap(([, paths]) =>
    paths.split(' '),
  );
  expect(copied.filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
  expect(read('.dockerignore').split('\n')).toEqual(expect.arrayContaining(copied.map((path) => `!${path}`)));
});

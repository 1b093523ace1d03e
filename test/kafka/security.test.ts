// One broker with TLS, SASL and permissions. Its plain listener is the administrator's.
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import kafkajs from 'kafkajs';
import { expect, onTestFinished, test } from 'vitest';
import { Rig } from '../../bench/cluster/rig.ts';
import { freePorts } from '../../scripts/free-port.mjs';
import { countPartitions } from '../../src/kafka/admin.ts';
import { Connection } from '../../src/kafka/connection.ts';
import { ownKafka } from '../support/kafka.ts';
import { burnline, eventually, scratch } from '../support/process.ts';
import { need } from '../support/real-parts.ts';
import { otlpProtobuf, task } from '../support/spans.ts';

const { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } = kafkajs;
const PASSWORD = 'the-secret-password';

async function secureKafka(context) {
  need(context, !spawnSync('openssl', ['version']).error, 'openssl');
  const folder = scratch();
  const [cert, key, both] = ['cert.pem', 'key.pem', 'both.pem'].map((name) => join(folder, name));
  const making = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=burnline -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', [...making.split(' '), '-out', cert, '-keyout', key], { stdio: 'ignore' });
  writeFileSync(both, Buffer.concat([readFileSync(key), readFileSync(cert)]));
  const [sasl, mutual] = (await freePorts(2)).map((port) => `127.0.0.1:${port}`);
  const login = (mechanism, module) => ({
    [`listener.name.sasl_ssl.${mechanism}.sasl.jaas.config`]: `org.apache.kafka.common.security.${module};`,
  });
  const kafka = await ownKafka(context, {
    listeners: [`SASL_SSL://${sasl}`, `SSL://${mutual}`],
    format: [256, 512].flatMap((bits) => [
      '--add-scram',
      `SCRAM-SHA-${bits}=[name=agent,password=${PASSWORD}]`,
    ]),
    properties: {
      'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL',
      'ssl.keystore.type': 'PEM',
      'ssl.keystore.location': both,
      'ssl.truststore.type': 'PEM',
      'ssl.truststore.location': cert,
      'listener.name.ssl.ssl.client.auth': 'required',
      'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512',
      ...login('plain', `plain.PlainLoginModule required user_agent="${PASSWORD}"`),
      ...login('scram-sha-256', 'scram.ScramLoginModule required'),
      ...login('scram-sha-512', 'scram.ScramLoginModule required'),
      'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
      'super.users': 'User:ANONYMOUS;User:CN=burnline',
    },
  });
  const admin = kafka.stock().admin();
  onTestFinished(() => admin.disconnect());
  const constant = (name) => name.replace(/(?<=[a-z])-?([A-Z]|(?<=-)[a-z])/g, '_$1').toUpperCase();
  return {
    ...kafka,
    asUser: (mechanism, password = PASSWORD) => ({
      brokers: [sasl],
      tls: { ca_file: cert },
      auth: { sasl: { mechanism, username: 'agent', password } },
    }),
    withCertificate: { brokers: [mutual], tls: { ca_file: cert, cert_file: cert, key_file: key } },
    /** Takes permissions as `burnline cluster topics --json` prints them. */
    allow: (permissions) =>
      admin.createAcls({
        acl: permissions.flatMap(({ resource, name, pattern, operations }) =>
          operations.map((operation) => ({
            resourceType: AclResourceTypes[constant(resource)],
            resourceName: name,
            resourcePatternType: ResourcePatternTypes[constant(pattern)],
            operation: AclOperationTypes[constant(operation)],
            permissionType: AclPermissionTypes.ALLOW,
            principal: 'User:agent',
            host: '*',
          })),
        ),
      }),
  };
}

async function checkLogins(kafka) {
  const topic = await kafka.createTopic({ partitions: 2 });
  await kafka.allow([{ resource: 'topic', name: topic, pattern: 'literal', operations: ['Read'] }]);
  const ask = (settings) => {
    const connection = new Connection({ client_id: 'test', ...settings });
    return countPartitions(connection, topic).finally(connection.close);
  };
  for (const mechanism of ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512']) {
    await eventually(async () => expect(await ask(kafka.asUser(mechanism))).toBe(2));
    const { message } = await ask(kafka.asUser(mechanism, 'the-wrong-password')).catch((error) => error);
    expect(message).toMatch(/refused the login/);
    expect(message).not.toContain('the-wrong-password');
  }
  expect(await ask(kafka.withCertificate)).toBe(2);

  const user = kafka.asUser('PLAIN');
  await expect(ask({ ...user, tls: {} })).rejects.toThrow(/self.signed certificate/);
  await expect(ask({ ...user, tls: undefined })).rejects.toThrow(/Does the broker need tls/);
  await expect(ask({ ...user, auth: undefined })).rejects.toThrow(/does it need auth/);
  await expect(ask({ brokers: kafka.brokers, tls: user.tls })).rejects.toThrow(/Does the broker speak TLS/);
}

async function checkPermissions(kafka) {
  const user = kafka.asUser('SCRAM-SHA-512');
  const rig = new Rig(user.brokers, { ...user, partitions: 1 }, () => ({
    detectors: { 'threshold/any': { metric: 'task_cost', above: 0.001 } },
    receivers: { kafka: { ...user, topic: 'spans' } },
    exporters: { kafka: { ...user, topic: 'events' } },
  }));
  onTestFinished(() => rig.close());
  const instance = await rig.add();
  await expect(instance.start()).rejects.toThrow(/internal\.input: the Kafka user lacks the permission/);

  const printed = await burnline(['cluster', 'topics', '--json', ...instance.configArguments]);
  const { topics, permissions } = JSON.parse(printed.stdout);
  const named = ['spans', 'events', 'burnline.dead_letters'].map((name) => ({ name }));
  for (const { name, partitions, configs } of [...topics, ...named])
    await kafka.createTopic({ name, partitions, configs: { ...configs, 'min.insync.replicas': '1' } });
  const isOutput = ({ name }) => name === 'events';
  const isTransactional = ({ resource }) => resource === 'transactional-id';
  await kafka.allow(permissions.filter((needed) => !isTransactional(needed) && !isOutput(needed)));
  await expect(instance.start()).rejects.toThrow(/transactional id .* lacks the permission/);
  await kafka.allow(permissions.filter(isTransactional));
  await expect(instance.start()).rejects.toThrow(/topic events: the Kafka user lacks the permission/);
  await kafka.allow(permissions.filter(isOutput));

  const logged = instance.log.length;
  await instance.start();
  await kafka.produce('spans', ['not a span', otlpProtobuf(task())]);
  await eventually(async () => expect(await kafka.readJson('events')).toHaveLength(1));
  expect(await kafka.readJson('burnline.dead_letters')).toMatchObject([{ topic: 'spans', offset: 0 }]);
  expect(instance.log.slice(logged)).not.toContain('permission');
  expect(instance.log + printed.stdout).not.toContain(PASSWORD);
}

test('TLS and SASL work, and a cluster needs just what it prints', { timeout: 600_000 }, async (context) => {
  const kafka = await secureKafka(context);
  await checkLogins(kafka);
  await checkPermissions(kafka);
});

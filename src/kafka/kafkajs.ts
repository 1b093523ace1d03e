// All that we take from kafkajs: its wire protocol, its sockets and SASL. This folder makes the brokers' calls
// itself, because the package's consumer delivers aborted records where two aborted transactions overlap, takes a
// key of four zero bytes for an abort marker, and fetches an emptied batch for ever. Its producer loses or repeats
// part of a send when a leader moves, and does not retry a commit. test/kafka/fixes.test.ts shows each fault.
// These paths are not public, which is why package.json pins the version.
import type { Socket } from 'node:net';
import kafkajs from 'kafkajs';
import BrokerClient from 'kafkajs/src/broker/index.js';
import loggers from 'kafkajs/src/loggers/index.js';
import ConnectionPool from 'kafkajs/src/network/connectionPool.js';
import RequestQueue from 'kafkajs/src/network/requestQueue/index.js';
import createSocketFactory from 'kafkajs/src/network/socketFactory.js';
import stockMurmur2 from 'kafkajs/src/producer/partitioners/default/murmur2.js';
import StockDecoder from 'kafkajs/src/protocol/decoder.js';
import errors from 'kafkajs/src/protocol/error.js';
import stockDecodeBatch from 'kafkajs/src/protocol/recordBatch/v0/decoder.js';
import stockFetchRequest from 'kafkajs/src/protocol/requests/fetch/v11/request.js';
import produceVersions from 'kafkajs/src/protocol/requests/produce/index.js';

export const { AssignerProtocol, CompressionCodecs, CompressionTypes } = kafkajs;

export interface OutgoingRecord {
  key?: string | Buffer | null;
  /** `null` is a tombstone. */
  value: string | Buffer | null;
  headers?: Record<string, string>;
}

export interface Address {
  host: string;
  port: number;
}

export interface ProducerId {
  transactionalId: string;
  producerId: string;
  producerEpoch: number;
}

export interface Member {
  groupId: string;
  memberId: string;
}

export interface NewTopic {
  topic: string;
  numPartitions: number;
  replicationFactor: number;
  configEntries: { name: string; value: string }[];
}

export type ByTopic<Partition> = { topic: string; partitions: Partition[] }[];
type Offsets = ByTopic<{ partition: number; offset: string; metadata?: string | null }>;

/** The calls of one broker. Each throws the first error code in its answer. */
export interface Broker {
  readonly connectionPool: { send<Result>(call: object): Promise<Result> };
  lookupRequest(apiKey: number, versions: object): (fields: object) => { request: object; response: object };
  connect(): Promise<void>;
  metadata(topics: string[]): Promise<{
    brokers: (Address & { nodeId: number })[];
    topicMetadata: { partitionMetadata: { partitionId: number; leader: number }[] }[];
  }>;
  findGroupCoordinator(request: {
    groupId: string;
    coordinatorType: number;
  }): Promise<{ coordinator: Address }>;
  listOffsets(request: {
    isolationLevel: number;
    topics: ByTopic<{ partition: number; timestamp: number }>;
  }): Promise<{ responses: Offsets }>;
  initProducerId(request: {
    transactionalId: string;
    transactionTimeout: number;
  }): Promise<Omit<ProducerId, 'transactionalId'>>;
  addPartitionsToTxn(request: ProducerId & { topics: ByTopic<number> }): Promise<unknown>;
  endTxn(request: ProducerId & { transactionResult: boolean }): Promise<unknown>;
  joinGroup(
    request: Member & {
      sessionTimeout: number;
      rebalanceTimeout: number;
      protocolType: string;
      groupProtocols: { name: string; metadata: Buffer }[];
    },
  ): Promise<{
    generationId: number;
    leaderId: string;
    memberId: string;
    members: { memberId: string; memberMetadata: Buffer }[];
  }>;
  syncGroup(
    request: Member & {
      generationId: number;
      groupAssignment: { memberId: string; memberAssignment: Buffer }[];
    },
  ): Promise<{ memberAssignment: Buffer }>;
  describeGroups(request: {
    groupIds: string[];
  }): Promise<{ groups: { protocol: string; members: unknown[] }[] }>;
  heartbeat(request: Member & { groupGenerationId: number }): Promise<unknown>;
  leaveGroup(request: Member): Promise<unknown>;
  offsetCommit(request: Member & { groupGenerationId: number; topics: Offsets }): Promise<unknown>;
  offsetFetch(request: {
    groupId: string;
    topics: ByTopic<{ partition: number }>;
  }): Promise<{ responses: Offsets }>;
  createTopics(request: { topics: NewTopic[]; timeout: number }): Promise<unknown>;
  describeConfigs(request: {
    resources: { type: number; name: string; configNames: string[] }[];
  }): Promise<{ resources: { configEntries: { configName: string; configValue: string }[] }[] }>;
  deleteRecords(request: { topics: Offsets }): Promise<unknown>;
}

export interface BrokerOptions extends Address {
  clientId: string;
  ssl: object | undefined;
  sasl: { mechanism: string; username: string; password: string } | undefined;
  connectionTimeout: number;
  requestTimeout: number;
}

export interface Decoder {
  readInt16(): number;
  readInt32(): number;
  readInt64(): { toString(): string };
  readString(): string;
  readBytes(): Buffer | null;
  readArray<Value>(read: () => Value): Value[];
}

export const Decoder: new (bytes: Buffer) => Decoder = StockDecoder;
export const fetchRequest: (fields: object) => object = stockFetchRequest;
export const murmur2: (key: string) => number = stockMurmur2;
export const errorOfCode: (code: number) => Error = errors.createErrorFromCode;
export const decodeBatch: (
  decoder: Decoder,
) => Promise<{ records: { offset: string; key: Buffer | null; value: Buffer | null }[] }> = stockDecodeBatch;

const PRODUCE = 0;

/** Sends a Produce request whose body is encoded already. */
export function produce(broker: Broker, body: Buffer): Promise<unknown> {
  const { request, response } = broker.lookupRequest(PRODUCE, produceVersions)({});
  const encode = async (): Promise<object> => ({ buf: body, buffer: body });
  return broker.connectionPool.send({ request: { ...request, encode }, response });
}

// The only patch. Stock kafkajs re-arms this timer each millisecond for ever, on every connection, however idle.
// test/kafka/fixes.test.ts checks that it still does, and so fails when the patch can go.
const requestQueue = RequestQueue.prototype;
const { scheduleCheckPendingRequests } = requestQueue;
requestQueue.scheduleCheckPendingRequests = function (this: { pending: unknown[] }): void {
  if (this.pending.length > 0) scheduleCheckPendingRequests.call(this);
};

const openSocket: (options: object) => Socket = createSocketFactory();
// Its errors are thrown as well, and its log lines could hold the bytes of a record.
const logger = loggers.createLogger({
  level: kafkajs.logLevel.NOTHING,
  logCreator: () => () => {},
});

export function createBroker(options: BrokerOptions, onSocket: (socket: Socket) => void): Broker {
  const socketFactory = (target: object): Socket => {
    const socket = openSocket(target).setNoDelay();
    onSocket(socket);
    return socket;
  };
  return new BrokerClient({
    connectionPool: new ConnectionPool({ ...options, socketFactory, logger }),
    allowAutoTopicCreation: false,
    logger,
  });
}

// The CPU that reading, pricing and counting take, apart from decoding and storage, and the memory of the largest trace.
// Run `npm run bench:counting`. It measures the built code, since tsx slows closures down.
import { parseConfig } from '../dist/config/load.js';
import { coreSettingsOf } from '../dist/config/schema.js';
import { MemoryStore } from '../dist/core/engine/memory-store.js';
import { createSpanReader } from '../dist/core/genai/index.js';
import { createTasks } from '../dist/core/tasks/index.js';
import { MAX_TRACE_SPANS } from '../dist/core/tasks/trace-log.js';
import { decodeTraces } from '../dist/otlp/decode.js';
import { makeLoad, noTotals, spansOf, USUAL } from './speed/load.ts';

const SPANS = 5120;
const ROUNDS = 200;

const settings = coreSettingsOf(parseConfig({}));
const reader = createSpanReader(settings.processors.genai);
const ignore = () => {};
const read = (span) => reader.read(span, Infinity, ignore);
const traces = createTasks(settings, () => false).find(({ reads }) => reads.includes('step'));

/** Drives the operator as a stage does, and keeps nothing that it says. */
function newContext() {
  const context = { store: new MemoryStore(), now: 0, key: '', due: 0, settled: 0, publish: ignore };
  context.wakeAt = (time) => void (context.due = time);
  context.emit = ({ kind }) => void (kind === 'task' && context.settled++);
  return context;
}

function microseconds(work) {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return user + system;
}

function measureSpeed() {
  const { bodies } = makeLoad({ spans: SPANS });
  const rounds = Array.from({ length: ROUNDS }, () => {
    const batches = bodies.map((body) => decodeTraces(body, 'protobuf', reader.wanted));
    let steps;
    const reading = microseconds(() => (steps = batches.map((spans) => spans.map(read))));
    const tasks = new Map();
    for (const step of steps.flat()) tasks.set(step.traceId, [...(tasks.get(step.traceId) ?? []), step]);
    const context = newContext();
    const each = (now, handle) =>
      microseconds(() => {
        context.now = now;
        for (const [key, message] of tasks) ((context.key = key), handle(message));
      });
    const balancing = each(USUAL.start, (message) => traces.receive(message, context));
    const settling = each(context.due, () => traces.wake(context));
    if (context.settled !== tasks.size) throw new Error(`${context.settled} of ${tasks.size} tasks settled.`);
    return [reading / SPANS, balancing / tasks.size, settling / tasks.size];
  });
  ['Read and price a span', 'Balance a task of ten spans', 'Settle it'].forEach((label, column) => {
    const sorted = rounds.map((round) => round[column]).sort((a, b) => a - b);
    const at = (share) => sorted[Math.floor(share * ROUNDS)].toFixed(2);
    console.log(`${label}: ${at(0.5)} µs (p10 ${at(0.1)}, p90 ${at(0.9)})`);
  });
}

/** Takes the largest trace in batches and settles it, in a heap that has only `room` MB beyond its steps. */
function settleLargest() {
  const steps = Array.from(
    spansOf({ ...USUAL, spans: MAX_TRACE_SPANS, taskSpans: MAX_TRACE_SPANS }, noTotals()),
    read,
  );
  const context = Object.assign(newContext(), { key: steps[0].traceId, now: USUAL.start });
  globalThis.gc();
  const held = process.memoryUsage().heapUsed;
  let peak = held;
  // A balance tells its results at its end, while all that it has built is still alive.
  context.publish = ({ kind }) => {
    if (kind !== 'task') return;
    globalThis.gc();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    peak = heapUsed + arrayBuffers;
  };
  traces.receive(steps, context);
  context.now = context.due;
  const cpu = microseconds(() => traces.wake(context));
  console.log(
    `Settle a trace of ${steps.length} spans: ${((peak - held) / 1e6).toFixed(0)} MB beyond the steps, ${(held / 1e6).toFixed(0)} ${cpu / 1e6} s`,
  );
}

measureSpeed();
if (globalThis.gc) settleLargest();

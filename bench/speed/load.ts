// The bytes that every contender is sent.
import { gzipSync } from 'node:zlib';
import { modelCall, otlpJson, otlpProtobuf, seeded, span, T0, toolRun } from '../../test/support/spans.ts';

export const USUAL = {
  spans: 512_000,
  agents: 8,
  customers: 200,
  /** Their spans are interleaved, so a task of ten straddles four or five requests. */
  inFlight: 200,
  taskSpans: 10,
  /** Spans for each second of stream time. */
  rate: 20_000,
  start: T0,
  seed: 1,
  prompts: false,
  gzip: false,
  json: false,
};

export const REQUEST_SPANS = 512;
const PROMPT_BYTES = 4096;
const MODELS = ['gpt-4o', 'gpt-4o-mini', 'gpt-4.1'];
const TOOLS = ['fetch_pdf', 'lookup_order', 'search', 'send_mail'];

const hex = (random, digits) =>
  Array.from({ length: digits / 8 }, () => random.int(1, 0xffffffff).toString(16).padStart(8, '0')).join('');

/** Cuts from seeded text with a skewed vocabulary, which gzip shrinks about as much as it does prose. */
function prompter(random) {
  const word = () =>
    Array.from({ length: random.int(2, 9) }, () => random.pick([...'eeettaaooiinnsshrdlcumwfgypb'])).join('');
  const words = Array.from({ length: 5000 }, word);
  const text = Array.from({ length: 400_000 }, () => words[Math.floor(5000 ** random()) - 1]).join(' ');
  return () => {
    const from = random.int(0, text.length - PROMPT_BYTES);
    return `[{"role":"user","parts":[{"type":"text","content":"${text.slice(from, from + PROMPT_BYTES)}"}]}]`;
  };
}

/** Spans in order of their end. Each names its agent and customer, as the Collector cannot copy them down. */
export function* spansOf(shape, totals) {
  const random = seeded(shape.seed);
  const prompt = shape.prompts ? prompter(seeded(0)) : () => undefined;
  const resource = new Map([['service.name', 'fleet']]);
  const tasks = Math.floor(shape.spans / shape.taskSpans);
  const running = [];
  let begun = 0;
  for (let index = 0; index < tasks * shape.taskSpans; index++) {
    const end = shape.start + (index * 1000) / shape.rate;
    while (running.length < shape.inFlight && begun < tasks) {
      const names = {
        'gen_ai.agent.name': `agent-${begun % shape.agents}`,
        'customer.id': `customer-${random.int(1, shape.customers)}`,
      };
      const model = MODELS[(begun++ % shape.agents) % MODELS.length];
      const start = end - 50;
      running.push({
        traceId: hex(random, 32),
        rootId: hex(random, 16),
        names,
        model,
        start,
        last: start,
        sent: 0,
      });
    }
    const slot = random.int(0, running.length - 1);
    const task = running[slot];
    const own = { traceId: task.traceId, resource, end };
    if (++task.sent === shape.taskSpans) {
      running[slot] = running.at(-1);
      running.pop();
      totals.completed++;
      const attributes = { 'gen_ai.operation.name': 'invoke_agent', ...task.names };
      const name = `invoke_agent ${task.names['gen_ai.agent.name']}`;
      yield span({ ...own, spanId: task.rootId, start: task.start, name, attributes });
      continue;
    }
    let step;
    if (task.sent % 2 === 0) {
      totals.tool_calls++;
      step = toolRun(random.pick(TOOLS), {
        attributes: { ...task.names, 'gen_ai.tool.call.id': `call_${hex(random, 24)}` },
      });
    } else {
      const [input, output] = [3000, 250].map((median) => Math.round(random.logNormal(median, 0.4)));
      totals.model_calls++;
      totals.input_tokens += input;
      totals.output_tokens += output;
      const attributes = {
        ...task.names,
        'gen_ai.response.id': `chatcmpl-${hex(random, 24)}`,
        'gen_ai.input.messages': prompt(),
      };
      step = modelCall({ model: task.model, input, output, attributes });
    }
    yield span({ ...step, ...own, spanId: hex(random, 16), parentId: task.rootId, start: task.last });
    task.last = end;
  }
}

export const noTotals = () => ({
  completed: 0,
  model_calls: 0,
  tool_calls: 0,
  input_tokens: 0,
  output_tokens: 0,
});

/** `totals` is whole once the last body has been taken. */
export function* bodiesOf(shape, totals) {
  const encode = (spans) => {
    const body = shape.json ? Buffer.from(otlpJson(spans)) : otlpProtobuf(spans);
    return shape.gzip ? gzipSync(body) : body;
  };
  let batch = [];
  for (const one of spansOf(shape, totals)) {
    if (batch.push(one) < REQUEST_SPANS) continue;
    yield encode(batch);
    batch = [];
  }
  if (batch.length > 0) yield encode(batch);
}

export function makeLoad(changes = {}) {
  const shape = { ...USUAL, ...changes };
  const totals = noTotals();
  const bodies = [...bodiesOf(shape, totals)];
  return { shape, bodies, totals, spans: totals.completed * shape.taskSpans };
}

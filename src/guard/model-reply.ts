// Reads what a call used from the provider's reply, streamed or not.
import { at, countAt, isObject, type Json, listAt, parseJson, sumOf, textAt } from './json.ts';
import { type ModelRequest, USUAL_BYTES_PER_TOKEN } from './model-request.ts';
import type { CallRoute, CallUsage } from './model-usage.ts';

const EVENT_END = /\r\n\r\n|\n\n|\r\r/g;
const MAX_EVENT_LENGTH = 64 * 2 ** 20;
/** The fields in which the APIs put what the model wrote. */
// prettier-ignore
const WRITTEN = new Set(['content', 'text', 'delta', 'arguments', 'partial_json', 'thinking', 'reasoning_content', 'refusal']);
const LAST_EVENTS = new Set(['response.completed', 'response.incomplete', 'response.failed', 'message_stop']);
const ANTHROPIC_INPUT = ['input_tokens', 'cache_read_input_tokens', 'cache_creation_input_tokens'];

type Units = CallUsage['units'];

function writtenBytes(data: unknown): number {
  let size = 0;
  for (const waiting = [data]; waiting.length > 0;) {
    const value = waiting.pop();
    if (typeof value !== 'object' || value === null) continue;
    for (const [key, item] of Object.entries(value))
      if (typeof item !== 'string') waiting.push(item);
      else if (WRITTEN.has(key)) size += Buffer.byteLength(item);
  }
  return size;
}

function openAiUsage(usage: Json, tools: Units): CallUsage {
  const inputDetail = (key: string): number =>
    countAt(usage, `prompt_tokens_details.${key}`, `input_tokens_details.${key}`);
  const outputDetail = (key: string): number =>
    countAt(usage, `completion_tokens_details.${key}`, `output_tokens_details.${key}`);
  const input = countAt(usage, 'prompt_tokens', 'input_tokens');
  return {
    input,
    // Some servers with this API count reasoning in the total alone.
    output: Math.max(
      countAt(usage, 'completion_tokens', 'output_tokens'),
      countAt(usage, 'total_tokens') - input,
    ),
    cacheRead: inputDetail('cached_tokens') || countAt(usage, 'prompt_cache_hit_tokens'),
    cacheWrite: inputDetail('cache_write_tokens') || countAt(usage, 'cache_creation_input_tokens'),
    reasoning: outputDetail('reasoning_tokens'),
    units: {
      input_audio_tokens: inputDetail('audio_tokens'),
      output_audio_tokens: outputDetail('audio_tokens'),
      ...tools,
    },
  };
}

function anthropicUsage(usage: Json): CallUsage {
  const inputOf = (part: unknown): number => sumOf(ANTHROPIC_INPUT, (key) => countAt(part, key));
  const compactions = listAt(usage, 'iterations').filter((one) => at(one, 'type') === 'compaction');
  return {
    input: inputOf(usage),
    output: countAt(usage, 'output_tokens'),
    cacheRead: countAt(usage, 'cache_read_input_tokens'),
    cacheWrite: countAt(usage, 'cache_creation_input_tokens'),
    units: {
      cache_write_1h_tokens: countAt(usage, 'cache_creation.ephemeral_1h_input_tokens'),
      web_searches: countAt(usage, 'server_tool_use.web_search_requests'),
      compaction_input_tokens: sumOf(compactions, inputOf),
      compaction_output_tokens: sumOf(compactions, (one) => countAt(one, 'output_tokens')),
    },
  };
}

function geminiUsage(usage: Json, tools: Units): CallUsage {
  const tokensOf = (side: string, modality: string): number =>
    sumOf(listAt(usage, `${side}TokensDetails`), (row) =>
      at(row, 'modality') === modality ? countAt(row, 'tokenCount') : 0,
    );
  const reasoning = countAt(usage, 'thoughtsTokenCount');
  // Google does not bill for what a search adds to the prompt.
  const fromTools = tools.web_searches ? 0 : countAt(usage, 'toolUsePromptTokenCount');
  return {
    input: countAt(usage, 'promptTokenCount') + fromTools,
    output: countAt(usage, 'candidatesTokenCount') + reasoning,
    cacheRead: countAt(usage, 'cachedContentTokenCount'),
    reasoning,
    units: {
      input_audio_tokens: tokensOf('prompt', 'AUDIO'),
      cache_audio_read_tokens: tokensOf('cache', 'AUDIO'),
      output_audio_tokens: tokensOf('candidates', 'AUDIO'),
      output_image_tokens: tokensOf('candidates', 'IMAGE'),
      ...tools,
    },
  };
}

/** What has been seen of one reply. */
export class Reply {
  id: string | undefined;
  /** Its last event has come. */
  isOver = false;
  readonly #request: ModelRequest;
  #model: string | undefined;
  #tier: string | undefined;
  #usage: Json = {};
  #isUsageFinal = false;
  #tools: Units = {};
  #written = 0;
  /** The pieces of an event that has not ended. */
  #partial: string[] = [];
  #partialLength = 0;
  #tail = '';

  constructor(request: ModelRequest) {
    this.#request = request;
  }

  get route(): CallRoute {
    const [asked, usage] = [this.#request.route, this.#usage];
    return {
      ...asked,
      responseModel: this.#model,
      serviceTier:
        textAt(usage, 'service_tier', 'serviceTier', 'trafficType') ?? this.#tier ?? asked.serviceTier,
      speed: textAt(usage, 'speed') ?? asked.speed,
      region: textAt(usage, 'inference_geo') ?? asked.region,
    };
  }

  /** The reported usage, or else an estimate from the size of the request and of what was received. */
  usage(): { usage: CallUsage; isEstimate: boolean } {
    const request = this.#request;
    const read =
      request.api === 'anthropic' ? anthropicUsage : request.api === 'gemini' ? geminiUsage : openAiUsage;
    const reported = read(this.#usage, this.#tools);
    if (this.#isUsageFinal && reported.input + reported.output > 0)
      return { usage: reported, isEstimate: false };
    // In the background, the provider goes on working after its reply.
    const unseen = request.body.background === true ? (request.outputLimit ?? 0) : 0;
    const input = reported.input || request.inputTokens(USUAL_BYTES_PER_TOKEN);
    const output = Math.max(reported.output, unseen, Math.ceil(this.#written / USUAL_BYTES_PER_TOKEN));
    return { usage: { ...reported, input, output }, isEstimate: true };
  }

  readWhole(text: string): void {
    for (const part of [parseJson(text)].flat()) {
      this.#read(part);
      this.#written += writtenBytes(part);
    }
    this.#isUsageFinal = true;
  }

  /** Gives the text to pass on: whole events, without the usage event if only the guard asked for that. */
  readStream(chunk: string, hidesUsage: boolean): string {
    let [passed, start] = ['', 0];
    // The blank line that ends an event can begin in the chunk before.
    const searched = this.#tail + chunk;
    for (const found of searched.matchAll(EVENT_END)) {
      const end = found.index + found[0].length - this.#tail.length;
      const event = this.#takePartial() + chunk.slice(start, end);
      start = end;
      const data = this.#readEvent(event);
      if (!(hidesUsage && at(data, 'usage') && listAt(data, 'choices').length === 0)) passed += event;
    }
    this.#partial.push(chunk.slice(start));
    this.#partialLength += chunk.length - start;
    this.#tail = (start > 0 ? chunk.slice(start) : searched).slice(-3);
    return this.#partialLength > MAX_EVENT_LENGTH ? passed + this.endStream() : passed;
  }

  /** Gives what followed the last whole event. */
  endStream(): string {
    const rest = this.#takePartial();
    this.#readEvent(rest);
    return rest;
  }

  #takePartial(): string {
    this.#partialLength = 0;
    return this.#partial.splice(0).join('');
  }

  #readEvent(event: string): unknown {
    const lines = event.split(/[\r\n]+/).filter((line) => line.startsWith('data:'));
    const text = lines.map((line) => line.slice('data:'.length)).join('\n');
    const data = parseJson(text);
    const [kind, { api }] = [textAt(data, 'type') ?? '', this.#request];
    this.#read(data);
    if (api !== 'responses' || kind.endsWith('.delta')) this.#written += writtenBytes(data);
    this.isOver ||= LAST_EVENTS.has(kind) || text.trim() === '[DONE]';
    if (api === 'gemini')
      this.#isUsageFinal ||= listAt(data, 'candidates').some((one) => at(one, 'finishReason'));
    else if (api === 'anthropic') this.#isUsageFinal ||= kind === 'message_delta';
    else this.#isUsageFinal ||= isObject(at(data, 'usage') ?? at(data, 'response.usage'));
    return data;
  }

  #read(event: unknown): void {
    const inner = at(event, this.#request.api === 'anthropic' ? 'message' : 'response');
    const data = isObject(inner) ? inner : event;
    this.id ??= textAt(data, 'id', 'responseId');
    this.#model = textAt(data, 'model', 'modelVersion') ?? this.#model;
    this.#tier = textAt(data, 'service_tier') ?? this.#tier;
    const usage = at(data, 'usage') ?? at(data, 'usageMetadata');
    if (isObject(usage))
      this.#usage = {
        ...this.#usage,
        ...Object.fromEntries(Object.entries(usage).filter(([, one]) => one !== null)),
      };
    const output = listAt(data, 'output');
    const calls = (type: string): number => output.filter((item) => at(item, 'type') === type).length;
    if (output.length > 0)
      this.#tools = { web_searches: calls('web_search_call'), file_searches: calls('file_search_call') };
    for (const candidate of listAt(data, 'candidates')) {
      const queries = listAt(candidate, 'groundingMetadata.webSearchQueries').length;
      // Before Gemini 3, a grounded prompt is billed once, whatever it searched for.
      if (queries > 0)
        this.#tools = { web_searches: /gemini-[12]/.test(this.#request.route.model) ? 1 : queries };
    }
  }
}

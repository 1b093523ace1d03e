// One attempt at a model call: its reservation, its span and its cost.
import { type Attributes, type Span, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { LRUCache } from 'lru-cache';
import { toUsd } from '../core/records/money.ts';
import { normaliseValue } from '../core/records/values.ts';
import type { ReserveSettings } from './options.ts';
import type { Frame, GuardProcessor } from './processor.ts';
import type { SdkSpanReader } from './spans.ts';
import { type Json, textAt } from './json.ts';
import type { ModelRequest } from './model-request.ts';
import { Reply } from './model-reply.ts';
import type { Refusal, Reservation, Reservations } from './reservations.ts';
import { callAttributes } from './model-usage.ts';

const REMEMBERED_TURNS = 10_000;
const RESERVATION_ID = 'burnline.reservation.id';

/** What the calls of one guard share. */
export interface CallContext {
  settings: ReserveSettings;
  reservations: Reservations;
  spanReader: SdkSpanReader;
  processor: GuardProcessor;
  /**
   * The tokens of recent responses. A request that continues one is billed for all of them, though its body has none.
   */
  turns: LRUCache<string, number>;
  warn(message: string): void;
}

export const createTurns = (): CallContext['turns'] => new LRUCache({ max: REMEMBERED_TURNS });

/** None of its methods throws: a fault of the guard's own is a warning. */
export class ReservedCall {
  readonly request: ModelRequest;
  readonly reply: Reply;
  /** The request's, with an output limit if the guard set one. */
  body: Json;
  readonly #context: CallContext;
  readonly #frame: Frame | undefined;
  /** It starts first, since it gives the resource. If the call is refused it is never ended, and so never exported. */
  readonly #span: Span;
  /** The span that an instrumentation has open for the same call, if any. */
  readonly #outerSpan: Span | undefined;
  #reservation: Reservation | undefined;
  #ending: Promise<void> | undefined;

  constructor(context: CallContext, frame: Frame | undefined, request: ModelRequest) {
    this.#context = context;
    this.#frame = frame;
    this.request = request;
    this.body = request.body;
    this.reply = new Reply(request);
    request.otherTokens += context.turns.get(textAt(request.body, 'previous_response_id') ?? '') ?? 0;
    const active = trace.getActiveSpan() as (Span & { attributes?: Attributes }) | undefined;
    this.#outerSpan =
      active?.attributes?.['gen_ai.operation.name'] === request.operation ? active : undefined;
    this.#span = trace.getTracer('burnline/guard').startSpan(`${request.operation} ${request.route.model}`, {
      kind: SpanKind.CLIENT,
      attributes: this.#attributes(callAttributes(request.route)),
    });
  }

  async reserve(signal: AbortSignal): Promise<Refusal | undefined> {
    try {
      const refusal =
        this.#plan() ??
        (this.#reservation && (await this.#context.reservations.request(this.#reservation, signal)));
      // Either span may be lost on its way. The other must then settle the reservation, or the call counts twice.
      if (this.#reservation?.mayBeHeld)
        for (const span of [this.#span, this.#outerSpan])
          span?.setAttribute(RESERVATION_ID, this.#reservation.id);
      return refusal;
    } catch (error) {
      return void this.warnOfFault('A call could not be reserved', error);
    }
  }

  readReply(text: string): void {
    try {
      this.reply.readWhole(text);
    } catch (error) {
      this.warnOfFault('A reply could not be read', error);
    }
  }

  /** For a call that is not made after all. */
  async release(): Promise<void> {
    if (this.#reservation) await this.#context.reservations.settle(this.#reservation, undefined);
  }

  /** Ends the span and settles the reservation. Later calls change nothing. */
  end(isBilled: boolean, errorType?: string): Promise<void> {
    return (this.#ending ??= this.#end(isBilled, errorType));
  }

  /** Only the error's type: a message can quote a prompt. */
  warnOfFault(consequence: string, error: unknown): void {
    this.#context.warn(`${consequence}: ${error instanceof Error ? error.name : 'Error'}.`);
  }

  #attributes(more: Attributes): Attributes {
    return { 'gen_ai.operation.name': this.request.operation, ...more };
  }

  #plan(): Refusal | undefined {
    const { settings, spanReader, processor, warn } = this.#context;
    const { request } = this;
    const { model } = request.route;
    const limit = request.outputLimit ?? settings.outputTokens;
    if (request.outputLimit === undefined) {
      if (settings.noOutputLimit === 'refuse')
        return { code: 'no_output_limit', why: `its call to ${model} has no output limit` };
      if (settings.noOutputLimit === 'set') this.body = request.bodyWithOutputLimit(limit);
      else
        warn(
          `A call to ${model} has no output limit, so it can cost more than its reservation, which is for ${limit} tokens.`,
        );
    }
    const meters = request
      .worstCases(settings.bytesPerToken, limit)
      .map((usage) => spanReader.stepOfCall(this.#attributes(callAttributes(request.route, usage)))?.meter);
    const costs = meters.flatMap((meter) => meter?.price?.cost ?? []);
    if (costs.length === 0)
      return settings.unpriced === 'refuse'
        ? { code: 'unpriced', why: `${model} has no price` }
        : void warn(`${model} has no price, so its calls are not reserved and pass every budget.`);
    const { allowance, subagent } = this.#frame ?? {};
    const scope = {
      ...(allowance?.keys ?? { agent: processor.resource.service, ...processor.resource }),
      model: meters[0]?.model,
      provider: meters[0]?.provider,
      subagent: subagent && normaliseValue(subagent, 'subagent'),
    };
    const usd = toUsd(Math.max(...costs));
    this.#reservation = {
      id: crypto.randomUUID(),
      scope,
      usd,
      running: allowance !== undefined,
      mayBeHeld: false,
    };
    return undefined;
  }

  async #end(isBilled: boolean, errorType: string | undefined): Promise<void> {
    let usd: number | undefined;
    try {
      if (isBilled) usd = this.#charge();
      if (errorType)
        this.#span.setStatus({ code: SpanStatusCode.ERROR }).setAttribute('error.type', errorType);
      this.#span.end();
    } catch (error) {
      this.warnOfFault('A call could not be counted', error);
    }
    if (this.#reservation) await this.#context.reservations.settle(this.#reservation, usd);
  }

  #charge(): number | undefined {
    const { spanReader, processor, turns, warn } = this.#context;
    const [{ id, route }, { usage, isEstimate }] = [this.reply, this.reply.usage()];
    const reservation = this.#reservation?.mayBeHeld ? this.#reservation : undefined;
    const attributes = this.#attributes({
      ...callAttributes(route, usage),
      ...(id && { 'gen_ai.response.id': id }),
      ...(isEstimate && { 'burnline.usage.estimated': true }),
    });
    this.#span.setAttributes(attributes);
    const step = spanReader.stepOfCall(attributes);
    if (step && !processor.hasSeen(this.#span)) this.#frame?.allowance.addStep(step);
    if (id && this.request.api === 'responses') turns.set(id, usage.input + usage.output);
    const cost = step?.meter?.price?.cost;
    if (isEstimate) warn(`A call to ${route.model} broke off or told no usage, so its cost is an estimate.`);
    if (reservation && toUsd(cost ?? 0) > reservation.usd)
      warn(`A call to ${route.model} cost more than its reservation, so a budget can be passed.`);
    return cost === undefined ? undefined : toUsd(cost);
  }
}

import { AsyncLocalStorage } from 'node:async_hooks';
import { setMaxListeners } from 'node:events';
import { type Context, context, type Sampler, SamplingDecision, trace } from '@opentelemetry/api';
import type { Dimensions } from '../core/records/dimensions.ts';
import { SECOND } from '../core/records/time.ts';
import { normaliseValue } from '../core/records/values.ts';
import { Allowance } from './allowance.ts';
import { createTurns } from './reserved-call.ts';
import { ReservingFetch } from './reserving-fetch.ts';
import { Reservations } from './reservations.ts';
import { createHeavyModelCheck } from './heavy-models.ts';
import {
  type GuardSettings,
  readSpawnOptions,
  readTaskOptions,
  type SpawnOptions,
  type TaskOptions,
} from './options.ts';
import { PriceFeed } from './price-feed.ts';
import { type Frame, GuardProcessor } from './processor.ts';
import { SdkSpanReader } from './spans.ts';
import { GuardStop, type StopCode } from './stop.ts';
import { runInSpan, startSpan, type Task, type Work } from './task.ts';
import { VerdictFeed } from './verdict-feed.ts';
import { createWarner } from './warner.ts';

const INTERRUPTIONS: readonly StopCode[] = ['kill', 'stop_spawning', 'used_up', 'reserved', 'stopped'];

/** A task that hit a cap counts as failed. One that the service or its user ended counts as interrupted. */
function isInterruption(error: unknown, { signal }: Allowance): boolean {
  return error instanceof GuardStop ? INTERRUPTIONS.includes(error.code) : signal.aborted;
}

export class Guard {
  readonly #settings: GuardSettings;
  readonly #warn: (message: string) => void;
  readonly #spanReader: SdkSpanReader;
  readonly #processor: GuardProcessor;
  #checkModel: (spawn: SpawnOptions) => GuardStop | undefined;
  readonly #feed: VerdictFeed | undefined;
  readonly #reserving: ReservingFetch | undefined;
  /** With no SDK there is no context, and a reservation must still name its task's customer. */
  readonly #frames = new AsyncLocalStorage<Frame>();
  readonly #running = new Set<Allowance>();

  constructor(settings: GuardSettings) {
    const { url, token, staleAfterMs, connectTimeoutMs, reserve, failClosed } = settings;
    this.#settings = settings;
    this.#warn = createWarner(settings.onWarning);
    this.#spanReader = new SdkSpanReader(settings.genai);
    this.#processor = new GuardProcessor(this.#spanReader, this.#warn);
    this.#checkModel = createHeavyModelCheck(settings);
    const onChange = (): void => this.#running.forEach((allowance) => this.#applyKill(allowance));
    if (url === undefined) return;
    const service = { url, token, warn: this.#warn };
    const priceFeed = new PriceFeed({
      ...service,
      own: settings.genai.prices,
      onChange: (prices) => {
        this.#spanReader.usePrices(prices);
        this.#checkModel = createHeavyModelCheck({ ...settings, genai: { ...settings.genai, prices } });
      },
    });
    const onPrices = (version: string): Promise<void> => priceFeed.update(version);
    this.#feed = new VerdictFeed({ ...service, staleAfterMs, connectTimeoutMs, onChange, onPrices });
    if (reserve)
      this.#reserving = new ReservingFetch({
        settings: reserve,
        reservations: new Reservations({ ...service, ...reserve, failClosed }),
        spanReader: this.#spanReader,
        processor: this.#processor,
        turns: createTurns(),
        warn: this.#warn,
      });
  }

  /** Give this to the SDK, beside the processor that exports. */
  get spanProcessor(): Pick<GuardProcessor, 'onStart' | 'onEnd' | 'forceFlush' | 'shutdown'> {
    return this.#processor;
  }

  /**
   * A `fetch` for a model's client. Inside a task it refuses the next call once the task is stopped, and aborts
   * those in flight. With `reserve`, it reserves each model call, inside a task or not.
   */
  readonly fetch: typeof fetch = async (input, init) => {
    const frame = this.#processor.frameIn() ?? this.#frames.getStore();
    frame?.allowance.admitCall();
    const own = init?.signal ?? (input instanceof Request ? input.signal : undefined);
    const stop = frame?.allowance.signal;
    const options = { ...init, signal: own && stop ? AbortSignal.any([own, stop]) : (own ?? stop ?? null) };
    if (!this.#reserving) return fetch(input, options);
    await this.#feed?.ready();
    return this.#reserving.fetch(frame, input, options);
  };

  /** Wraps a sampler, so that spans which it drops are still counted here. They are not exported. */
  sampler(inner: Sampler): Sampler {
    return {
      shouldSample: (...given) => {
        const result = inner.shouldSample(...given);
        const isNeeded = result.decision === SamplingDecision.NOT_RECORD && this.#processor.frameIn(given[0]);
        return isNeeded ? { ...result, decision: SamplingDecision.RECORD } : result;
      },
      toString: () => `Guarded{${inner.toString()}}`,
    };
  }

  /** Why `task` would refuse these options now, if it would. */
  async refusal(given: TaskOptions): Promise<GuardStop | undefined> {
    const options = readTaskOptions(given);
    await this.#feed?.ready();
    return this.#refusal(options, this.#keysOf(options, this.#spanAttributesOf(options)), false);
  }

  /** Runs one task under its caps and the service's verdicts. Inside another task, it is a sub-agent of that one. */
  async task<Result>(given: TaskOptions, work: Work<Result>): Promise<Result> {
    const options = readTaskOptions(given);
    const outer = this.#processor.frameIn();
    // Work that outlives a completed task may start tasks of its own. Work that outlives a stopped one may not.
    if (outer && (outer.allowance.stop || this.#running.has(outer.allowance)))
      return this.#subagent(outer, context.active(), options, work);
    await this.#feed?.ready();
    options.signal?.throwIfAborted();
    const ownCaps = Object.entries(options.caps ?? {}).filter(([, cap]) => cap !== undefined);
    const allowance = new Allowance(
      options.agent,
      { ...this.#settings.caps, ...Object.fromEntries(ownCaps) },
      this.#spanAttributesOf(options),
      this.#warn,
    );
    const frame = { allowance, depth: 0 };
    const parent = context.active().setValue(this.#processor.frameKey, frame);
    // The span gives the trace id and the resource. If the task is refused, the span is never ended, and so never
    // exported.
    const span = startSpan('invoke_agent', options.agent, parent);
    allowance.keys = {
      ...this.#keysOf(options, allowance.spanAttributes),
      trace_id: span.spanContext().traceId,
    };
    const refusal = this.#refusal(options, allowance.keys, false);
    if (refusal) throw refusal;
    const release = this.#supervise(allowance, options.signal);
    try {
      return await runInSpan(
        span,
        parent,
        allowance,
        () => {
          if (!this.#processor.hasSeen(span) || this.#processor.frameIn() !== frame) this.#warn(UNSEEN);
          return allowance.awaitWithGrace(this.#run(work, frame, trace.setSpan(parent, span)));
        },
        (error) => {
          if (isInterruption(error, allowance)) span.setAttribute('burnline.task.outcome', 'interrupted');
        },
      );
    } finally {
      release();
    }
  }

  /** Stops listening for verdicts. The connection never keeps a process alive, so this is seldom needed. */
  close(): void {
    this.#feed?.close();
    this.#reserving?.close();
  }

  #spanAttributesOf({ agent, customer, tier, id, retryOf, dimensions }: TaskOptions): Record<string, string> {
    const named = Object.entries({ agent, customer: customer?.toString(), tier }).filter(
      ([, value]) => value,
    );
    return {
      ...this.#spanReader.attributesFor({ ...dimensions, ...Object.fromEntries(named) }),
      ...(id && { 'burnline.task.id': id }),
      ...(retryOf && { 'burnline.task.retry_of': retryOf }),
    };
  }

  #keysOf({ id }: TaskOptions, spanAttributes: Record<string, string>): Dimensions {
    return {
      ...this.#processor.resource,
      ...this.#spanReader.dimensionsOf(spanAttributes),
      task_id: id && normaliseValue(id),
    };
  }

  #refusal(spawn: SpawnOptions, keys: Dimensions, isSubagent: boolean): GuardStop | undefined {
    const { agent, model } = spawn;
    const verdict = this.#feed?.lookup({
      ...keys,
      model: model && normaliseValue(model, 'model'),
      subagent: isSubagent ? normaliseValue(agent, 'subagent') : undefined,
    });
    if (!verdict && this.#settings.failClosed && !isSubagent)
      return new GuardStop(
        'unreachable',
        `${agent} was not started: burnline cannot be reached, and the guard fails closed.`,
      );
    if (verdict && verdict.action !== 'none' && !(isSubagent && verdict.trial))
      return new GuardStop(verdict.action, `${agent} was not started: ${verdict.reasons.join(' ')}`);
    return this.#checkModel(spawn);
  }

  #applyKill(allowance: Allowance): void {
    const verdict = this.#feed?.lookup(allowance.keys);
    if (verdict?.action === 'kill') allowance.halt('kill', verdict.reasons.join(' '));
  }

  /** Watches for all that stops a task from outside, and gives the function that ends the watch. */
  #supervise(allowance: Allowance, own: AbortSignal | undefined): () => void {
    const { durationMs } = allowance.caps;
    const timer =
      durationMs &&
      setTimeout(
        () => allowance.halt('duration', `it has run for its cap of ${durationMs / SECOND} s`),
        durationMs,
      );
    const cancel = (): void => allowance.cancel(own?.reason);
    setMaxListeners(0, allowance.signal);
    own?.addEventListener('abort', cancel);
    this.#running.add(allowance);
    return () => {
      clearTimeout(timer);
      own?.removeEventListener('abort', cancel);
      this.#running.delete(allowance);
    };
  }

  async #subagent<Result>(
    { allowance, depth }: Frame,
    within: Context,
    spawn: SpawnOptions,
    work: Work<Result>,
  ): Promise<Result> {
    allowance.signal.throwIfAborted();
    const refusal = this.#refusal(spawn, allowance.keys, true);
    if (refusal) throw refusal;
    const frame = { allowance, depth: depth + 1, subagent: spawn.agent };
    allowance.admitSubagent(frame.depth);
    const parent = within.setValue(this.#processor.frameKey, frame);
    const span = startSpan('invoke_agent', spawn.agent, parent);
    return runInSpan(span, parent, allowance, () => this.#run(work, frame, trace.setSpan(parent, span)));
  }

  #run<Result>(work: Work<Result>, frame: Frame, taskContext: Context): Result | PromiseLike<Result> {
    const task = this.#taskOf(frame, taskContext);
    return this.#reserving && this.#processor.frameIn() !== frame
      ? this.#frames.run(frame, work, task)
      : work(task);
  }

  /** `taskContext` is used for a call from a callback or a queue, where the active context is no longer the task's. */
  #taskOf(frame: Frame, taskContext: Context): Task {
    const { allowance } = frame;
    const here = (): Context =>
      this.#processor.frameIn()?.allowance === allowance ? context.active() : taskContext;
    return {
      signal: allowance.signal,
      get spent() {
        return allowance.spent;
      },
      check: () => allowance.admitCall(),
      tool: async (name, run) => {
        allowance.signal.throwIfAborted();
        const parent = here();
        return runInSpan(startSpan('execute_tool', name, parent), parent, allowance, () =>
          run(allowance.signal),
        );
      },
      subagent: async (given, work) => {
        const spawn = readSpawnOptions(typeof given === 'string' ? { agent: given } : given);
        const within = here();
        return this.#subagent(this.#processor.frameIn(within) ?? frame, within, spawn, work);
      },
    };
  }
}

const UNSEEN =
  "A task's spans do not reach the guard, so its spend is not counted. Start the SDK with guard.spanProcessor, and wrap any sampler in guard.sampler().";

// What makes the dollars wrong, and what was done to keep them right.
import { plural } from '../support/terminal.ts';
import { type Finding, findingOf, listOf, usd } from './finding.ts';
import type { SpanSurvey } from './span-survey.ts';
import type { Row } from './tally.ts';
import { NO_MODEL, partsOf, type TraceSurvey } from './trace-survey.ts';

const MAX_PRICES_SHOWN = 20;
const NO_NEED = 'Nothing to mend.';

const calls = (count: number): string => plural(count, 'call');
const modelOf = (row: Row): string => partsOf(row.key)[0] ?? '';
const withDetail = (row: Row): string => {
  const [model, detail] = partsOf(row.key);
  return `${model}${detail ? ` (${detail})` : ''}`;
};

const withScope = (row: Row): string => {
  const [model, scope] = partsOf(row.key);
  return `${model === NO_MODEL ? 'an unnamed model' : model} in the scope ${scope}`;
};
const scopes = (rows: readonly Row[]): string =>
  `the ${rows.length === 1 ? 'scope' : 'scopes'} ${listOf(rows)}`;

function missingCost(spans: SpanSurvey, traces: TraceSurvey): Finding[] {
  const unpriced = traces.unpriced.rows.filter((row) => modelOf(row) !== NO_MODEL);
  const unnamed = traces.unpriced.rows.filter((row) => modelOf(row) === NO_MODEL);
  const rates = (): object => ({ input_per_mtok: 'PRICE', output_per_mtok: 'PRICE' });
  return [
    ...findingOf('overwritten', 'problem', spans.overwritten.rows, (count) => ({
      message:
        `LiteLLM has overwritten ${plural(count, 'span')} of your own: it writes each call over the attributes ` +
        'of whichever span is active. Streamed calls lose their usage, refused calls have no span, and the totals are too low.',
      mend: 'Set USE_OTEL_LITELLM_REQUEST_SPAN=true where the agent runs, so that each call has its own span.',
    })),
    ...findingOf('unpriced', 'problem', unpriced, (count) => ({
      message: `The cost leaves out ${calls(count)} with no price: ${listOf(unpriced, withDetail)}.`,
      mend:
        'Give the dollars for a million tokens, or map a deployment name to its model under prices.aliases. ' +
        'Then "burnline reprice" prices the calls that the service has stored.',
      genai: {
        prices: {
          models: Object.fromEntries(
            unpriced.slice(0, MAX_PRICES_SHOWN).map((row) => [modelOf(row), rates()]),
          ),
        },
      },
    })),
    ...findingOf('no_model', 'problem', unnamed, (count) => ({
      message: `The cost leaves out ${calls(count)} with token counts and no model.`,
      mend: 'Set gen_ai.request.model on the span that has the usage, or give its cost in burnline.cost.usd.',
    })),
    ...findingOf('unmetered', 'problem', traces.unmetered.rows, (count) => ({
      message: `The cost leaves out ${calls(count)} with no token counts: ${listOf(traces.unmetered.rows, withScope)}.`,
      mend:
        'Set gen_ai.usage.input_tokens and gen_ai.usage.output_tokens. An OpenAI stream tells its usage only with ' +
        'stream_options: { include_usage: true }. For a model that is sold by the call, give per_call under prices.models.',
    })),
    ...findingOf('no_calls', 'problem', traces.withoutCalls.rows, (count) => ({
      message: `No model call was seen in ${plural(count, 'task')}, of ${listOf(traces.withoutCalls.rows)}.`,
      mend:
        'If they called a model, instrument its client, load the instrumentation before the client, ' +
        'and check that it covers the API in use: some miss the Responses API.',
    })),
    ...findingOf('dropped_attributes', 'problem', spans.truncated.rows, (count) => ({
      message: `The sender's SDK dropped attributes from ${plural(count, 'span')} of ${scopes(spans.truncated.rows)}. Usage or the customer may be among them.`,
      mend: 'Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT from its default of 128, or turn off the capture of messages.',
    })),
  ];
}

function doubtfulCost(spans: SpanSurvey, traces: TraceSurvey): Finding[] {
  const uncached = traces.cacheable.rows.filter(({ key }) => !traces.cached.get(key));
  return [
    ...traces.twinsAcrossTraces.rows.flatMap((row) =>
      findingOf('counted_twice', 'problem', [row], (count, cost) => {
        const [spare, kept] = partsOf(row.key);
        return {
          message: `${spare} tells of ${calls(count)} that ${kept} has in another trace. Traces are counted apart, so ${usd(cost)} is counted twice.`,
          mend: 'Turn one of the two off, or leave its spans out.',
          genai: { ignore_scopes: [spare] },
        };
      }),
    ),
    ...findingOf('leaked', 'problem', traces.leaked.rows, (count) => ({
      message:
        `${listOf(traces.leaked.rows)} put ${calls(count)} into another request's trace. Each counts once, in its own trace, ` +
        'but may lack cached or reasoning tokens that only the stray span tells. Stray tool runs count where they are.',
      mend: 'For LangChain.js, set LANGCHAIN_CALLBACKS_BACKGROUND=false.',
    })),
    ...findingOf('reported_cost', 'problem', spans.reported.rows, (count, cost) => ({
      message: `A library gives ${usd(cost)} for ${calls(count)} to ${listOf(spans.reported.rows)}, and the catalogue ${usd(spans.ours.cost)}. The library's figure is used.`,
      mend: "If it is not what you pay, use the catalogue's.",
      genai: { prices: { reported_costs: false } },
    })),
    ...findingOf('unlisted_tier', 'problem', spans.unlistedTiers.rows, (count) => ({
      message: `The catalogue has no rate for the service tier of ${calls(count)} (${listOf(spans.unlistedTiers.rows)}), so the standard rate is used.`,
      mend: 'Give the model your own price under prices.models, with a factor in service_tiers.',
    })),
    ...findingOf('no_cache_counts', 'note', uncached, () => ({
      message: `No call from ${scopes(uncached)} tells of cached tokens. If the provider cached any, the cost is too high.`,
      mend: 'Use an instrumentation that writes gen_ai.usage.cache_read.input_tokens.',
    })),
    ...findingOf('summed_usage', 'note', traces.summedUsage.rows, (count, cost) => ({
      message: `${usd(cost)} comes from the usage on ${plural(count, 'span')} with no metered call below. It counts only when the task settles, and at no long-context rate.`,
      mend: "Instrument the model's client, so that each call has a span.",
    })),
    ...findingOf('sampled', 'note', spans.sampled.rows, (count) => ({
      message: `${plural(count, 'span')} came through a sampler. Reports scale them up and say "estimated"; the figures here are not scaled.`,
      mend: 'To bill from the totals, send burnline the spans before they are sampled.',
    })),
  ];
}

function countedOnce({ twins, repeatedUsage, redelivered }: TraceSurvey): Finding[] {
  return [
    ...findingOf('twins', 'note', twins.rows, (count) => ({
      message: `Counted once: ${plural(count, 'call or tool run', 'calls or tool runs')} with more than one span, from ${scopes(twins.rows)}.`,
      mend: NO_NEED,
    })),
    ...findingOf('repeated_usage', 'note', repeatedUsage.rows, (count) => ({
      message: `Counted once: usage that is repeated on ${plural(count, 'span')} above the calls, from ${scopes(repeatedUsage.rows)}.`,
      mend: NO_NEED,
    })),
    ...findingOf('redelivered', 'note', redelivered.rows, (count) => ({
      message: `Counted once: ${plural(count, 'span')} that came again with the same ids.`,
      mend: NO_NEED,
    })),
  ];
}

export function costFindings(spans: SpanSurvey, traces: TraceSurvey): Finding[] {
  return [...missingCost(spans, traces), ...doubtfulCost(spans, traces), ...countedOnce(traces)];
}

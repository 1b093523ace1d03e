import { z } from 'zod';

const MAX_USD = 1_000_000;

const usd = z.number().min(0).max(MAX_USD);

const moment = z
  .union(
    [z.iso.date(), z.iso.datetime({ offset: true })],
    'expected a date such as 2026-11-01, or a time such as 2026-11-01T09:00:00Z',
  )
  .transform((text) => Date.parse(text));

const from = moment.optional().describe('When it takes effect. A date means midnight UTC.');

const tokenRates = {
  input_per_mtok: usd.optional().describe('US dollars for a million tokens.'),
  output_per_mtok: usd.optional(),
  cache_read_per_mtok: usd.optional().describe('The default is the input rate.'),
  cache_write_per_mtok: usd.optional().describe('The default is the input rate.'),
  cache_write_1h_per_mtok: usd.optional().describe('The default is the rate for other cache writes.'),
};

const modelPrice = z
  .strictObject({
    ...tokenRates,
    per_call: usd.optional(),
    long_context: z
      .strictObject({ above: z.int().positive(), ...tokenRates })
      .optional()
      .describe('Rates for the whole of a call whose input has more tokens than `above`.'),
    service_tiers: z
      .record(z.string(), z.number().min(0).max(1000))
      .optional()
      .describe('A factor for each service tier, such as `batch: 0.5`.'),
    provider: z.string().optional().describe('Only for calls to this provider.'),
    from,
  })
  .refine(
    (price) => (price.input_per_mtok ?? price.output_per_mtok ?? price.per_call) !== undefined,
    'expected input_per_mtok, output_per_mtok or per_call',
  );

/** One price, or a list of dated ones. */
const history = <Entry extends z.ZodType>(entry: Entry): z.ZodType<z.output<Entry>[]> =>
  z.union([entry, z.array(entry).min(1)]).transform((given) => [given].flat() as z.output<Entry>[]);

export const pricesSettings = z.strictObject({
  models: z
    .record(z.string(), history(modelPrice))
    .default({})
    .describe('By model name or pattern. These go over the catalogue.'),
  aliases: z
    .record(z.string(), z.string().min(1))
    .default({})
    .describe('A deployment name or pattern, and the model that it is priced as.'),
  discounts: z
    .array(
      z
        .strictObject({
          percent: z.number().min(-1000).max(100).describe('A negative one is a surcharge.'),
          provider: z.string().optional(),
          model: z.string().optional(),
          from,
          until: moment.optional(),
        })
        .refine(({ from: start = 0, until = Infinity }) => start < until, {
          path: ['until'],
          message: 'expected a time later than from',
        }),
    )
    .default([])
    .describe('Off catalogue prices. The first that matches applies.'),
  tools: z
    .record(z.string(), history(z.strictObject({ per_call: usd, from })))
    .default({})
    .describe('By tool name or pattern.'),
  infrastructure: z.strictObject({ per_task_second: usd.default(0), per_task: usd.default(0) }).prefault({}),
  reported_costs: z
    .boolean()
    .default(true)
    .describe('Whether a cost that an instrumentation library wrote goes over the catalogue.'),
});

export type PricesSettings = z.output<typeof pricesSettings>;
export type ModelPrice = z.output<typeof modelPrice>;

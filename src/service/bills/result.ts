// What `burnline reconcile --json` prints, and the API gives. Fields may be added, never renamed or removed.
import { z } from 'zod';
import { omissions } from '../../core/records/events.ts';
import { KINDS } from '../../input/bill-files/bill.ts';
import { time } from '../../storage/view/shapes/common.ts';
import { EXCLUSION_REASONS } from './analysis.ts';
import { CAUSES } from './split.ts';

const cause = z.enum(CAUSES);
const names = z.array(z.string());

const figures = z.object({
  billed_usd: z.number(),
  counted_usd: z.number(),
  gap_usd: z.number().describe('Billed less counted.'),
});

const detail = z.object({
  provider: z.string(),
  usd: z.number(),
  message: z.string(),
  mend: z.string(),
  models: names,
  from: z.string().describe('The first day on which it shows.'),
  key: z.string().optional().describe('For unseen traffic, as far as the bill tells and one stands out.'),
  project: z.string().optional(),
  services: names.optional().describe('For tokens of the wrong kind.'),
  emitters: names.optional(),
  command: z.string().optional(),
});

const row = figures.extend({
  provider: z.string(),
  day: z.string(),
  model: z.string().nullable(),
  account: z.string().nullable().describe('The `where` of an entry of `bills.accounts`.'),
  token_type: z.enum(KINDS).nullable(),
  charge: z.string().nullable().describe("The bill's words for a charge that is not tokens."),
  billed_tokens: z.number().nullable(),
  counted_tokens: z.number().nullable(),
  causes: z.array(z.object({ cause, usd: z.number() })),
});

const totals = figures.extend({
  ...omissions.shape,
  billed_estimated: z
    .boolean()
    .describe('Some of `billed_usd` is usage at our own prices, for want of a cost export.'),
});

export const reconciliation = z.object({
  totals,
  causes: z
    .array(z.object({ cause, usd: z.number(), details: z.array(detail), config: z.string().optional() }))
    .describe('All six, the largest first. Only rates have `config`: YAML to add to the configuration.'),
  providers: z.array(
    totals.extend({ provider: z.string(), from: z.string().nullable(), to: z.string().nullable() }),
  ),
  apart: z
    .array(
      figures
        .omit({ gap_usd: true })
        .extend({ provider: z.string(), reason: z.enum(EXCLUSION_REASONS), days: names }),
    )
    .describe('What is on the bills and in no total.'),
  notes: names,
  rows: z.array(row),
});

export const watchedBills = z.object({
  watched: names.describe('The providers under `bills.watch`.'),
  fetched_at: time.nullable(),
  failures: names.describe('Why a provider is missing from the figures.'),
  reconciliation: reconciliation.nullable(),
});

export type Figures = z.infer<typeof figures>;
/** One part of a cause, with the advice that fixes it. */
export type Detail = z.infer<typeof detail>;
export type Row = z.infer<typeof row>;
export type Totals = z.infer<typeof totals>;
export type Reconciliation = z.infer<typeof reconciliation>;
export type WatchedBills = z.infer<typeof watchedBills>;

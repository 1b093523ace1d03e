// The message and the fix for each cause but `rate`, which is in rate-fixes.ts.
import { type Nanos, toUsd } from '../../core/records/money.ts';
import { formatCount } from '../../core/rollup/wording.ts';
import { groupBy, Slot, sum, sumBy } from '../../input/bill-files/bill.ts';
import { plural } from '../../support/terminal.ts';
import { THE_REST } from './accounts.ts';
import type { ProviderAnalysis } from './analysis.ts';
import type { Cell } from './cell.ts';
import type { Counted, CountedRow } from './counted.ts';
import type { Detail } from './result.ts';
import { causeOf, type Split } from './split.ts';
import { describeHolder, type Holder, isoDay, listOf, nameDay } from './wording.ts';

interface Part {
  cell: Cell;
  nanos: Nanos;
}

/** A day with less than this share of a part's largest does not mark its start. */
const ONSET_SHARE = 0.05;

function summarise(
  { provider, days }: ProviderAnalysis,
  parts: readonly Part[],
): Omit<Detail, 'message' | 'mend'> & { since: string } {
  const sizes = <Key>(keyOf: (cell: Cell) => Key): [Key, number][] =>
    [...groupBy(parts, ({ cell }) => keyOf(cell))].map(([key, own]) => [
      key,
      Math.abs(sumBy(own, ({ nanos }) => nanos)),
    ]);
  const byDay = sizes(({ day }) => day).sort((a, b) => a[0] - b[0]);
  const largest = Math.max(...byDay.map(([, size]) => size));
  const marked = byDay.filter(([, size]) => size >= ONSET_SHARE * largest).map(([day]) => day);
  const [first = 0] = marked;
  return {
    provider,
    usd: toUsd(sumBy(parts, ({ nanos }) => nanos)),
    models: sizes(({ model }) => model)
      .sort((a, b) => b[1] - a[1])
      .flatMap(([model]) => model ?? []),
    from: isoDay(first),
    since:
      marked.length === 1 && days.length > 1
        ? `, on ${nameDay(first)}`
        : first > (days[0] ?? 0)
          ? `, from ${nameDay(first)}`
          : '',
  };
}

function detailOf(
  analysis: ProviderAnalysis,
  parts: readonly Part[],
  words: (models: string) => string,
  mend: string,
): Detail {
  const { since, ...detail } = summarise(analysis, parts);
  return { ...detail, message: words(listOf(detail.models) || 'spend') + since, mend };
}

const partsOf = (splits: readonly Split[], size: (split: Split) => Nanos): (Part & { split: Split })[] =>
  splits.map((split) => ({ split, cell: split.cell, nanos: size(split) })).filter(({ nanos }) => nanos !== 0);

const servicesOf = (rows: readonly CountedRow[]): string[] =>
  [...groupBy(rows, ({ dimensions }) => dimensions.service)]
    .sort(([, a], [, b]) => sumBy(b, ({ cost }) => cost) - sumBy(a, ({ cost }) => cost))
    .flatMap(([service]) => service ?? []);

const nameServices = (services: readonly string[]): string =>
  `the ${services.length === 1 ? 'service' : 'services'} ${listOf(services)}`;

export interface UnseenPart extends Part {
  /** The holder, or the candidates if it cannot be identified. */
  holders: Holder[];
  /** Nothing of the holder was seen in the cell. */
  isWhole: boolean;
  isGuess: boolean;
}

/** Splits the unseen dollars by the project and key that made the calls. */
export function unseenParts({ splits, suspects }: ProviderAnalysis): UnseenPart[][] {
  const parts = splits.flatMap((split): UnseenPart[] => {
    const { cell, unseen } = split;
    const whole = [...unseen].map(([holder, nanos]) => ({
      cell,
      nanos,
      holders: [holder],
      isWhole: true,
      isGuess: false,
    }));
    const nanos = causeOf(split, 'unseen') - sum(unseen.values());
    if (nanos === 0) return whole;
    const { holders, isGuess } = suspects.get(cell) ?? {
      holders: [...new Set(cell.lines.map(({ holder }) => holder))],
      isGuess: false,
    };
    return [...whole, { cell, nanos, holders, isWhole: false, isGuess }];
  });
  return [
    ...groupBy(
      parts.filter(({ nanos }) => nanos !== 0),
      ({ holders }) => (holders.length === 1 ? holders[0] : undefined),
    ).values(),
  ];
}

export function describeUnseen(analysis: ProviderAnalysis, parts: readonly UnseenPart[]): Detail {
  const { provider } = analysis;
  const holders = [...new Set(parts.flatMap((part) => part.holders))];
  const [only] = holders.length === 1 ? holders : [];
  const isMostly = (test: (part: UnseenPart) => boolean): boolean =>
    2 * sumBy(parts.filter(test), ({ nanos }) => nanos) > sumBy(parts, ({ nanos }) => nanos);
  const names = holders.flatMap(
    (holder) =>
      describeHolder(
        only ? holder : { [holder.key ? 'key' : 'project']: holder.key ?? holder.project },
        provider,
      ) ?? [],
  );
  const who =
    names.length === 0
      ? ''
      : `${only ? (isMostly(({ isGuess }) => isGuess) ? ', probably' : '') : ', among the calls'} on ${listOf(names)}`;
  const unmetered = sumBy(new Set(parts.flatMap(({ cell }) => cell.rows)), (row) => row.unmetered_calls ?? 0);
  const isMatched = parts.some(({ cell }) => cell.account !== THE_REST);
  const mend = [
    unmetered > 0 &&
      `We saw ${plural(unmetered, 'call')} with no token counts, which may be this; "burnline inspect" says how to get them.`,
    names.length === 0
      ? 'Export the bill grouped by key to see whose it is.'
      : only
        ? `Instrument whatever uses it${isMatched ? '' : ", or set it apart in bills.accounts if it is someone else's"}. If nobody knows of it, the key may have leaked: revoke it.`
        : 'Match each key to its traffic in bills.accounts to see whose it is.',
  ];
  return {
    ...detailOf(analysis, parts, (models) => models + who, mend.filter(Boolean).join(' ')),
    key: only?.key,
    project: only?.project,
  };
}

export function describeUnbilled(analysis: ProviderAnalysis): Detail[] {
  const parts = partsOf(analysis.splits, (split) => causeOf(split, 'unbilled'));
  if (parts.length === 0) return [];
  const services = servicesOf(parts.flatMap(({ cell }) => cell.rows));
  const mend =
    'These calls were counted twice, were free, or are on another account or a day beside it. "burnline inspect" finds calls that count twice, and bills.accounts says which traffic this bill pays for.';
  const from = services.length > 0 ? ` in ${nameServices(services)}` : '';
  return [{ ...detailOf(analysis, parts, (models) => models + from, mend), services }];
}

interface Fault {
  words(tokens: string): string;
  mend: string;
  /** Whether a sender's own figures look like the fault. */
  shows?(tokens: readonly number[]): boolean;
}

const FAULTS = {
  noCache: {
    words: (tokens) => `${tokens} cached tokens that the spans do not mark as cached`,
    mend: 'Upgrade the instrumentation, or set gen_ai.usage.cache_read.input_tokens and gen_ai.usage.cache_write.input_tokens.',
    shows: (tokens) => tokens[Slot.cacheRead] === 0,
  },
  input: {
    words: (tokens) => `${tokens} input tokens of another kind than on the bill`,
    mend: 'In a span, gen_ai.usage.input_tokens must hold cache reads and writes once. Upgrade the instrumentation, or correct the counts.',
  },
  output: {
    words: (tokens) => `the same prompts, and an output that differs by ${tokens} tokens`,
    mend: 'In a span, gen_ai.usage.output_tokens must hold reasoning once. Upgrade the instrumentation, or correct the counts.',
  },
  longCache: {
    words: () => 'writes to the one-hour cache, counted at the rate of the five-minute one',
    mend: 'Set gen_ai.usage.cache_write_1h_tokens on the spans, or use an instrumentation that does.',
    shows: (tokens) => tokens[Slot.cacheWrite]! > 0,
  },
} satisfies Record<string, Fault>;

function faultOf({ moved }: Split): keyof typeof FAULTS {
  if (moved[Slot.output] !== 0) return 'output';
  if (moved[Slot.cacheRead]! + moved[Slot.cacheWrite]! > 0) return 'noCache';
  return moved.some(Boolean) ? 'input' : 'longCache';
}

export function describeTokenTypes(analysis: ProviderAnalysis, { emitters: known }: Counted): Detail[] {
  const parts = partsOf(analysis.splits, (split) => causeOf(split, 'token_type'));
  return [...groupBy(parts, ({ split }) => faultOf(split))].map(([name, own]) => {
    const fault: Fault = FAULTS[name];
    const rows = own.flatMap(({ cell }) => cell.rows);
    const showing = [...groupBy(rows, ({ dimensions }) => dimensions.service).values()].filter((ofService) =>
      fault.shows?.([0, 1, 2, 3].map((kind) => sumBy(ofService, ({ tokens }) => tokens[kind]!))),
    );
    const services = servicesOf(showing.length > 0 ? showing.flat() : rows);
    const emitters = [
      ...new Set(
        known
          .filter(({ service, provider }) => services.includes(service) && provider === analysis.provider)
          .map(({ scope }) => scope),
      ),
    ];
    const tokens = sumBy(own, ({ split: { moved } }) =>
      name === 'noCache'
        ? moved[Slot.cacheRead]! + moved[Slot.cacheWrite]!
        : Math.max(...moved.map(Math.abs)),
    );
    const sender =
      services.length > 0
        ? ` in ${nameServices(services)}${emitters.length > 0 ? ` (${listOf(emitters)})` : ''}`
        : '';
    const words = (models: string): string =>
      `${models}${sender}: ${fault.words(formatCount(Math.round(tokens)))}`;
    return { ...detailOf(analysis, own, words, fault.mend), services, emitters };
  });
}

export function describeCharges({ provider, charges }: ProviderAnalysis): Detail[] {
  return [...groupBy(charges, ({ label }) => label)].map(([label, own]) => ({
    provider,
    usd: toUsd(sumBy(own, ({ billed, counted }) => billed - counted)),
    models: [],
    from: isoDay(Math.min(...own.map(({ day }) => day))),
    message: label,
    mend: own.some(({ kind }) => kind === 'fee')
      ? 'Searches are counted where a span tells of them, as gen_ai.usage.web_searches or file_searches does.'
      : 'No span tells of this charge. If a tool of yours causes it, give that tool a price in prices.tools.',
  }));
}

export function describeUnexplained(analysis: ProviderAnalysis): Detail[] {
  const { splits } = analysis;
  const open = partsOf(splits, (split) => causeOf(split, 'unexplained') - split.rounding);
  const rounding = partsOf(splits, (split) => split.rounding);
  const details = [...groupBy(open, ({ cell }) => cell.stray !== 0)].map(([isStray, own]) =>
    isStray
      ? detailOf(
          analysis,
          own,
          (models) => `${models} that the usage export does not account for`,
          'Export cost and usage for the same projects, and cost grouped by line item or description.',
        )
      : detailOf(
          analysis,
          own,
          (models) => `${models}: cost alone cannot tell other traffic from another rate`,
          "Add the provider's usage export for the same days.",
        ),
  );
  if (rounding.length === 0) return details;
  return [
    ...details,
    { ...detailOf(analysis, rounding, () => '', 'Nothing to mend.'), message: "the bill's rounding" },
  ];
}

import { isUnitKey, type UnitKey } from '../../pricing/units.ts';
import type { Attributes, AttributeValue } from '../../records/span.ts';
import { MAX_CAVEATS } from '../../records/step.ts';
import type { Keys } from './dialect.ts';
import { nameOf } from './text.ts';

/** Counts that repeat others, are part of others at the same rate, or are not billed. */
const NOT_BILLED =
  /[._](text|document|total|(accepted|rejected)_prediction|non?_?cached?|cache_miss|limit|max|estimated|initial|system_instruction|iterations|details\.(compaction|audio_tokens)|tool_use(_prompt)?(_[a-z]+)?_tokens|web_fetch|tool_search|num_server_side_tools|cost|time|ms|ratio)(?![a-z])/;

/** A longer name, or one with other characters, is no attribute that a library wrote. */
const USAGE_NAME = /^[\w.-]{1,128}$/;

/** Counts and costs, as the span gave them. */
export class Figures {
  input?: AttributeValue;
  output?: AttributeValue;
  total?: AttributeValue;
  cacheRead?: AttributeValue;
  cacheWrite?: AttributeValue;
  cacheWrite5m?: AttributeValue;
  reasoning?: AttributeValue;
  /** What Gemini's built-in tools added to the prompt. */
  toolInput?: AttributeValue;
  /** Input known to leave out the cache, and output known to leave out reasoning. */
  freshInput?: AttributeValue;
  visibleOutput?: AttributeValue;
  cost?: AttributeValue;
  inputCost?: AttributeValue;
  outputCost?: AttributeValue;
  declaredCost?: AttributeValue;
}

/** A span's attributes by what they mean. */
export class Fields extends Figures {
  /** The rarer counts, by the keys of `Extras`. Most spans have none. */
  units?: Record<string, AttributeValue>;
  currency?: string;
  operation?: string;
  /** The dialect's own word for what the span is. */
  kind?: string;
  requestModel?: string;
  responseModel?: string;
  /** What a gateway called, where the other two hold its alias. */
  upstreamModel?: string;
  /** The name by which a gateway's clients ask for the model. */
  modelAlias?: string;
  provider?: string;
  host?: string;
  serviceTier?: string;
  speed?: string;
  region?: string;
  /** `true` when a gateway answered from its own cache. */
  cacheHit?: string;
  /** `true` when the sender guessed the token counts. */
  usageEstimated?: string;
  responseId?: string;
  agent?: string;
  workflow?: string;
  tool?: string;
  toolCallId?: string;
  errorType?: string;
  /** A status that the dialect gives in an attribute, such as `error`. */
  status?: string;
  taskId?: string;
  retryOf?: string;
  reservationId?: string;
  outcome?: string;
}

export type Field = Exclude<keyof Fields, 'units'> | UnitKey;

const FIGURES = new Set(Object.keys(new Figures()));

/** The fields that become a dimension's value. */
const DIMENSIONS: Partial<Record<Field, string>> = {
  requestModel: 'model',
  responseModel: 'model',
  upstreamModel: 'model',
  modelAlias: 'model',
  provider: 'provider',
  agent: 'agent',
  workflow: 'agent',
  tool: 'tool',
};

/** Where one key's value goes. */
export interface Slot {
  field: Field;
  isFigure: boolean;
  isUnit: boolean;
  dimension: string | undefined;
  /** The keys for the same field that go before this one. */
  betters: readonly string[];
}

function slotOf(field: Field, betters: readonly string[]): Slot {
  const isUnit = isUnitKey(field);
  return { field, isFigure: isUnit || FIGURES.has(field), isUnit, dimension: DIMENSIONS[field], betters };
}

/** Several tables of keys as one, the earlier tables first. */
export function slotsOf(tables: readonly Keys[]): Map<string, Slot> {
  const slots = new Map<string, Slot>();
  const keysOf = new Map<Field, readonly string[]>();
  for (const table of tables) {
    for (const [field, keys] of Object.entries(table) as [Field, readonly string[]][]) {
      for (const key of keys.filter((name) => !slots.has(name))) {
        const betters = keysOf.get(field) ?? [];
        slots.set(key, slotOf(field, betters));
        keysOf.set(field, [...betters, key]);
      }
    }
  }
  return slots;
}

function readAs(
  { isFigure, dimension }: Slot,
  value: AttributeValue | undefined,
): AttributeValue | undefined {
  if (!isFigure) return nameOf(value, dimension);
  return value === '' ? undefined : value;
}

const holderOf = (fields: Fields, { isUnit }: Slot): Partial<Record<Field, AttributeValue>> =>
  isUnit ? (fields.units ??= {}) : fields;

/** Takes one of `attributes`, unless it is blank or a better key has a value. */
export function fill(fields: Fields, slot: Slot, given: AttributeValue, attributes: Attributes): void {
  const { field, betters } = slot;
  const value = readAs(slot, given);
  if (value === undefined || (value === 0 && slot.isUnit)) return;
  const holder = holderOf(fields, slot);
  if (betters.length > 0 && holder[field] !== undefined)
    for (const key of betters) if (readAs(slot, attributes.get(key)) !== undefined) return;
  holder[field] = value;
}

const PLAIN_SLOTS = new Map<Field, Slot>();

export function fillIfMissing(fields: Fields, field: Field, given: AttributeValue): void {
  let slot = PLAIN_SLOTS.get(field);
  if (!slot) PLAIN_SLOTS.set(field, (slot = slotOf(field, [])));
  if (given !== 0 || !slot.isUnit) holderOf(fields, slot)[field] ??= readAs(slot, given);
}

export const mayBeBilled = (name: string): boolean => !NOT_BILLED.test(name) && USAGE_NAME.test(name);

/** Keeps a count that no dialect knows, so that it becomes a finding and the user can price it. */
export function addUnknown(fields: Fields, name: string, value: AttributeValue): void {
  if (typeof value === 'boolean' || !(Number(value) > 0) || !mayBeBilled(name)) return;
  const units = (fields.units ??= {});
  if (Object.keys(units).filter((key) => !isUnitKey(key)).length < MAX_CAVEATS) units[name] = value;
}

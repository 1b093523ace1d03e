import type { Attributes, AttributeValue } from '../records/span.ts';
import type { Embedded, Field, Keys } from './dialect.ts';
import { nameOf } from './text.ts';

const MAX_EMBEDDED_LENGTH = 1 << 16;

/** A quoted key with a number or a short word for its value, as JSON and Python both write it. */
const PAIR = /["'](\w{1,64})["']\s*:\s*(?:(-?\d[\d.eE+-]{0,30})|["']([\w-]{1,32})["'])/g;

/** Several tables of keys as one, the earlier tables first. */
export class KeyIndex {
  readonly fieldOf = new Map<string, Field>();
  readonly keysOf = new Map<Field, string[]>();

  constructor(tables: readonly Keys[]) {
    for (const table of tables) {
      for (const [field, keys] of Object.entries(table) as [Field, readonly string[]][]) {
        const unclaimed = keys.filter((key) => !this.fieldOf.has(key));
        for (const key of unclaimed) this.fieldOf.set(key, field);
        this.keysOf.set(field, [...(this.keysOf.get(field) ?? []), ...unclaimed]);
      }
    }
  }
}

/** A span's attributes by what they mean. */
export class Fields {
  readonly #values = new Map<Field, AttributeValue>();

  /** It goes through the few attributes that are there, not the many that could be. */
  constructor(attributes: Attributes, index: KeyIndex) {
    for (const [key, value] of attributes) {
      const field = index.fieldOf.get(key);
      if (field === undefined || value === '') continue;
      if (!this.#values.has(field)) this.#values.set(field, value);
      else if (index.keysOf.get(field)?.find((rival) => (attributes.get(rival) ?? '') !== '') === key)
        this.#values.set(field, value);
    }
  }

  has(field: Field): boolean {
    return this.#values.has(field);
  }

  get(field: Field): AttributeValue | undefined {
    return this.#values.get(field);
  }

  set(field: Field, value: AttributeValue): void {
    this.#values.set(field, value);
  }

  text(field: Field): string | undefined {
    return nameOf(this.#values.get(field));
  }

  /** Fills the fields that are still missing from a document inside an attribute. */
  fillFrom(attributes: Attributes, { attribute, after = [], keys }: Embedded): void {
    const text = attributes.get(attribute);
    if (typeof text !== 'string') return;
    const start = after.length === 0 ? 0 : Math.max(...after.map((mark) => text.lastIndexOf(mark)));
    if (start < 0) return;
    const pairs = new Map<string, string>();
    for (const [, key = '', figure, word] of text.slice(start, start + MAX_EMBEDDED_LENGTH).matchAll(PAIR))
      if (!pairs.has(key)) pairs.set(key, figure ?? word ?? '');
    for (const [field, names] of Object.entries(keys) as [Field, readonly string[]][]) {
      const value = pairs.get(names.find((name) => pairs.has(name)) ?? '');
      if (value !== undefined && !this.#values.has(field)) this.#values.set(field, value);
    }
  }
}

// A usual task has about ten spans. At that size, a plain loop beats the engine's sort and its hash tables.

export const SHORT = 24;

/** Sorts in place, and keeps the order of equals. */
export function sortList<Item>(items: Item[], compare: (a: Item, b: Item) => number): Item[] {
  if (items.length > SHORT) return items.sort(compare);
  for (let next = 1; next < items.length; next++) {
    const item = items[next] as Item;
    let at = next;
    for (; at > 0 && compare(items[at - 1] as Item, item) > 0; at--) items[at] = items[at - 1] as Item;
    items[at] = item;
  }
  return items;
}

export function hasRepeats(texts: readonly string[]): boolean {
  if (texts.length > SHORT) return new Set(texts).size < texts.length;
  return texts.some((text, index) => texts.includes(text, index + 1));
}

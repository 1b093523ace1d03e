import { createHash } from 'node:crypto';
import { randomGamma, randomLcg, randomNormal, randomPoisson } from 'd3-random';

export interface Dice {
  random(): number;
  chance(share: number): boolean;
  between(low: number, high: number): number;
  /** Even on a log scale. */
  spread(low: number, high: number): number;
  whole(low: number, high: number): number;
  /** A factor whose median is 1. */
  noise(sigma: number): number;
  /** A count with this mean. It is Poisson at a `burst` of 0, and clumpier above. */
  count(mean: number, burst: number): number;
  /** Rounds up or down, so that the mean is kept. */
  round(value: number): number;
  pick<Item>(items: readonly Item[]): Item;
  weighted<Item extends { weight: number }>(items: readonly Item[]): Item;
}

export function createDice(...name: (string | number)[]): Dice {
  const random = randomLcg(createHash('sha256').update(name.join(' ')).digest().readInt32BE());
  const normal = randomNormal.source(random)();
  const [gamma, poisson] = [randomGamma.source(random), randomPoisson.source(random)];
  const between = (low: number, high: number): number => low + random() * (high - low);
  return {
    random,
    between,
    chance: (share) => random() < share,
    spread: (low, high) => low * (high / low) ** random(),
    whole: (low, high) => Math.floor(between(low, high + 1)),
    noise: (sigma) => Math.exp(sigma * normal()),
    count: (mean, burst) => (mean > 0 ? poisson(mean * (burst > 0 ? gamma(1 / burst, burst)() : 1))() : 0),
    round: (value) => Math.floor(value + random()),
    pick: (items) => items[Math.floor(random() * items.length)]!,
    weighted(items) {
      let left = random() * items.reduce((sum, { weight }) => sum + weight, 0);
      return items.find(({ weight }) => (left -= weight) < 0) ?? items[0]!;
    },
  };
}

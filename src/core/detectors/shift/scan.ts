// Finds the window, and the customer or version, in which a response has moved most.
import { levelOf, MIN_LEVEL_TASKS, type Model } from '../model/baseline.ts';
import { type Bucket, since } from '../model/bucket.ts';
import { TUNING } from '../model/constants.ts';
import { isNamed } from '../model/customers.ts';
import type { Noise } from '../model/noise.ts';
import { TAIL } from '../model/responses.ts';
import {
  contrastOf,
  type Evidence,
  type Group,
  Pool,
  precisionOf,
  scoreOf,
  sweep,
  type Test,
} from '../model/score.ts';
import { at, addAt, countIn, sumIn } from '../model/stats.ts';
import { testNewCustomer } from './new-customer.ts';
import type { Series, Shift } from './state.ts';
import { criticalValues } from './threshold.ts';

export interface Limits {
  /** For all customers together. */
  threshold: number;
  minShift: number;
  minTasks: number;
}

const boundOf = ({ index, direction }: Test): number => 2 * index + Number(direction < 0);

/**
 * Nearly always a scan can be skipped. By Cauchy-Schwarz, new tasks raise no window's squared score by more than
 * their own, and they raise none at all unless they point its way.
 */
export function isWorthScanning(
  model: Model,
  { bounds, buckets, changeMarker }: Series,
  test: Test,
  limits: Limits,
): boolean {
  const { index, direction } = test;
  let hasRisen = false;
  for (const customers of buckets.at(-1)?.versions.values() ?? []) {
    for (const [customer, stats] of customers) {
      const tasks = countIn(stats, index);
      const { mean, variance } = levelOf(model, model.baseline.customers.get(customer), index);
      const residual = direction * (sumIn(stats, index) - tasks * mean);
      if (residual > 0) addAt(bounds, boundOf(test), (residual * residual) / (tasks * variance));
      hasRisen ||= residual > (tasks * limits.minShift) / 2;
    }
  }
  const share = (changeMarker?.at ?? -1) >= (buckets[0]?.start ?? 0) ? TUNING.changeMarkerShare : 1;
  return hasRisen && at(bounds, boundOf(test)) > share * limits.threshold ** 2;
}

/** A score has come near its threshold. */
export const isSuspect = ({ bounds, incident }: Series): boolean =>
  !incident && bounds.some((bound, index) => index % 2 === 0 && bound > TUNING.suspectScore ** 2);

/** The versions that came while an older one ran on, and have not taken over. */
export function canariesIn({ versions }: Series, buckets: readonly Bucket[]): Group[] {
  const latest = [...versions].filter(([value, { to }]) => isNamed(value) && to >= (buckets[0]?.start ?? 0));
  if (latest.length < 2) return [];
  return latest.flatMap(([value, { from }]) => {
    let [own, all] = [0, 0];
    for (const { summary } of since(buckets, from)) {
      own += summary.slices.get(`version=${value}`)?.tasks ?? 0;
      all += summary.tasks;
    }
    const isNewer = latest.some(([, other]) => other.from < from && other.to > from);
    return isNewer && own < 0.7 * all ? [{ dimension: 'version', value, isNew: false }] : [];
  });
}

/** The window whose score is furthest past its threshold. */
export function scan(
  model: Model,
  series: Series,
  buckets: readonly Bucket[],
  test: Test,
  limits: Limits,
): Shift | undefined {
  const { index, direction } = test;
  const { between } = model.noises[index] as Noise;
  const plain = limits.threshold ** 2;
  // A few tasks in the tail are often one customer's by chance.
  const customerWeight = TUNING.customerWeight[(index !== TAIL && model.responses[index]?.size) || 'none'];
  const criticalOf = criticalValues(model, series, index, limits.threshold);
  let [best, margin]: [Shift | undefined, number] = [undefined, 0];
  const consider = (first: Bucket, { shift, score }: Evidence, critical: number, group?: Group): void => {
    if (score <= 0 || score ** 2 - critical <= margin) return;
    margin = score ** 2 - critical;
    best = {
      index,
      direction,
      group,
      from: first.start,
      size: shift,
      score,
      hasEased: false,
      sent: undefined,
    };
  };
  // The normal score is an upper bound on the true one, and far cheaper.
  let highest = 0;
  const isLarge = (tasks: number, shift: number, precision: number, correction: number): boolean => {
    const squared = (shift * Math.abs(shift)) / (1 / precision + between) - correction;
    highest = Math.max(highest, squared);
    return tasks >= limits.minTasks && shift >= limits.minShift && squared > plain / 2;
  };

  // A customer is tested alone only on a new task of its own.
  const isLatest = (customer: string): boolean =>
    isNamed(customer) &&
    [...(buckets.at(-1)?.versions.values() ?? [])].some((latest) => latest.has(customer));

  sweep(model, buckets, test, (first, all, grown) => {
    if (isLarge(all.tasks, all.shift / all.precision, all.precision, 0))
      consider(first, scoreOf(model, test, all), criticalOf(first));
    for (const stratum of grown) {
      const { tasks, residual, count, customer } = stratum;
      if (count < MIN_LEVEL_TASKS) {
        const own = testNewCustomer(model, test, stratum, all.tasks);
        // An amount has passed a limit on its size. A fault may come by chance, so it must pass the threshold too.
        const critical = model.responses[index]?.isFault ? plain + customerWeight : 0;
        if (own && isLatest(customer))
          consider(first, own, critical, { dimension: 'customer', value: customer, isNew: true });
      } else if (
        count >= TUNING.customerTasks &&
        isLarge(tasks, residual / tasks, precisionOf(stratum), customerWeight) &&
        tasks >= 3 &&
        isLatest(customer)
      ) {
        const group: Group = { dimension: 'customer', value: customer, isNew: false };
        const own = scoreOf(model, { ...test, group }, new Pool().add(stratum));
        consider(first, own, criticalOf(first) + customerWeight, group);
      }
    }
  });

  for (const group of canariesIn(series, buckets)) {
    if (!buckets.at(-1)?.versions.has(group.value)) continue;
    const beside = since(buckets, series.versions.get(group.value)?.from ?? 0);
    const rest = scoreOf(model, test, sweep(model, beside, { ...test, group, isRest: true }).pool);
    sweep(model, beside, { ...test, group }, (first, pool) => {
      // The contrast can be twice as sharp as the plain score.
      if (!isLarge(pool.tasks, pool.shift / pool.precision, pool.precision, -plain / 4)) return;
      const own = scoreOf(model, test, pool);
      // The contrast gets the same discount for heavy tails as the plain score.
      const contrast = (contrastOf(model, index, own, rest) * own.score * own.error) / own.shift;
      const score = Math.max(own.score, contrast || 0);
      consider(first, { ...own, score }, criticalOf(first) + TUNING.versionWeight, group);
    });
  }
  // The bound covers all windows, so only a full scan may lower it.
  if (buckets.length === series.buckets.length || series.incident) series.bounds[boundOf(test)] = highest;
  return best;
}

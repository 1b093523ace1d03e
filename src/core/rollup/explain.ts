import type { Cause, Factor } from '../records/events.ts';
import { toUsd } from '../records/money.ts';
import { findCauses } from './causes.ts';
import { costPerCompleted, type FactorName, splitChange } from './factors.ts';
import type { Profile } from './profile.ts';
import { totalCostOf } from './sums.ts';
import { describeFactor } from './wording.ts';

export interface Explanation {
  factors: Factor[];
  causes: Cause[];
  /** What the tasks cost beyond the usual cost of the work that they completed; negative for a saving. */
  excessUsd: number;
  /** Words that can follow "driven by", such as "6× retries on fetch_pdf". Empty when nothing moved. */
  driver: string;
}

/** Says how the tasks of `after` differ from those of `before`. `main` names the main factor where the caller knows it. */
export function explain(before: Profile, after: Profile, main?: FactorName): Explanation {
  const factors = splitChange(before.sums, after.sums).sort(
    (a, b) => Number(b.factor === main) - Number(a.factor === main),
  );
  const [first] = factors;
  const findings = findCauses(before, after, first?.factor, first && first.usd < 0 ? -1 : 1);
  const mechanism = findings.find(({ factor }) => factor !== undefined);
  const version = findings.find(({ dimension }) => dimension === 'version');
  const how =
    mechanism &&
    mechanism === findings[0] &&
    (mechanism.factor === first?.factor || first?.factor === 'completion');
  const driver = how ? mechanism.phrase : first ? describeFactor(first) : '';
  return {
    factors,
    causes: findings.map(({ dimension, value, share }) => ({
      dimension,
      value,
      share: Math.round(100 * share) / 100,
    })),
    excessUsd: toUsd(totalCostOf(after.sums)) - costPerCompleted(before.sums) * after.sums.completed,
    driver: driver && version ? `${driver} in ${version.phrase}` : driver,
  };
}

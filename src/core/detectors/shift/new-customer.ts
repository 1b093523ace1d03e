// A customer with no history has no level of its own, so it is tested against the range of the others.
import { meanIn, type Model } from '../model/baseline.ts';
import { TUNING } from '../model/constants.ts';
import { COST, FAN_OUT, type Response } from '../model/responses.ts';
import { type Evidence, Pool, scoreOf, type Stratum, type Test } from '../model/score.ts';
import { clamp, countIn } from '../model/stats.ts';

/** How far above the usual level it may lie: three times a customer at about the 90th percentile. */
function limitOf({ baseline, responses }: Model, index: number): number {
  const known = [...baseline.customers.values()].filter((own) => countIn(own, index) >= TUNING.customerTasks);
  const squares = known.reduce(
    (sum, own) => sum + (meanIn(own, index) - meanIn(baseline.all, index)) ** 2,
    0,
  );
  const { least, most } = TUNING.newCustomerFactor;
  const factor = clamp(3 * Math.exp(1.3 * Math.sqrt(squares / Math.max(1, known.length))), least, most);
  const { length, cost } = TUNING.newCustomerSizeFactor;
  return Math.log(factor * (index === COST ? cost : responses[index]?.size === 'whole' ? length : 1));
}

/** Gives the evidence, if a new customer's tasks are surely past that limit, or fail far more, and matter among `allTasks`. */
export function testNewCustomer(
  model: Model,
  test: Test,
  stratum: Stratum,
  allTasks: number,
): Evidence | undefined {
  const { tasks, residual } = stratum;
  const { scale, factor } = model.responses[test.index] as Response;
  // A customer may well have another model, no cache or other sub-agents.
  const isItsOwn = test.index === FAN_OUT || factor === 'price' || factor === 'cache';
  if (tasks < TUNING.newCustomerTasks || test.direction < 0 || scale === 'tail' || isItsOwn) return undefined;
  const least = scale === 'log' ? Math.log(TUNING.newCustomerFactor.least) : TUNING.newCustomerFaults[scale];
  if (residual <= tasks * least) return undefined;
  const own = scoreOf(model, test, new Pool().add({ ...stratum, levelVariance: 0 }));
  const [added, limit] = scale === 'log' ? [Math.expm1(own.shift), limitOf(model, test.index)] : [1, least];
  const isMaterial = tasks * added > TUNING.newCustomerShare * allTasks;
  return isMaterial && own.shift - 2 * own.error > limit ? own : undefined;
}

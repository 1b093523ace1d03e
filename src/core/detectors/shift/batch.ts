// Whether a rise is a scheduled batch. The evidence is what this time of day was like before, and a rush of tasks.
import { HOUR, MINUTE } from '../../records/time.ts';
import type { Model } from '../model/baseline.ts';
import { since, tasksIn } from '../model/bucket.ts';
import { TUNING } from '../model/constants.ts';
import type { Noise } from '../model/noise.ts';
import { CALLS, COST, type Response, TAIL } from '../model/responses.ts';
import { evidenceOf } from '../model/score.ts';
import { earlierShiftOf } from '../model/seasons.ts';
import { type Attribution, NOTABLE_SCORE } from './explain.ts';
import type { Evaluation, Incident, Series, Shift } from './state.ts';

/** A batch may start this much earlier than on other days, and it lasts no longer than this. */
const [EARLY, MAX_BATCH] = [20 * MINUTE, 4 * HOUR];

/** Tasks have only got longer, with no release behind it, and more of them have come. */
function isRush(
  { buckets, clock }: Series,
  model: Model,
  incident: Incident,
  { causes, factors }: Attribution,
): boolean {
  const window = since(buckets, incident.onset);
  const usual = (incident.usualRate * (clock - (window[0]?.start ?? clock))) / HOUR;
  // It takes less to stay a rush than to become one, and the quiet time after a batch does not undo it.
  const { begins, stays, sureAfter, ofLargerCalls } = TUNING.batch.rush;
  const isSure = incident.isBatch && clock - incident.onset > sureAfter;
  const least = incident.isBatch ? stays * usual : begins * usual + Math.sqrt(usual);
  return (
    (isSure || tasksIn(window) - 1 > least * (factors[0]?.factor === 'calls' ? 1 : ofLargerCalls)) &&
    [...incident.shifts.keys()].every((index) => model.responses[index]?.size) &&
    !causes.some(({ dimension }) => dimension === 'subagent' || (dimension === 'version' && !isSure))
  );
}

export function isBatch(
  { series, localOf }: Evaluation,
  model: Model,
  incident: Incident,
  shift: Shift,
  attribution: Attribution,
): boolean {
  const { buckets, clock } = series;
  const window = since(buckets, shift.from);
  if ((model.responses[shift.index] as Response).isFault || shift.direction < 0 || shift.group?.isNew)
    return false;
  // On a quiet agent a recovery shows late, so the later tasks must show that the change goes on.
  const late = since(window, shift.from + MAX_BATCH - HOUR);
  if (clock - shift.from >= MAX_BATCH && evidenceOf(model, late, shift).score > NOTABLE_SCORE) return false;
  const sizeOf = (index: number): number => evidenceOf(model, window, { ...shift, index }).shift;
  const index = shift.index === TAIL ? COST : shift.index;
  const times: [number, number] = [localOf(shift.from), localOf(Math.min(clock, shift.from + HOUR) + EARLY)];
  const earlier = earlierShiftOf(model.baseline.seasons, times, index, model.noises[index] as Noise);
  // The window was chosen for its high score, so it overstates the size.
  const { prior, ofRush, ofHysteresis, size: limits } = TUNING.batch;
  const size = Math.max(limits.least, (2 / 3) * sizeOf(index));
  const ofEarlierDays = (size * (earlier.shift - size / 2)) / earlier.variance;
  const hasRush = sizeOf(CALLS) < limits.most && isRush(series, model, incident, attribution);
  return prior + ofEarlierDays + (hasRush ? ofRush : 0) + (incident.isBatch ? ofHysteresis : 0) > 0;
}

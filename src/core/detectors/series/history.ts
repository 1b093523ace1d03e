import { DateTime } from 'luxon';
import type { Rule } from '../rule.ts';
import type { Past } from '../types/detector.ts';

/** `slot` is the hour of the day or week where the rule has a season, and otherwise 0. */
export type Sample = readonly [time: number, value: number, samples: number, slot: number];

export function slotOf({ season, timeZone }: Rule, time: number): number {
  if (!season) return 0;
  const { hour, weekday } = DateTime.fromMillis(time, { zone: timeZone });
  return season === 'hour_of_day' ? hour : 24 * (weekday - 1) + hour;
}

/** Age takes nothing that the rule needs to go on judging, so a gap of weeks leaves a baseline. */
export function remember(history: Sample[], sample: Sample, { keep, minHistory }: Rule): void {
  history.push(sample);
  const firstFresh = history.findIndex(([time]) => time > sample[0] - keep.duration);
  const tooOld = Math.min(firstFresh, history.length - minHistory);
  history.splice(0, Math.max(tooOld, history.length - keep.count));
}

export function pastOf(history: readonly Sample[], slot: number): Past {
  const values: number[] = [];
  let samples = 0;
  for (const sample of history) {
    if (sample[3] !== slot) continue;
    values.push(sample[1]);
    samples += sample[2];
  }
  return { values, usualSamples: samples / Math.max(1, values.length) };
}

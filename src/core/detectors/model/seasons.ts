// The effect of the time of day on each response, by half-hour, for weekdays and for weekends.
import { DAY, floorTo } from '../../records/time.ts';
import { per } from '../../rollup/sums.ts';
import { slotOf, otherDayTypeSlot } from './calendar.ts';
import type { Noise } from './noise.ts';
import { RESPONSE_COUNT } from './responses.ts';
import { at, zeros } from './stats.ts';

const SLOTS = 48;
export const SLOT_LENGTH = DAY / SLOTS;

/** For each slot: its tasks, the days on which it was seen, the last of them, and each response's mean residual. */
export type Seasons = Float32Array;

const [TASKS, DAYS, LAST_DAY, MEANS] = [0, 1, 2, 3];
const WIDTH = MEANS + RESPONSE_COUNT;
const KEPT_EACH_DAY = 0.8;
/** A slot seen on fewer days may hold a one-off, so its band spans both its effect and no effect. */
const SURE_DAYS = 3;

/** The seasonal effect on each response: the estimate, and the range that raises no alarm. */
export interface SeasonalBand {
  centre: number[];
  low: number[];
  high: number[];
}

export const emptySeasons = (): Seasons => new Float32Array(2 * SLOTS * WIDTH);

const read = (seasons: Seasons, slot: number, column: number): number =>
  seasons[slot * WIDTH + column] as number;
const slotsAround = (local: number): number[] =>
  [0, -1, 1].map((step) => slotOf(local + step * SLOT_LENGTH, SLOTS));
const withOtherDayType = (slots: number[]): number[] => [
  ...slots,
  ...slots.map((slot) => otherDayTypeSlot(slot, SLOTS)),
];

/** An effect that could be chance is shrunk to nothing. */
function effectOf(seasons: Seasons, slot: number, response: number, noise: Noise): number {
  const mean = read(seasons, slot, MEANS + response);
  if (mean === 0) return 0;
  const error =
    (noise.designEffect * noise.variance) / read(seasons, slot, TASKS) +
    noise.between / Math.min(9, read(seasons, slot, DAYS));
  return mean * Math.max(0, 1 - ((6 * error) / mean ** 2) ** 2);
}

/** Learns the mean residuals of some tasks, and gives the effects of their slot. */
export function learnSeason(
  seasons: Seasons,
  local: number,
  tasks: number,
  residuals: readonly number[],
  noises: readonly Noise[],
): number[] {
  const [slot, day] = [slotOf(local, SLOTS), Math.floor(local / DAY)];
  const get = (column: number): number => read(seasons, slot, column);
  if (get(LAST_DAY) !== day) seasons.set([get(TASKS) * KEPT_EACH_DAY, get(DAYS) + 1, day], slot * WIDTH);
  seasons[slot * WIDTH + TASKS] = get(TASKS) + tasks;
  return noises.map((noise, response) => {
    const mean = get(MEANS + response);
    seasons[slot * WIDTH + MEANS + response] = mean + ((at(residuals, response) - mean) * tasks) / get(TASKS);
    return effectOf(seasons, slot, response, noise);
  });
}

/** Takes from a response's effect in each slot, when what its residuals are measured from has moved. */
export function restateSeasons(
  seasons: Seasons,
  response: number,
  amountOf: (effectOf: (other: number) => number) => number,
): void {
  for (let slot = 0; slot < 2 * SLOTS; slot++)
    if (read(seasons, slot, TASKS) > 0)
      seasons[slot * WIDTH + MEANS + response]! -= amountOf((other) => read(seasons, slot, MEANS + other));
}

/** The mean residual between these times of day on earlier days of either kind, with no shrinkage. */
export function earlierShiftOf(
  seasons: Seasons | undefined,
  [from, to]: [number, number],
  response: number,
  { designEffect, variance, between }: Noise,
): { shift: number; variance: number } {
  let [tasks, sum] = [0, 0];
  for (let local = floorTo(from, SLOT_LENGTH); seasons && local <= to; local += SLOT_LENGTH)
    for (const slot of withOtherDayType([slotOf(local, SLOTS)])) {
      const isOnlyToday =
        read(seasons, slot, DAYS) === 1 && read(seasons, slot, LAST_DAY) === Math.floor(local / DAY);
      if (isOnlyToday) continue;
      tasks += read(seasons, slot, TASKS);
      sum += read(seasons, slot, TASKS) * read(seasons, slot, MEANS + response);
    }
  return { shift: per(sum, tasks), variance: (designEffect * variance) / tasks + between };
}

/** It spans the neighbouring slots, since a batch starts a little early or late and seldom on the half-hour. */
export function bandAt(seasons: Seasons | undefined, local: number, noises: readonly Noise[]): SeasonalBand {
  const band = { centre: zeros(), low: zeros(), high: zeros() };
  if (!seasons) return band;
  const near = slotsAround(local);
  const days = read(seasons, at(near, 0), DAYS);
  const slots = days < SURE_DAYS ? withOtherDayType(near) : near;
  noises.forEach((noise, response) => {
    const effects = slots.map((slot) => effectOf(seasons, slot, response, noise));
    band.centre[response] = at(effects, days > 0 ? 0 : near.length);
    if (days < SURE_DAYS) effects.push(0);
    band.low[response] = Math.min(...effects);
    band.high[response] = Math.max(...effects);
  });
  return band;
}

// The effect of the time of day on each gauge, by half-hour, for weekdays and for weekends.
import { DAY } from '../../../records/time.ts';
import { slotOf, twinOf } from '../calendar.ts';
import { at, CALLS, COST, type Figures, GAUGES, zeros } from './gauges.ts';

export const SLOTS_PER_DAY = 48;

/** For each slot: its tasks, the days on which it was seen, the last of them, and the mean residual of each gauge. */
export interface Seasons {
  cells: Float32Array | undefined;
}

/** The part of a gauge's noise that decides whether an effect is real. */
interface Scatter {
  variance: number;
  wander: number;
}

/** What the hour adds to each gauge: the best guess, and the least and most that would be no surprise. */
export interface Allowance {
  centre: Figures;
  low: Figures;
  high: Figures;
}

const SEASONAL = GAUGES.findIndex((gauge) => gauge.fault);
const [TASKS, DAYS, LAST_DAY, MEANS] = [0, 1, 2, 3];
const WIDTH = MEANS + SEASONAL;
const KEPT_EACH_DAY = 0.8;
/** A slot seen on fewer days may hold a one-off, so its effect excuses a change and demands none. */
const SURE_DAYS = 3;
const LEANING = 0.2;

const read = (cells: Float32Array, index: number): number => cells[index] as number;

/** An effect that could be chance is shrunk to nothing. */
function effectOf(cells: Float32Array, slot: number, index: number, noise: Scatter | undefined): number {
  const tasks = read(cells, slot * WIDTH + TASKS);
  const mean = read(cells, slot * WIDTH + MEANS + index);
  if (!noise || index >= SEASONAL || tasks === 0 || mean === 0) return 0;
  const doubt = noise.variance / tasks + noise.wander / Math.min(9, read(cells, slot * WIDTH + DAYS));
  const chance = (6 * doubt) / mean ** 2;
  return mean * Math.max(0, 1 - chance ** 2);
}

export function learnSeason(
  seasons: Seasons,
  local: number,
  tasks: number,
  residuals: Figures,
  noises: readonly Scatter[],
): Figures {
  // An agent that never has a level to compare with pays nothing for this table.
  if (!seasons.cells && residuals.every((residual) => residual === 0)) return zeros();
  const cells = (seasons.cells ??= new Float32Array(2 * SLOTS_PER_DAY * WIDTH));
  const slot = slotOf(local, SLOTS_PER_DAY);
  const cell = cells.subarray(slot * WIDTH, (slot + 1) * WIDTH);
  const day = Math.floor(local / DAY);
  if (read(cell, LAST_DAY) !== day) cell.set([read(cell, TASKS) * KEPT_EACH_DAY, read(cell, DAYS) + 1, day]);
  cell[TASKS] = read(cell, TASKS) + tasks;
  for (let index = 0; index < SEASONAL; index++) {
    const mean = read(cell, MEANS + index);
    cell[MEANS + index] = mean + ((at(residuals, index) - mean) * tasks) / read(cell, TASKS);
  }
  const effects = zeros();
  for (let index = 0; index < SEASONAL; index++) effects[index] = effectOf(cells, slot, index, noises[index]);
  return effects;
}

/** Takes `step` times the effects on the calls off those on another gauge. */
export function tiltSeasons({ cells }: Seasons, index: number, step: number): void {
  for (let means = MEANS; cells && means < cells.length; means += WIDTH)
    cells[means + index] = read(cells, means + index) - step * read(cells, means + CALLS);
}

export function hasSeen({ cells }: Seasons, local: number): boolean {
  const slot = slotOf(local, SLOTS_PER_DAY);
  return [slot, twinOf(slot, SLOTS_PER_DAY)].some((one) => cells && read(cells, one * WIDTH + DAYS) > 0);
}

function slotsAround(local: number): [own: number, before: number, after: number] {
  const slotAt = (steps: number): number => slotOf(local + (steps * DAY) / SLOTS_PER_DAY, SLOTS_PER_DAY);
  return [slotAt(0), slotAt(-1), slotAt(1)];
}

/** Whether cost has leaned upward around this time on earlier days, if too little to be sure of. */
export function hasLeanedDear({ cells }: Seasons, local: number, noise: Scatter): boolean {
  if (!cells) return false;
  let [tasks, sum] = [0, 0];
  for (const slot of slotsAround(local)) {
    for (const cell of [slot * WIDTH, twinOf(slot, SLOTS_PER_DAY) * WIDTH]) {
      tasks += read(cells, cell + TASKS);
      sum += read(cells, cell + TASKS) * read(cells, cell + MEANS + COST);
    }
  }
  return sum > LEANING * tasks && sum ** 2 > 2 * noise.variance * tasks;
}

/** It spans the neighbouring slots, since a batch starts a little early or late and seldom on the half-hour. */
export function allowanceAt({ cells }: Seasons, local: number, noises: readonly Scatter[]): Allowance {
  const allowance = { centre: zeros(), low: zeros(), high: zeros() };
  if (!cells) return allowance;
  const near = slotsAround(local);
  const [own] = near;
  const days = read(cells, own * WIDTH + DAYS);
  const slots = days < SURE_DAYS ? [...near, ...near.map((slot) => twinOf(slot, SLOTS_PER_DAY))] : near;
  for (let index = 0; index < SEASONAL; index++) {
    const effects = slots.map((slot) => effectOf(cells, slot, index, noises[index]));
    allowance.centre[index] = effects[days > 0 ? 0 : near.length] ?? 0;
    if (days < SURE_DAYS) effects.push(0);
    allowance.low[index] = Math.min(...effects);
    allowance.high[index] = Math.max(...effects);
  }
  return allowance;
}

import { DateTime } from 'luxon';
import { floorTo, HOUR, MINUTE } from '../records/time.ts';
import type { BudgetSettings } from './settings.ts';

export interface Period {
  start: number;
  end: number;
}

const FOR_EVER: Period = { start: -Infinity, end: Infinity };

function periodAt(time: number, unit: Exclude<BudgetSettings['period'], 'never'>, zone: string): Period {
  const local = DateTime.fromMillis(time, { zone });
  if (unit === 'hour') {
    // By the offset, because the hour that a clock change repeats is two periods.
    const start = floorTo(time + local.offset * MINUTE, HOUR) - local.offset * MINUTE;
    return { start, end: start + HOUR };
  }
  return {
    start: local.startOf(unit).toMillis(),
    end: local
      .plus({ [unit]: 1 })
      .startOf(unit)
      .toMillis(),
  };
}

/** Finds the calendar period around a time. Weeks begin on Monday. */
export function createCalendar(unit: BudgetSettings['period'], zone: string): (time: number) => Period {
  if (unit === 'never') return () => FOR_EVER;
  let last: Period = { start: 0, end: 0 };
  return (time) => (time >= last.start && time < last.end ? last : (last = periodAt(time, unit, zone)));
}

// The standard profile of the Numenta Anomaly Benchmark (Lavin and Ahmad, 2015).

const FALSE_ALARM = 0.11;
const MISS = -1;

export interface Labelled {
  /** The detector's score for each row. */
  scores: number[];
  /** The first and last row of each anomaly window. */
  windows: [number, number][];
}

interface Point {
  score: number;
  worth: number;
  /** The window that it lies in. */
  window: object | undefined;
}

/** Near 1 at a window's start, 0 at its end, and near -1 a window's length after that. */
const earliness = (position: number): number => 2 / (1 + Math.exp(5 * position)) - 1;

function pointsOf({ scores, windows }: Labelled): Point[] {
  const probation = Math.min(Math.floor(0.15 * scores.length), 750);
  const points = scores.map((score, row) => {
    const window = windows.findLast(([first]) => first <= row);
    if (!window) return { score, worth: -FALSE_ALARM, window };
    const [first, last] = window;
    if (row <= last)
      return { score, worth: earliness((row - last - 1) / (last - first + 1)) / earliness(-1), window };
    const past = (row - last) / (last - first);
    return { score, worth: FALSE_ALARM * (past > 3 ? -1 : earliness(past)), window: undefined };
  });
  return points.slice(probation);
}

export interface Outcome {
  /** Rows that score this or more are alarms. */
  threshold: number;
  raw: number;
  /** 0 for never alarming and 100 for a perfect detector. */
  normalised: number;
  found: number;
  falseAlarms: number;
}

/** The outcome at every threshold, the highest first. One threshold serves all series. */
export function sweep(series: readonly Labelled[]): Outcome[] {
  const points = series.flatMap(pointsOf).sort((a, b) => b.score - a.score);
  const silent = MISS * new Set(points.flatMap(({ window }) => (window ? [window] : []))).size;
  const perfect = series.reduce((sum, { windows }) => sum + windows.length, 0);
  const best = new Map<object, number>();
  const outcomes: Outcome[] = [{ threshold: Infinity, raw: silent, normalised: 0, found: 0, falseAlarms: 0 }];
  let [raw, falseAlarms] = [silent, 0];
  for (const [index, { score, worth, window }] of points.entries()) {
    if (window) {
      const earlier = best.get(window) ?? MISS;
      best.set(window, Math.max(earlier, worth));
      raw += Math.max(0, worth - earlier);
    } else [raw, falseAlarms] = [raw + worth, falseAlarms + 1];
    if (points[index + 1]?.score === score) continue;
    const normalised = (100 * (raw - silent)) / (perfect - silent);
    outcomes.push({ threshold: score, raw, normalised, found: best.size, falseAlarms });
  }
  return outcomes;
}

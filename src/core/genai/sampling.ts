/** A rarer sample than this is taken for a mistake. */
const MAX_WEIGHT = 1e6;

const OT_ENTRY = /(?:^|,)\s*ot=([^,]*)/;
const THRESHOLD = /(?:^|;)th:([0-9a-f]{1,14})\s*(?:;|$)/i;
/** The earlier draft: a probability of one in two to this power. */
const POWER = /(?:^|;)p:(\d{1,2})\s*(?:;|$)/;

/** How many spans one with this trace state stands for; none when the figure is absurd. */
export function weightOf(traceState: string): number | undefined {
  const entry = traceState && OT_ENTRY.exec(traceState)?.[1];
  if (!entry) return 1;
  const threshold = THRESHOLD.exec(entry)?.[1];
  const weight =
    threshold === undefined
      ? 2 ** Number(POWER.exec(entry)?.[1] ?? 0)
      : 1 / (1 - parseInt(threshold, 16) / 16 ** threshold.length);
  if (weight > MAX_WEIGHT) return undefined;
  // A threshold has a few hex digits, so one in ten is written as one in 9.9994.
  const whole = Math.round(weight);
  return Math.abs(weight - whole) < whole / 2000 ? whole : weight;
}

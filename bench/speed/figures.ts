export const quantile = (values, q) =>
  values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(q * values.length) - 1)];

export const median = (runs, field) =>
  quantile(
    runs.map((run) => run[field]),
    0.5,
  );

export const rounded = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

/** The median, with the lowest and highest of the runs. */
export function withSpread(runs, field) {
  const values = runs.map((run) => run[field]);
  const spread = ` (${rounded(Math.min(...values))}–${rounded(Math.max(...values))})`;
  return rounded(median(runs, field)) + (runs.length > 1 ? spread : '');
}

export const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);

export function printHead(...names) {
  console.log();
  printRow(...names);
  printRow(...names.map(() => '---'));
}

/** Runs each job `runs` times, in turns, so that a drift of the machine falls on all alike. Gives the runs by name. */
export async function inTurns(jobs, runs) {
  const results = Object.fromEntries(Object.keys(jobs).map((name) => [name, []]));
  for (let run = 0; run < runs; run++)
    for (const [name, job] of Object.entries(jobs)) results[name].push(await job());
  return results;
}

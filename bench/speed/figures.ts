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

import type { JSX } from 'preact';

const [WIDTH, HEIGHT, MARGIN] = [132, 28, 3];

/** The shape of a figure over time, from zero, with its baseline. The figures themselves stand beside it. */
export function Sparkline(props: {
  values: (number | null)[];
  baseline?: number | null;
  alarmed: boolean;
}): JSX.Element {
  const { values, baseline, alarmed } = props;
  // A steady figure runs through the middle.
  const top = Math.max(2 * (baseline ?? 0), ...values.map((value) => value ?? 0)) || 1;
  const y = (value: number): number => HEIGHT - MARGIN - (value / top) * (HEIGHT - 2 * MARGIN);
  const x = (index: number): number => MARGIN + (index / (values.length - 1)) * (WIDTH - 2 * MARGIN);
  const points = values.flatMap((value, index) => (value === null ? [] : [[x(index), y(value)]]));
  const last = points.at(-1);
  return (
    <svg class={`sparkline ${alarmed ? 'critical' : ''}`} width={WIDTH} height={HEIGHT} aria-hidden="true">
      {baseline ? <line x1={0} x2={WIDTH} y1={y(baseline)} y2={y(baseline)} /> : null}
      <polyline points={points.join(' ')} />
      {last && <circle cx={last[0]} cy={last[1]} r={2.5} />}
    </svg>
  );
}

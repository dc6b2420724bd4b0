// Draws a small trend line with its interval band, for a table cell.

import { extent } from "../lib/lists";

const [WIDTH, HEIGHT, MARGIN] = [72, 26, 3];
// The y axis spans at least this share of the value, so that noise looks flat.
const MIN_SPAN = 0.1;

export interface SparkPoint {
  value: number;
  low?: number;
  high?: number;
}

export function Sparkline({ points, label }: { points: SparkPoint[]; label: string }) {
  const last = points.at(-1);
  if (!last || points.length < 2) return <span class="sparkline" />;
  const [min, max] = extent(points.flatMap(({ value, low, high }) => [value, low, high]));
  const span = Math.max(max - min, MIN_SPAN * Math.abs(max)) || 1;
  const x = (index: number) => MARGIN + (index / (points.length - 1)) * (WIDTH - 2 * MARGIN);
  const y = (value: number) =>
    HEIGHT / 2 - ((value - (min + max) / 2) / span) * (HEIGHT - 2 * MARGIN);
  const along = (pick: (point: SparkPoint) => number) =>
    points.map((point, index) => `${x(index).toFixed(1)},${y(pick(point)).toFixed(1)}`);
  const band = [...along((p) => p.high ?? p.value), ...along((p) => p.low ?? p.value).reverse()];
  return (
    <svg class="sparkline" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role="img" aria-label={label}>
      <title>{label}</title>
      <polygon points={band.join(" ")} />
      <polyline points={along((point) => point.value).join(" ")} />
      <circle cx={x(points.length - 1)} cy={y(last.value)} r="2" />
    </svg>
  );
}

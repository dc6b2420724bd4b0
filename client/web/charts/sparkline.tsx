import { extent } from "../lib/lists";

const [WIDTH, HEIGHT, MARGIN] = [72, 26, 3];
// The height stands for at least this share of the value, so that noise looks flat.
const LEAST_SPAN = 0.1;

export interface SparkPoint {
  value: number;
  low?: number;
  high?: number;
}

export function Sparkline({ points, label }: { points: SparkPoint[]; label: string }) {
  const last = points.at(-1);
  if (!last || points.length < 2) return <span class="sparkline" />;
  const [least, most] = extent(points.flatMap(({ value, low, high }) => [value, low, high]));
  const span = Math.max(most - least, LEAST_SPAN * Math.abs(most)) || 1;
  const x = (index: number) => MARGIN + (index / (points.length - 1)) * (WIDTH - 2 * MARGIN);
  const y = (value: number) =>
    HEIGHT / 2 - ((value - (least + most) / 2) / span) * (HEIGHT - 2 * MARGIN);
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

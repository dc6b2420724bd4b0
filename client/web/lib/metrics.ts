import { bytes, ratio, seconds, significant, whole } from "./format";

export interface Metric {
  title: string;
  /** `extraDigits` tells close values apart, as on a zoomed axis. */
  format: (value: number, extraDigits?: number) => string;
  higherIsBetter?: boolean;
}

const milliseconds: Metric["format"] = (value, extra = 0) => seconds(value / 1000, 3 + extra);
const plain: Metric["format"] = (value, extra = 0) =>
  Number.isInteger(value) ? whole(value) : significant(value, 4 + extra);

function cost(title: string, format: Metric["format"]): Metric {
  return { title, format, higherIsBetter: false };
}

const KNOWN = new Map<string, Metric>([
  [
    "speedup",
    {
      title: "speedup",
      format: (value, extra = 0) => ratio(value, 2 + extra),
      higherIsBetter: true,
    },
  ],
  ["latency_ms", cost("latency", milliseconds)],
  ["baseline_latency_ms", cost("baseline latency", milliseconds)],
  ["compile_seconds", cost("compile time", (value, extra = 0) => seconds(value, 3 + extra))],
  ["peak_memory_bytes", cost("peak memory", (value, extra = 0) => bytes(value, 3 + extra))],
  ["graph_breaks", cost("graph breaks", plain)],
  ["ran_eager", cost("fallback to eager", (value) => (value > 0 ? "eager" : "compiled"))],
  ["recompiles", cost("recompiles", plain)],
  ["instruction_count", cost("instructions", plain)],
  ["compile_time_instruction_count", cost("compile instructions", plain)],
]);

export function metricNamed(name: string): Metric {
  return KNOWN.get(name) ?? { title: name, format: plain };
}

/** "before → after", with as many digits as it takes to tell them apart. */
export function move(name: string, before: number, after: number): string {
  const { format } = metricNamed(name);
  const extra = [0, 1, 2].find((digits) => format(before, digits) !== format(after, digits)) ?? 0;
  return `${format(before, extra)} → ${format(after, extra)}`;
}

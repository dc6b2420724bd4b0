// uPlot as a component, with the dashboard's look.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { colour, useTheme } from "../lib/theme";

const LINE_COLOURS = 6;
// Without uPlot's steps of 2.5, whose labels would be rounded.
const STEPS = Array.from({ length: 32 }, (_, at) => at - 12).flatMap((power) =>
  [1, 2, 5].map((digit) => Number(`${digit}e${power}`)),
);

export type PlotOptions = Omit<uPlot.Options, "width" | "height">;

export function lineColour(index: number): string {
  return colour(`line-${index % LINE_COLOURS}`);
}

let typeface: string | undefined;

export function font(scale = 1, weight = ""): string {
  typeface ??= getComputedStyle(document.body).fontFamily;
  return `${weight} ${11 * scale}px ${typeface}`;
}

export function axis(options: uPlot.Axis = {}): uPlot.Axis {
  return {
    stroke: colour("muted"),
    font: font(),
    labelFont: font(),
    labelSize: 16,
    ticks: { show: false },
    grid: { stroke: colour("rule-faint"), width: 1 },
    ...options,
  };
}

/** Labels with as many extra digits as it takes for them to differ. */
export function labelsOf(values: number[], format: (value: number, extraDigits: number) => string) {
  const withDigits = (extra: number) => values.map((value) => format(value, extra));
  return [0, 1, 2].map(withDigits).find((all) => new Set(all).size === all.length) ?? withDigits(3);
}

export function valueAxis(format: (value: number, extraDigits: number) => string): uPlot.Axis {
  return axis({
    space: 36,
    incrs: STEPS,
    values: (_plot, splits) => labelsOf(splits, format),
    size: (_plot, labels: string[] | null) =>
      14 + 6 * Math.max(5, ...(labels ?? []).map((label) => label.length)),
  });
}

/** A line's number in its colour, which also stands at the line's end. */
export function Key({ index, children }: { index: number; children?: ComponentChildren }) {
  return (
    <span class="key">
      <b class={`line-${index % LINE_COLOURS}`}>{index + 1}</b> {children}
    </span>
  );
}

/** Numbers the lines in the right margin, given the value at which each ends. */
export function drawKeys(plot: uPlot, ends: (number | undefined)[]): void {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  const places = ends
    .flatMap((value, index) =>
      value === undefined ? [] : { index, y: plot.valToPos(value, "y", true) },
    )
    .sort((a, b) => a.y - b.y);
  ctx.save();
  Object.assign(ctx, { font: font(scale, "bold"), textAlign: "left", textBaseline: "middle" });
  let free = 0;
  for (const { index, y } of places) {
    const { stroke } = plot.series[index + 1] ?? {};
    ctx.fillStyle = typeof stroke === "function" ? stroke(plot, index + 1) : "";
    ctx.fillText(String(index + 1), bbox.left + bbox.width + 6 * scale, Math.max(y, free));
    free = Math.max(y, free) + 11 * scale;
  }
  ctx.restore();
}

interface Props {
  /** What it shows, for those who cannot see it. */
  label: string;
  /** The chart is made anew when this, or the theme, changes. */
  data: uPlot.AlignedData;
  options: () => PlotOptions;
  onMade?: (plot: uPlot) => void;
  tall?: boolean;
}

export function Plot({ label, data, options, onMade, tall }: Props) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return undefined;
    const size = () => ({ width: element.clientWidth, height: element.clientHeight });
    const defaults = { legend: { show: false }, cursor: { show: false } };
    const plot = new uPlot({ ...defaults, ...options(), ...size() }, data, element);
    onMade?.(plot);
    const observer = new ResizeObserver(() => {
      if (element.clientWidth !== plot.width) plot.setSize(size());
    });
    observer.observe(element);
    return () => {
      observer.disconnect();
      plot.destroy();
    };
  }, [data, useTheme()]);
  return <div ref={box} class={tall ? "plot tall" : "plot"} role="img" aria-label={label} />;
}

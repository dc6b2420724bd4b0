// Wraps uPlot in a component, with the dashboard's colours, fonts and axes.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import { colour, useTheme } from "../lib/theme";

const LINE_COLOURS = 6;
// Axis steps of 1, 2 and 5. uPlot's defaults include 2.5, whose labels would be rounded.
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

/** Formats axis labels with enough extra digits to make them all differ. */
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

/**
 * Shows a line's number in the line's colour. The chart draws the same number at the line's end.
 */
export function LineKey({ index, children }: { index: number; children?: ComponentChildren }) {
  return (
    <span class="key">
      <b class={`line-${index % LINE_COLOURS}`}>{index + 1}</b> {children}
    </span>
  );
}

/** Draws each line's number in the right margin. `ends` holds each line's last value. */
export function drawLineKeys(plot: uPlot, ends: (number | undefined)[]): void {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  const positions = ends
    .flatMap((value, index) =>
      value === undefined ? [] : { index, y: plot.valToPos(value, "y", true) },
    )
    .sort((a, b) => a.y - b.y);
  ctx.save();
  Object.assign(ctx, { font: font(scale, "bold"), textAlign: "left", textBaseline: "middle" });
  let nextFreeY = 0;
  for (const { index, y } of positions) {
    const { stroke } = plot.series[index + 1] ?? {};
    ctx.fillStyle = typeof stroke === "function" ? stroke(plot, index + 1) : "";
    ctx.fillText(String(index + 1), bbox.left + bbox.width + 6 * scale, Math.max(y, nextFreeY));
    nextFreeY = Math.max(y, nextFreeY) + 11 * scale;
  }
  ctx.restore();
}

interface Props {
  /** A description for screen readers. */
  label: string;
  /** The chart is rebuilt when the data or the theme changes. */
  data: uPlot.AlignedData;
  options: () => PlotOptions;
  onCreate?: (plot: uPlot) => void;
  tall?: boolean;
}

export function Plot({ label, data, options, onCreate, tall }: Props) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = box.current;
    if (!element) return undefined;
    const size = () => ({ width: element.clientWidth, height: element.clientHeight });
    const defaults = { legend: { show: false }, cursor: { show: false } };
    const plot = new uPlot({ ...defaults, ...options(), ...size() }, data, element);
    onCreate?.(plot);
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

// Draws a track that has more points than fit, as narrow columns. Each column shows the range of
// its points' intervals, the range of their values, and their mean. No outlier is lost, and
// rectangles draw much faster than a band with thousands of corners.

import uPlot from "uplot";
import { translucent } from "../../../lib/theme";
import type { Track } from "./timeline";

const COLUMN_PX = 3;
export const BAND_OPACITY = 0.2;

function positionsInView(plot: uPlot): [number, number] {
  const { min = 0, max = 0 } = plot.scales.x ?? {};
  return [Math.max(0, Math.ceil(min)), Math.floor(max)];
}

export function isDense(plot: uPlot, track: Track): boolean {
  const [from, to] = positionsInView(plot);
  let points = 0;
  for (let position = from; position <= to; position++)
    if (typeof track.values[position] === "number") points++;
  return points > plot.bbox.width / uPlot.pxRatio / COLUMN_PX;
}

/** Summarizes the points from position `from` up to, but not including, `to`. */
function summarize({ values, lows, highs }: Track, from: number, to: number) {
  let [count, sum, min, max, low, high] = [0, 0, Infinity, -Infinity, Infinity, -Infinity];
  for (let position = from; position < to; position++) {
    const value = values[position];
    if (typeof value !== "number") continue;
    count++;
    sum += value;
    min = Math.min(min, value);
    max = Math.max(max, value);
    low = Math.min(low, lows[position] ?? value);
    high = Math.max(high, highs[position] ?? value);
  }
  return count === 0 ? undefined : { mean: sum / count, min, max, low, high };
}

export function drawDense(plot: uPlot, track: Track, colour: string): void {
  const { ctx, bbox } = plot;
  const width = Math.round(COLUMN_PX * uPlot.pxRatio);
  const positionAt = (x: number) => Math.ceil(plot.posToVal(x, "x", true));
  const bar = (x: number, from: number, to: number) => {
    const top = Math.round(plot.valToPos(to, "y", true));
    ctx.fillRect(x, top, width, Math.round(plot.valToPos(from, "y", true)) - top);
  };
  ctx.save();
  ctx.fillStyle = translucent(colour, BAND_OPACITY);
  ctx.strokeStyle = colour;
  ctx.lineWidth = 1;
  let means = "";
  let joined = false;
  const failures = [...track.failures.keys()];
  for (let x = Math.round(bbox.left); x < bbox.left + bbox.width; x += width) {
    const [from, to] = [positionAt(x), positionAt(x + width)];
    const column = summarize(track, from, to);
    if (!column) {
      joined &&= !failures.some((position) => position >= from && position < to);
      continue;
    }
    bar(x, column.low, column.high);
    bar(x, column.min, column.max);
    means += `${joined ? "L" : "M"}${x + width / 2},${plot.valToPos(column.mean, "y", true)}`;
    joined = true;
  }
  ctx.stroke(new Path2D(means));
  ctx.restore();
}

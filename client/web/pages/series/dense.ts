// A track with more points than there is room for, as narrow columns: each has the reach of its
// points' intervals, that of their values, and their mean. No outlier is lost, and rectangles are
// drawn many times sooner than a band with thousands of corners.

import uPlot from "uplot";
import { translucent } from "../../lib/theme";
import type { Track } from "./timeline";

const COLUMN_PX = 3;
export const BAND_OPACITY = 0.2;

function placesInView(plot: uPlot): [number, number] {
  const { min = 0, max = 0 } = plot.scales.x ?? {};
  return [Math.max(0, Math.ceil(min)), Math.floor(max)];
}

export function isDense(plot: uPlot, track: Track): boolean {
  const [from, to] = placesInView(plot);
  let points = 0;
  for (let place = from; place <= to; place++)
    if (typeof track.values[place] === "number") points++;
  return points > plot.bbox.width / uPlot.pxRatio / COLUMN_PX;
}

/** Of the places from `from`, and before `to`. */
function summarize({ values, lows, highs }: Track, from: number, to: number) {
  let [count, sum, least, most, low, high] = [0, 0, Infinity, -Infinity, Infinity, -Infinity];
  for (let place = from; place < to; place++) {
    const value = values[place];
    if (typeof value !== "number") continue;
    count++;
    sum += value;
    least = Math.min(least, value);
    most = Math.max(most, value);
    low = Math.min(low, lows[place] ?? value);
    high = Math.max(high, highs[place] ?? value);
  }
  return count === 0 ? undefined : { mean: sum / count, least, most, low, high };
}

export function drawDense(plot: uPlot, track: Track, colour: string): void {
  const { ctx, bbox } = plot;
  const width = Math.round(COLUMN_PX * uPlot.pxRatio);
  const placeAt = (x: number) => Math.ceil(plot.posToVal(x, "x", true));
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
    const [from, to] = [placeAt(x), placeAt(x + width)];
    const column = summarize(track, from, to);
    if (!column) {
      joined &&= !failures.some((place) => place >= from && place < to);
      continue;
    }
    bar(x, column.low, column.high);
    bar(x, column.least, column.most);
    means += `${joined ? "L" : "M"}${x + width / 2},${plot.valToPos(column.mean, "y", true)}`;
    joined = true;
  }
  ctx.stroke(new Path2D(means));
  ctx.restore();
}

// Converts a timeline to uPlot's input: a line for each track, then two for each interval band.

import uPlot from "uplot";
import { axis, lineColour, type PlotOptions, valueAxis } from "../../../charts/plot";
import { shortCommit } from "../../../lib/format";
import { translucent } from "../../../lib/theme";
import { day } from "../../../lib/time";
import { BAND_OPACITY, drawDense, isDense } from "./dense";
import { FAILURE_LANE } from "./marks";
import type { Column, Timeline, Track } from "./timeline";

const MAX_POINTS_WITH_DOTS = 120;
// The y axis spans at least this share of the value, so that noise looks flat.
const MIN_SPAN = 0.04;

function banded(tracks: Track[]): Track[] {
  return tracks.filter((track) => track.lows.length > 0);
}

/** Marks failures as null, where uPlot breaks the line. uPlot joins the line across undefined. */
function withGaps({ failures }: Track, column: Column): (number | null | undefined)[] {
  return column.map((value, position) => value ?? (failures.has(position) ? null : undefined));
}

export function dataOf({ ids, tracks }: Timeline, shown: Track[]): uPlot.AlignedData {
  return [
    ids.map((_, position) => position),
    ...tracks.map((track) => withGaps(track, track.values)),
    ...banded(shown).flatMap((track) => [
      withGaps(track, track.highs),
      withGaps(track, track.lows),
    ]),
  ];
}

function valueRange(plot: uPlot, min: number | null, max: number | null): uPlot.Range.MinMax {
  if (min === null || max === null) return [0, 1];
  const span = Math.max(max - min, MIN_SPAN * Math.abs(max)) || 1;
  const middle = (min + max) / 2;
  const lane = (1.5 * FAILURE_LANE) / plot.height;
  return [middle - span * (0.54 + lane), middle + span * 0.56];
}

function commitAxis({ ids, times }: Timeline): uPlot.Axis {
  return axis({
    space: 110,
    size: 42,
    lineGap: 1.3,
    incrs: [1, 10, 100, 1000, 10_000].flatMap((power) => [power, 2 * power, 5 * power]),
    grid: { show: false },
    values: (_plot, positions) =>
      positions.map(
        (position) => `${day(times[position])}\n${shortCommit(ids[position] ?? "").slice(0, 14)}`,
      ),
  });
}

function unlessDense(track: Track): uPlot.Series.PathBuilder {
  const line = uPlot.paths.linear?.();
  return (plot, ...range) => (line && !isDense(plot, track) ? line(plot, ...range) : null);
}

export function optionsOf(
  timeline: Timeline,
  shown: Track[],
  drawMarks: (plot: uPlot) => void,
): PlotOptions {
  const { tracks, metric } = timeline;
  const sparse = (_plot: uPlot, _series: number, from: number, to: number) =>
    to - from <= MAX_POINTS_WITH_DOTS;
  const lines = tracks.map((track): uPlot.Series => {
    const stroke = lineColour(track.index);
    const lone = track.line.values.length === 1;
    return {
      show: shown.includes(track),
      stroke,
      // A wider line takes many times as long to draw.
      width: 1 / uPlot.pxRatio,
      paths: unlessDense(track),
      points: { show: lone || sparse, size: 5, fill: stroke },
    };
  });
  const edge = (track: Track) => ({ width: 0, paths: unlessDense(track), points: { show: false } });
  const drawIfDense = (track: Track) => {
    const colour = lineColour(track.index);
    return (plot: uPlot) => {
      if (isDense(plot, track)) drawDense(plot, track, colour);
    };
  };
  return {
    padding: [26, 24, 0, 0],
    scales: { x: { time: false }, y: { range: valueRange } },
    axes: [commitAxis(timeline), valueAxis(metric.format)],
    series: [{}, ...lines, ...banded(shown).flatMap((track) => [edge(track), edge(track)])],
    bands: banded(shown).map((track, at) => ({
      series: [tracks.length + 2 * at + 1, tracks.length + 2 * at + 2],
      fill: translucent(lineColour(track.index), BAND_OPACITY),
    })),
    hooks: { draw: [...shown.map(drawIfDense), drawMarks] },
    cursor: {
      y: false,
      drag: { x: true, y: false, setScale: false, dist: 5 },
      bind: { dblclick: () => null },
      points: { size: (_plot, series) => (series <= tracks.length ? 8 : 0), width: 0 },
    },
  };
}

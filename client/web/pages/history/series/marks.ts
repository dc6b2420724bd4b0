// Draws the marks over a timeline's lines: steps, changes of environment and failures.

import uPlot from "uplot";
import { drawLineKeys, font, lineColour } from "../../../charts/plot";
import { colour, translucent } from "../../../lib/theme";
import { changeSize, changeTone } from "../../../ui/changes";
import type { Span, Timeline, Track } from "./timeline";

// Sizes are in CSS pixels. Failures are drawn in a lane below the lines, and steps above them.
export const FAILURE_LANE = 18;
const MARK = 4;

interface Mark {
  position: number;
  stroke: string;
}

type Step = Mark & { text: string; rises: boolean };

function stepsOf({ positions }: Timeline, tracks: Track[]): Step[] {
  const colours = new Map(
    (["good", "bad", "warn"] as const).map((tone) => [tone as string, colour(tone)]),
  );
  return tracks
    .flatMap((track) => track.line.changes.map((change) => ({ track, change })))
    .sort((a, b) => Math.abs(b.change.percent ?? 0) - Math.abs(a.change.percent ?? 0))
    .map(({ track, change }) => ({
      position: positions.get(change.commit) ?? -1,
      stroke: colours.get(changeTone(change)) ?? "",
      text:
        tracks.length > 1 ? `${changeSize(change)} in line ${track.index + 1}` : changeSize(change),
      rises: change.after > change.before,
    }));
}

/** Draws in CSS pixels. Skips a mark that is out of view or would cover another mark. */
class Canvas {
  readonly ctx: CanvasRenderingContext2D;
  readonly height: number;
  readonly width: number;

  constructor(private readonly plot: uPlot) {
    const scale = uPlot.pxRatio;
    this.ctx = plot.ctx;
    this.height = plot.bbox.height / scale;
    this.width = plot.bbox.width / scale;
    this.ctx.setTransform(scale, 0, 0, scale, plot.bbox.left, plot.bbox.top);
    this.ctx.lineWidth = 1;
  }

  x(position: number): number {
    return this.plot.valToPos(position, "x");
  }

  each<M extends Mark>(marks: M[], draw: (x: number, mark: M) => void): void {
    const taken = new Set<number>();
    for (const mark of marks) {
      const x = this.x(mark.position);
      const slot = Math.round(x / MARK);
      if (x < 0 || x > this.width || taken.has(slot)) continue;
      taken.add(slot);
      this.ctx.strokeStyle = this.ctx.fillStyle = mark.stroke;
      draw(x, mark);
    }
  }

  rule(x: number, dashes: number[]): void {
    this.ctx.setLineDash(dashes);
    this.ctx.stroke(new Path2D(`M${Math.round(x) + 0.5},0V${this.height}`));
    this.ctx.setLineDash([]);
  }
}

function drawSteps(canvas: Canvas, steps: Step[]): void {
  const { ctx, width } = canvas;
  const labels: Span[] = [];
  canvas.each(steps, (x, { text, rises }) => {
    ctx.globalAlpha = 0.5;
    canvas.rule(x, []);
    ctx.globalAlpha = 1;
    ctx.fill(new Path2D(rises ? `M${x},-8l4.5,8h-9z` : `M${x},0l4.5,-8h-9z`));
    const half = ctx.measureText(text).width / 2 + 3;
    const middle = Math.min(x, width + 20 - half);
    if (labels.some(([from, to]) => middle + half > from && middle - half < to)) return;
    labels.push([middle - half, middle + half]);
    ctx.fillText(text, middle, -11);
  });
}

function lastValueInView(plot: uPlot, { values }: Track): number | undefined {
  const { min = 0, max = 0 } = plot.scales.x ?? {};
  for (let position = Math.floor(max); position >= min; position--) {
    const value = values[position];
    if (typeof value === "number") return value;
  }
  return undefined;
}

/** Returns the function that draws the marks. Colours are looked up once, not on every draw. */
export function createMarkDrawer(timeline: Timeline, tracks: Track[]) {
  const [muted, selected, typeface] = [
    colour("muted"),
    translucent(colour("accent"), 0.14),
    font(1, "bold"),
  ];
  const steps = stepsOf(timeline, tracks);
  const environments = tracks.flatMap(({ line }) =>
    line.environmentChanges.map(({ commit }) => ({ position: commit, stroke: muted })),
  );
  const failures = tracks.flatMap(({ line, index }) => {
    const stroke = lineColour(index);
    return line.failures.map(({ commit }) => ({ position: commit, stroke }));
  });
  return (plot: uPlot, selection: Span | undefined) => {
    drawLineKeys(
      plot,
      timeline.tracks.map((track) =>
        tracks.includes(track) ? lastValueInView(plot, track) : undefined,
      ),
    );
    plot.ctx.save();
    const canvas = new Canvas(plot);
    const { ctx, width, height } = canvas;
    Object.assign(ctx, { font: typeface, textAlign: "center", textBaseline: "alphabetic" });
    if (selection) {
      const [left = 0, right = 0] = selection.map((end) =>
        Math.max(0, Math.min(width, canvas.x(end))),
      );
      ctx.fillStyle = selected;
      ctx.fillRect(left, 0, right - left, height);
    }
    canvas.each(environments, (x) => {
      canvas.rule(x, [3, 4]);
      ctx.fill(new Path2D(`M${x},1l5,5l-5,5l-5,-5z`));
    });
    drawSteps(canvas, steps);
    ctx.lineWidth = 1.75;
    canvas.each(failures, (x) => {
      ctx.stroke(new Path2D(`M${x - MARK},${height - FAILURE_LANE / 2 - MARK}l8,8m0,-8l-8,8`));
    });
    plot.ctx.restore();
  };
}

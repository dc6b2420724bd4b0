// Charts one kernel: each backend's speed at each shape, and the device's peak.

import type { CurvePoint, KernelChart } from "@proto/dashboard_pb";
import { useMemo } from "preact/hooks";
import uPlot from "uplot";
import {
  axis,
  drawLineKeys,
  font,
  lineColour,
  LineKey,
  Plot,
  type PlotOptions,
  valueAxis,
} from "../../../charts/plot";
import { joinParts, rate, seconds } from "../../../lib/format";
import { href } from "../../../lib/route";
import { colour } from "../../../lib/theme";
import { Speedup } from "../../../ui/estimate";
import { Section } from "../../../ui/section";

export function rateOf(chart: KernelChart, point: CurvePoint): number | undefined {
  return chart.countsFlops ? point.flopsPerSecond : point.bytesPerSecond;
}

export function formatRate(chart: KernelChart, value: number): string {
  return value === 0 ? "0" : rate(value, chart.countsFlops ? "FLOP/s" : "B/s");
}

/** Chooses the y axis: a rate, or the time if the operator counts no FLOPs or bytes. */
function measureOf(chart: KernelChart) {
  const hasRates = chart.curves.some(({ points }) => points.some((point) => rateOf(chart, point)));
  if (!hasRates)
    return {
      pick: (point: CurvePoint) => point.latencyMs / 1000,
      format: (value: number) => seconds(value),
    };
  return {
    pick: (point: CurvePoint) => rateOf(chart, point),
    format: (value: number) => formatRate(chart, value),
    peak: chart.countsFlops ? chart.peak?.flopsPerSecond : chart.peak?.bytesPerSecond,
  };
}

function drawPeak(plot: uPlot, peak: number, text: string): void {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  const y = Math.round(plot.valToPos(peak, "y", true)) + 0.5;
  ctx.save();
  const ink = colour("text");
  Object.assign(ctx, { strokeStyle: ink, fillStyle: ink, lineWidth: scale, font: font(scale) });
  Object.assign(ctx, { textAlign: "left", textBaseline: "bottom" });
  ctx.setLineDash([5 * scale, 4 * scale]);
  ctx.stroke(new Path2D(`M${bbox.left},${y}h${bbox.width}`));
  ctx.fillText(text, bbox.left + 4 * scale, y - 3 * scale);
  ctx.restore();
}

export function Curves({ chart }: { chart: KernelChart }) {
  const { model, dtype, mode, device, shapes, curves } = chart;
  const { pick, format, peak } = measureOf(chart);
  const [data, ends] = useMemo(() => {
    const columns = curves.map(({ points }) => {
      const values = new Map(points.map((point) => [point.shape, pick(point)]));
      return shapes.map((shape) => values.get(shape) ?? null);
    });
    const aligned: uPlot.AlignedData = [shapes.map((_, index) => index), ...columns];
    return [aligned, columns.map((column) => column.findLast((value) => value !== null))];
  }, [chart]);
  const longest = Math.max(...shapes.map((shape) => shape.length));
  const options = (): PlotOptions => ({
    padding: [12, 20, 0, 0],
    scales: {
      x: { time: false, range: [-0.5, shapes.length - 0.5] },
      y: { range: (_plot, _min, max) => [0, 1.12 * Math.max(max, peak ?? 0)] },
    },
    axes: [
      axis({
        size: 26,
        space: 6 * longest + 12,
        incrs: [1, 2, 3, 4, 5, 10, 20, 50, 100, 200, 500],
        values: (_plot, at) => at.map((index) => shapes[Math.abs(index)] ?? ""),
      }),
      valueAxis(format),
    ],
    series: [
      {},
      ...curves.map((_, index): uPlot.Series => {
        const stroke = lineColour(index);
        return {
          stroke,
          width: 1.5,
          dash: index === 0 ? [2, 3] : undefined,
          points: { show: true, size: 5, fill: stroke },
        };
      }),
    ],
    hooks: {
      draw: [
        (plot) => {
          drawLineKeys(plot, ends);
          if (peak) drawPeak(plot, peak, `measured peak, ${format(peak)}`);
        },
      ],
    },
  });
  return (
    <Section title={model} detail={joinParts(dtype, mode, device?.name)}>
      <div class="body">
        <Plot
          label={`Speed of ${model} at ${shapes.length} shapes`}
          data={data}
          options={options}
        />
        <ul class="row legend">
          {curves.map(({ backend, jobId, geomeanSpeedup }, index) => (
            <li key={index}>
              <LineKey index={index}>
                {jobId ? <a href={href("job", {}, jobId)}>{backend}</a> : backend}
              </LineKey>{" "}
              {geomeanSpeedup && <Speedup of={geomeanSpeedup} />}
            </li>
          ))}
        </ul>
      </div>
    </Section>
  );
}

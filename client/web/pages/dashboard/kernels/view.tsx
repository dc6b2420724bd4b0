// Renders sweeps as charts and a table of shapes, for the dashboard and the HTML report.

import type { CurvePoint, KernelChart, KernelCurve } from "@proto/dashboard_pb";
import { useMemo, useState } from "preact/hooks";
import { ABSENT, pluralize, seconds, share } from "../../../lib/format";
import { href } from "../../../lib/route";
import { numberColumn, varyingColumns } from "../../../ui/columns";
import { estimateColumns } from "../../../ui/estimate";
import { type Column, Table } from "../../../ui/table";
import { Curves, formatRate, rateOf } from "./curves";

const CHARTS_AT_ONCE = 6;

interface Row {
  chart: KernelChart;
  curve: KernelCurve;
  point: CurvePoint;
}

const COLUMNS: Column<Row>[] = [
  { title: "model", kind: "name", value: ({ chart }) => chart.model },
  ...varyingColumns<Row>({
    dtype: ({ chart }) => chart.dtype,
    mode: ({ chart }) => chart.mode,
    device: ({ chart }) => chart.device?.name,
  }),
  { title: "shape", value: ({ point }) => point.shape },
  {
    title: "backend",
    value: ({ curve }) => curve.backend,
    cell: ({ curve: { jobId, backend }, point: { shape } }) =>
      jobId ? <a href={href("job", { shape }, jobId)}>{backend}</a> : backend,
  },
  numberColumn("time", ({ point }) => point.latencyMs / 1000, seconds),
  {
    title: "rate",
    kind: "number",
    value: ({ chart, point }) => rateOf(chart, point),
    cell: ({ chart, point }) => {
      const value = rateOf(chart, point);
      return value === undefined ? ABSENT : formatRate(chart, value);
    },
  },
  { title: "unit", value: ({ chart }) => (chart.countsFlops ? "FLOP/s" : "B/s"), show: "csv" },
  numberColumn("of peak", ({ point }) => point.shareOfPeak, share),
  ...estimateColumns<Row>("speedup", ({ point }) => point.speedup),
];

function rowsOf(chart: KernelChart): Row[] {
  const positions = new Map(chart.shapes.map((shape, position) => [shape, position]));
  const positionOf = ({ point }: Row) => positions.get(point.shape) ?? 0;
  return chart.curves
    .flatMap((curve) => curve.points.map((point) => ({ chart, curve, point })))
    .sort((a, b) => positionOf(a) - positionOf(b));
}

export function KernelsView({ charts }: { charts: KernelChart[] }) {
  const [limit, setLimit] = useState(CHARTS_AT_ONCE);
  const rows = useMemo(() => charts.flatMap(rowsOf), [charts]);
  return (
    <>
      <div class="columns">
        {charts.slice(0, limit).map((chart, index) => (
          <Curves key={index} chart={chart} />
        ))}
      </div>
      {charts.length > limit && (
        <button onClick={() => setLimit(charts.length)}>
          Show {pluralize(charts.length - limit, "more chart")}
        </button>
      )}
      <Table
        id="shapes"
        title="Shapes"
        rows={rows}
        columns={COLUMNS}
        firstRows={30}
        empty="No shape has a valid result. Open the sweep's job to see why."
        note="The peak is the best rate that a large matrix product or copy reached on the worker. On a CPU, a shape that fits in cache can exceed the peak. Each speedup is against its own job's baseline. The legends show the geomean over shapes."
      />
    </>
  );
}

import type { CurvePoint, KernelChart, KernelCurve } from "@proto/dashboard_pb";
import { useMemo, useState } from "preact/hooks";
import { ABSENT, counted, seconds, share } from "../../lib/format";
import { href } from "../../lib/route";
import { numberColumn, varying } from "../../ui/columns";
import { estimateColumns } from "../../ui/estimate";
import { type Column, Table } from "../../ui/table";
import { Curves, formatRate, rateOf } from "./curves";

const CHARTS_AT_ONCE = 6;

interface Row {
  chart: KernelChart;
  curve: KernelCurve;
  point: CurvePoint;
}

const COLUMNS: Column<Row>[] = [
  { title: "model", kind: "name", value: ({ chart }) => chart.model },
  ...varying<Row>({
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
  const places = new Map(chart.shapes.map((shape, place) => [shape, place]));
  const placeOf = ({ point }: Row) => places.get(point.shape) ?? 0;
  return chart.curves
    .flatMap((curve) => curve.points.map((point) => ({ chart, curve, point })))
    .sort((a, b) => placeOf(a) - placeOf(b));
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
          Show {counted(charts.length - limit, "more chart")}
        </button>
      )}
      <Table
        id="shapes"
        title="Shapes"
        rows={rows}
        columns={COLUMNS}
        firstRows={30}
        empty="No shape ran and was right. Open the sweep's job to see why."
        note="The peak is the best that a large product or copy reached on that worker. On a CPU, a shape that fits in cache can pass it. Each speedup is against the baseline in its own job; a legend has their geomean."
      />
    </>
  );
}

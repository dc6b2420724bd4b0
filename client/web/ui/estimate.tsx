// Shows an estimate together with its confidence interval.

import type { Estimate } from "@proto/result_pb";
import { ABSENT, interval, percent, ratio, slowdown } from "../lib/format";
import type { Column } from "./table";

export function Speedup({ of }: { of: Estimate | undefined }) {
  if (!of) return <>{ABSENT}</>;
  return (
    <span class="figure">
      {ratio(of.value)} <small>{interval(of, (end) => end.toFixed(2))}</small>
    </span>
  );
}

export function Percent({ of }: { of: Estimate | undefined }) {
  if (!of) return <>{ABSENT}</>;
  return (
    <span class="figure">
      {percent(of.value)} <small>{interval(of, percent)}</small>
    </span>
  );
}

/** Shows "12.0% slower" or "3.0% faster". The interval's signs follow the word shown. */
export function Slowdown({ of }: { of: Estimate | undefined }) {
  if (!of) return <>{ABSENT}</>;
  const sign = of.value < 0 ? -1 : 1;
  const ends = sign > 0 ? of : { low: of.high, high: of.low };
  return (
    <span class="figure">
      {slowdown(of.value)} <small>{interval(ends, (end) => (sign * end).toFixed(1))}</small>
    </span>
  );
}

/** Returns a column that shows an estimate, and two CSV-only columns for its interval. */
export function estimateColumns<Row>(
  title: string,
  estimate: (row: Row) => Estimate | undefined,
  cell: Column<Row>["cell"] = (row) => <Speedup of={estimate(row)} />,
): Column<Row>[] {
  return [
    { title, value: (row) => estimate(row)?.value, cell },
    { title: `${title} low`, value: (row) => estimate(row)?.low, show: "csv" },
    { title: `${title} high`, value: (row) => estimate(row)?.high, show: "csv" },
  ];
}

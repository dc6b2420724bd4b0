// A figure is never shown without its interval, where it has one.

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

/** The interval counts in the direction of the word. */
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

/** A column that shows an estimate, and two that put its interval in the download. */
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

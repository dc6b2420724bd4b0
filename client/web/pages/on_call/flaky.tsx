// The table of flaky series: those that both passed and failed at one commit.

import type { FlakySeries, ListFlakySeriesResponse } from "@proto/on_call_pb";
import { share } from "../../lib/format";
import { errorLabel } from "../../lib/jobs";
import { seriesHref } from "../../lib/series";
import { day, millis } from "../../lib/time";
import { Badge } from "../../ui/badge";
import { numberColumn, seriesColumns, timeColumn } from "../../ui/columns";
import { Rerun } from "../../ui/job_actions";
import { JobLink } from "../../ui/links";
import { type Column, Table } from "../../ui/table";

const RUNS = 3;

const failureRate = ({ failures, passes }: FlakySeries) => failures / (failures + passes);

function Reruns({ row: { jobIds, series, suspectWorker } }: { row: FlakySeries }) {
  if (jobIds.length === 0) return null;
  const request = { jobIds: jobIds.slice(0, 1), times: RUNS };
  return (
    <span class="row">
      <Rerun request={request} label={`Rerun ${RUNS} times: ${series?.model ?? ""}`}>
        Rerun {RUNS} times
      </Rerun>
      {suspectWorker && (
        <Rerun
          request={{ ...request, elsewhere: true }}
          label={`Rerun elsewhere: ${series?.model ?? ""}`}
        >
          Rerun elsewhere
        </Rerun>
      )}
    </span>
  );
}

const COLUMNS: Column<FlakySeries>[] = [
  ...seriesColumns<FlakySeries>(
    (row) => row.series,
    (row) => seriesHref(row.series),
  ),
  numberColumn("flaky commits", (row) => row.flakyCommits),
  {
    title: "failure rate at flaky commits",
    value: failureRate,
    cell: (row) => (
      <span class="figure">
        {share(failureRate(row))}{" "}
        <small>
          {row.failures} of {row.failures + row.passes}
        </small>
      </span>
    ),
  },
  { title: "error", value: (row) => errorLabel(row.errorKind) },
  {
    title: "workers",
    kind: "prose",
    value: (row) => row.pattern,
    cell: (row) => (row.suspectWorker ? <Badge tone="warn">{row.pattern}</Badge> : row.pattern),
  },
  timeColumn("last failed", (row) => millis(row.lastFailureTime)),
  {
    title: "job",
    value: (row) => row.jobIds[0],
    cell: ({ jobIds: [id] }) => id && <JobLink id={id} />,
  },
  { title: "actions", cell: (row) => <Reruns row={row} /> },
];

export function Flaky({ found }: { found: ListFlakySeriesResponse }) {
  const since = day(millis(found.since));
  return (
    <Table
      id="flaky"
      title="Flaky"
      rows={found.rows}
      columns={COLUMNS}
      rowKey={({ series }) => String(series?.id)}
      firstRows={10}
      empty={`No commit has both passed and failed since ${since}. To test a failure, rerun it from its job's page.`}
      note={`Series that have both passed and failed at one commit since ${since}, the flakiest first. A rerun never erases a failure.`}
    />
  );
}

// A row for each model, and a column for each backend and dtype.

import type { Finding } from "@proto/gate_pb";
import type { Job } from "@proto/job_pb";
import { JobStatus, Verdict } from "@proto/result_pb";
import { useMemo } from "preact/hooks";
import { counted, phrase, words } from "../../lib/format";
import {
  backendOf,
  classWords,
  errorWords,
  fallbackWords,
  outcomeTone,
  statusTone,
} from "../../lib/jobs";
import { distinct, groupBy } from "../../lib/lists";
import { methodOfJob } from "../../lib/method";
import { href } from "../../lib/route";
import { Mark } from "../../ui/badge";
import { varying } from "../../ui/columns";
import { Speedup } from "../../ui/estimate";
import { type Column, Table } from "../../ui/table";

interface Row {
  first: Job;
  cells: Map<string, Job>;
}

/** Where the batch names no dtype, each job gets its device's only once it starts. */
function columnNamer(jobs: Job[]): (job: Job) => string {
  const someOpen = jobs.some((job) => !job.spec?.dtype);
  return ({ spec }) => phrase(backendOf(spec?.candidate), !someOpen && spec?.dtype);
}

function rowsOf(jobs: Job[], columnOf: (job: Job) => string): Row[] {
  // A job that has not started may not know its device either.
  const someOpen = jobs.some((job) => !job.spec?.device);
  const rowOf = ({ spec }: Job) =>
    JSON.stringify([spec?.model, spec?.mode, !someOpen && spec?.device, spec?.shapes]);
  // Batch sizes and repeats get further rows, in their order. An override can change a job's size.
  return groupBy(jobs, rowOf).flatMap((same) => {
    const rows: Row[] = [];
    for (const column of groupBy(same, columnOf)) {
      column.forEach((job, repeat) => {
        (rows[repeat] ??= { first: job, cells: new Map() }).cells.set(columnOf(job), job);
      });
    }
    return rows;
  });
}

function stateOf({ status, result }: Job): string {
  return (
    (status === JobStatus.FAILED && errorWords(result?.error?.kind)) || words(JobStatus[status])
  );
}

function Cell({ job, finding }: { job: Job; finding: Finding | undefined }) {
  const { status, result, attempts } = job;
  const tone = finding ? outcomeTone(finding.outcome) : statusTone(status);
  const warnings = result?.warnings.map(({ kind }) => words(kind)) ?? [];
  const remark = phrase(
    finding && classWords(finding),
    job.activity,
    fallbackWords(result),
    methodOfJob(job.spec, result),
    result?.accuracy?.verdict === Verdict.UNVERIFIABLE && "unverifiable",
    attempts > 1 && counted(attempts, "attempt"),
    warnings.length > 0 && counted(warnings.length, "warning"),
  );
  const title = phrase(
    job.id,
    job.waitingReason,
    result?.error?.message.slice(0, 300),
    ...warnings,
  );
  return (
    <a class={`cell ${tone}`} href={href("job", {}, job.id)} title={title}>
      <Mark tone={status === JobStatus.FAILED ? "bad" : tone} />
      {status === JobStatus.OK && result?.speedup ? (
        <Speedup of={result.speedup} />
      ) : (
        stateOf(job)
      )}{" "}
      <small>{remark}</small>
    </a>
  );
}

function gridOf(jobs: Job[], findings: Finding[]) {
  // The worst finding of a job comes first, and so is set last.
  const worst = new Map(findings.toReversed().map((finding) => [finding.jobId, finding]));
  const columnOf = columnNamer(jobs);
  const jobColumns = (title: string): Column<Row>[] => {
    const of =
      <T,>(pick: (job: Job) => T) =>
      (row: Row) => {
        const job = row.cells.get(title);
        return job && pick(job);
      };
    const classOf = ({ id }: Job) => {
      const finding = worst.get(id);
      return finding && classWords(finding);
    };
    return [
      {
        title,
        value: of((job) => job.result?.speedup?.value),
        cell: of((job) => <Cell job={job} finding={worst.get(job.id)} />),
      },
      { title: `${title} low`, value: of((job) => job.result?.speedup?.low), show: "csv" },
      { title: `${title} high`, value: of((job) => job.result?.speedup?.high), show: "csv" },
      { title: `${title} status`, value: of((job) => words(JobStatus[job.status])), show: "csv" },
      {
        title: `${title} error`,
        value: of((job) => errorWords(job.result?.error?.kind)),
        show: "csv",
      },
      { title: `${title} class`, value: of(classOf), show: "csv" },
      { title: `${title} job`, value: of((job) => job.id), show: "csv" },
    ];
  };
  const columns: Column<Row>[] = [
    { title: "model", kind: "name", value: ({ first }) => first.spec?.model },
    ...varying<Row>({
      mode: ({ first }) => first.spec?.mode,
      device: ({ first }) => first.spec?.device,
      batch: ({ first }) => first.spec?.batchSize,
      shapes: ({ first }) => first.spec?.shapes.join(" ").slice(0, 40),
    }),
    ...distinct(jobs.map(columnOf)).flatMap(jobColumns),
  ];
  return { rows: rowsOf(jobs, columnOf), columns };
}

export function Grid({ jobs, findings }: { jobs: Job[]; findings: Finding[] }) {
  const grid = useMemo(() => gridOf(jobs, findings), [jobs, findings]);
  return (
    <div class="grid">
      <Table
        id="grid"
        title="Jobs by model"
        {...grid}
        firstRows={100}
        rowKey={({ first }) => first.id}
        empty="This batch has no job. Check its models and filters, and submit it again."
        note="Speedups over the baseline, with 95% intervals. Filter by a model, a status or a class."
      />
    </div>
  );
}

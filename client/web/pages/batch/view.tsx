// A batch as the dashboard and a report both show it. Nothing here calls the coordinator.

import type { BatchBrief } from "@proto/dashboard_pb";
import type { GateReport } from "@proto/gate_pb";
import type { Job } from "@proto/job_pb";
import { JobStatus } from "@proto/result_pb";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { phrase, whole, words } from "../../lib/format";
import { isUnfinished, statusTone } from "../../lib/jobs";
import { groupBy } from "../../lib/lists";
import { millis } from "../../lib/time";
import { Badge } from "../../ui/badge";
import { Incidents } from "../../ui/incidents";
import { CommitText, Sha, When } from "../../ui/links";
import { Facts, PageHeading } from "../../ui/section";
import { Findings, GateVerdict } from "./findings";
import { Grid } from "./grid";

interface Props {
  batchId: string;
  brief: BatchBrief | undefined;
  jobs: Job[];
  triage: GateReport | undefined;
  expectedEnd?: number;
  actions?: ComponentChildren;
  rerun?: (jobId: string) => ComponentChildren;
  children?: ComponentChildren;
}

export function BatchView({ batchId, brief, jobs, triage, expectedEnd, ...parts }: Props) {
  const unfinished = useMemo(() => new Set(jobs.filter(isUnfinished).map((job) => job.id)), [jobs]);
  // To the gate a job that has yet to run is missing, which is no news while the batch is going.
  const findings = useMemo(
    () => triage?.findings.filter(({ jobId }) => !unfinished.has(jobId)) ?? [],
    [triage, unfinished],
  );
  const commit = jobs[0]?.commit;
  const byStatus = groupBy(jobs, (job) => String(job.status)).sort(
    ([a], [b]) => a.status - b.status,
  );
  return (
    <>
      <PageHeading title={brief?.name || `Batch ${batchId}`} actions={parts.actions}>
        {byStatus.map((same) => (
          <Badge key={same[0].status} tone={statusTone(same[0].status)}>
            {whole(same.length)} {words(JobStatus[same[0].status])}
          </Badge>
        ))}
      </PageHeading>
      <Incidents incidents={triage?.incidents} />
      <div class="card inline">
        <Facts
          facts={[
            ["batch", <span class="id">{batchId}</span>],
            ["commit", <CommitText commit={commit} />],
            ["branch", phrase(commit?.branch, commit?.pullRequest && "pull request")],
            ["merge base", triage?.mergeBase && <Sha id={triage.mergeBase} />],
            ["submitted", brief && <When ms={millis(brief.submitTime)} />],
            ["by", brief?.submitter],
            ["for", brief?.purpose],
            ["should end", unfinished.size > 0 && expectedEnd && <When ms={expectedEnd} />],
          ]}
        />
        {unfinished.size > 0 && (
          <progress
            aria-label="Jobs that have ended"
            max={jobs.length}
            value={jobs.length - unfinished.size}
          />
        )}
      </div>
      {parts.children}
      {triage && <GateVerdict report={triage} findings={findings} unfinished={unfinished.size} />}
      {findings.length > 0 && <Findings findings={findings} rerun={parts.rerun} />}
      <Grid jobs={jobs} findings={findings} />
    </>
  );
}

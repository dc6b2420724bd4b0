import { ClientService } from "@proto/client_pb";
import { DashboardService } from "@proto/dashboard_pb";
import { GateService } from "@proto/gate_pb";
import type { Job } from "@proto/job_pb";
import { JobStatus } from "@proto/result_pb";
import { call } from "../../api/http";
import { useQuery } from "../../api/query";
import { counted, shellWord } from "../../lib/format";
import { isUnfinished } from "../../lib/jobs";
import { href, useRoute } from "../../lib/route";
import { useAdoptedProject } from "../../shell/project";
import { Action } from "../../ui/action";
import { NoWorkers, Rerun } from "../../ui/job_actions";
import { Loaded } from "../../ui/loaded";
import { PageHeading } from "../../ui/section";
import { BatchView } from "./view";
import { useWatchedBatch } from "./watch";

const TRIAGE_REFRESH_MS = 2000;

function Actions({ batchId, jobs, base }: { batchId: string; jobs: Job[]; base?: string }) {
  const unfinished = jobs.filter(isUnfinished).length;
  const head = jobs[0]?.commit?.id;
  const cancel = async () => {
    const { cancelledCount } = await call(ClientService.method.cancelBatch, { batchId });
    return `Cancelled ${counted(cancelledCount, "job")}.`;
  };
  return (
    <>
      {head && <a href={href("compare", { base: base === head ? "" : base, head })}>Compare</a>}
      {jobs.some((job) => job.result?.cases.length) && (
        <a href={href("kernels", { batch: batchId })}>Curves</a>
      )}
      {jobs.some((job) => job.status === JobStatus.FAILED) && (
        <Rerun request={{ batchId, failed: true }}>Rerun failed</Rerun>
      )}
      {unfinished === 0 ? (
        <Rerun request={{ batchId }} question={`Run all ${counted(jobs.length, "job")} again?`}>
          Rerun all
        </Rerun>
      ) : (
        <Action run={cancel} question={`Cancel ${counted(unfinished, "unfinished job")}?`}>
          Cancel
        </Action>
      )}
    </>
  );
}

export function BatchPage() {
  const { id: batchId } = useRoute();
  const watched = useWatchedBatch(batchId);
  const running = watched.data?.jobs.some(isUnfinished) ?? false;
  const brief = useQuery(DashboardService.method.listBatches, { batchId }).data?.batches[0];
  const triage = useQuery(
    GateService.method.triage,
    { scope: { batchId } },
    { version: running, refresh: () => running && TRIAGE_REFRESH_MS },
  );
  useAdoptedProject(brief?.project);
  const report = triage.data?.report;
  return (
    <>
      {!watched.data && <PageHeading title={`Batch ${batchId}`} />}
      <Loaded query={watched} what="the batch">
        {({ jobs, expectedEnd }) => (
          <BatchView
            batchId={batchId}
            brief={brief}
            jobs={jobs}
            triage={report}
            expectedEnd={expectedEnd}
            actions={<Actions batchId={batchId} jobs={jobs} base={report?.mergeBase} />}
            rerun={(jobId) => (
              <Rerun request={{ batchId, jobIds: [jobId] }} label={`Rerun ${jobId}`}>
                Rerun
              </Rerun>
            )}
          >
            {running && <NoWorkers wait={`tandem wait ${shellWord(batchId)}`} />}
            <Loaded query={triage} what="the verdict" />
          </BatchView>
        )}
      </Loaded>
    </>
  );
}

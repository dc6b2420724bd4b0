import { DashboardService } from "@proto/dashboard_pb";
import { GateService } from "@proto/gate_pb";
import { HistoryService, type ListAttemptsResponse } from "@proto/history_pb";
import type { Job } from "@proto/job_pb";
import { OnCallService, RerunVerdict } from "@proto/on_call_pb";
import { JobStatus } from "@proto/result_pb";
import { send } from "../../api/http";
import { useQuery } from "../../api/query";
import { useConnected } from "../../api/session";
import { download } from "../../lib/download";
import { shellWord, words } from "../../lib/format";
import { backendOf, classWords, isUnfinished, outcomeTone } from "../../lib/jobs";
import { href, useRoute } from "../../lib/route";
import { reportFailure } from "../../ui/action";
import { Banner, type Tone } from "../../ui/badge";
import { NoWorkers, Rerun } from "../../ui/job_actions";
import { Loaded } from "../../ui/loaded";
import { PageHeading } from "../../ui/section";
import { useAdoptedProject } from "../../shell/project";
import { LiveLog } from "./live_log";
import { chosenAttempt, JobView } from "./view";

const POLL_MS = 1000;
const RUNS_TO_TELL_A_FLAKE = 5;

const VERDICT_TONES: Partial<Record<RerunVerdict, Tone>> = {
  [RerunVerdict.PASSING]: "good",
  [RerunVerdict.CONSISTENTLY_FAILING]: "bad",
  [RerunVerdict.INCONCLUSIVE]: "quiet",
};

function progressOf(job: Job): string {
  return `${job.attempts} ${job.status}`;
}

function RerunsVerdict({ job }: { job: Job }) {
  const request = job.attempts > 1 ? { jobIds: [job.id] } : undefined;
  const verdicts = useQuery(OnCallService.method.getVerdicts, request, {
    version: progressOf(job),
  });
  const found = verdicts.data?.verdicts[0];
  if (!found) return null;
  return (
    <Banner tone={found.unfinished ? "busy" : (VERDICT_TONES[found.verdict] ?? "warn")}>
      <strong>
        {found.unfinished ? "So far" : "Verdict of its attempts"}:{" "}
        {words(RerunVerdict[found.verdict])}.
      </strong>{" "}
      {found.explanation} {found.buildsDiffer} {found.notRerun}
    </Banner>
  );
}

function Blame({ job }: { job: Job }) {
  const request = job.status === JobStatus.FAILED ? { scope: { batchId: job.batchId } } : undefined;
  const { data } = useQuery(GateService.method.triage, request, { version: progressOf(job) });
  const finding = data?.report?.findings.find(({ jobId }) => jobId === job.id);
  if (!finding) return null;
  return (
    <Banner tone={outcomeTone(finding.outcome)}>
      <strong>Triage: {classWords(finding)}.</strong> {finding.evidence.join(" ")}
    </Banner>
  );
}

function Actions({ job }: { job: Job }) {
  const { model, dtype, mode } = job.spec ?? {};
  const series = { model, dtype, mode, device: job.device?.name };
  const request = { batchId: job.batchId, jobIds: [job.id] };
  return (
    <>
      {job.commit?.pullRequest ? (
        <a href={href("series", series)}>Trunk's history</a>
      ) : (
        <a href={href("series", { ...series, branch: job.commit?.branch })}>History</a>
      )}
      {job.commit?.id && (
        <a
          href={href("compare", {
            ...series,
            backend: backendOf(job.spec?.candidate),
            head: job.commit.id,
          })}
        >
          Compare
        </a>
      )}
      {!!job.result?.cases.length && <a href={href("kernels", { batch: job.batchId })}>Curves</a>}
      {!isUnfinished(job) && (
        <>
          <Rerun request={request}>Rerun</Rerun>
          <Rerun request={{ ...request, times: RUNS_TO_TELL_A_FLAKE }}>
            Rerun {RUNS_TO_TELL_A_FLAKE} times
          </Rerun>
          {job.status === JobStatus.FAILED && (
            <Rerun request={{ ...request, elsewhere: true }}>Rerun elsewhere</Rerun>
          )}
        </>
      )}
    </>
  );
}

function LiveJob({ job, attempts }: { job: Job; attempts: ListAttemptsResponse["attempts"] }) {
  useAdoptedProject(job.project);
  const connected = useConnected();
  const attempt = chosenAttempt(attempts, useRoute().params)?.number;
  const reproduction = useQuery(DashboardService.method.getReproduction, { jobId: job.id }).data;
  const saveArtifact = async (name: string) => {
    const path = [job.id, ...name.split("/")].map(encodeURIComponent).join("/");
    download(name.replaceAll("/", "-"), await (await send(`artifacts/${path}`)).blob());
  };
  return (
    <JobView
      job={job}
      attempts={attempts}
      actions={<Actions job={job} />}
      notices={
        <>
          {job.status === JobStatus.QUEUED && (
            <NoWorkers wait={`tandem wait ${shellWord(job.batchId)}`} />
          )}
          <RerunsVerdict job={job} />
          <Blame job={job} />
        </>
      }
      log={attempt !== undefined && <LiveLog jobId={job.id} attempt={attempt} />}
      reproduction={reproduction && connected(reproduction.command)}
      onSaveArtifact={(name) => void saveArtifact(name).catch(reportFailure)}
    />
  );
}

export function JobPage() {
  const { id } = useRoute();
  const found = useQuery(
    HistoryService.method.listAttempts,
    { jobId: id },
    { refresh: ({ job }) => isUnfinished(job) && POLL_MS },
  );
  return (
    <>
      {!found.data && <PageHeading title={`Job ${id}`} />}
      <Loaded query={found} what="the job">
        {({ job, attempts }) => job && <LiveJob job={job} attempts={attempts} />}
      </Loaded>
    </>
  );
}

// The entry point of `tandem report --html`. It shows a batch from data embedded in the page.

import { fromJsonString } from "@bufbuild/protobuf";
import { type BatchReport, BatchReportSchema } from "@proto/dashboard_pb";
import { render } from "preact";
import { setMetricTable } from "./lib/metrics";
import { useRoute } from "./lib/route";
import { dayAndTime, millis } from "./lib/time";
import { BatchView } from "./pages/batch/view";
import { KernelsView } from "./pages/dashboard/kernels/view";
import { Log } from "./pages/job/log";
import { JobView } from "./pages/job/view";
import { Frame } from "./shell/frame";
import { Banner } from "./ui/badge";

const data = document.getElementById("report-data")?.textContent ?? "{}";
const report: BatchReport = fromJsonString(BatchReportSchema, data);
setMetricTable(report.metrics);
const jobs = report.jobs.flatMap(({ job }) => job ?? []);

function Page() {
  const { page, id } = useRoute();
  const {
    job,
    attempts = [],
    log,
    reproduction,
  } = report.jobs.find((one) => one.job?.id === id) ?? {};
  if (page === "job" && job) {
    return (
      <JobView
        job={job}
        attempts={attempts}
        log={log && <Log name={id} text={log} />}
        reproduction={reproduction}
      />
    );
  }
  return (
    <>
      <BatchView
        batchId={report.batch?.batchId ?? ""}
        summary={report.batch}
        jobs={jobs}
        triage={report.triage}
      >
        {report.notes.map((note) => (
          <Banner key={note} tone="quiet">
            {note}
          </Banner>
        ))}
      </BatchView>
      {report.charts.length > 0 && <KernelsView charts={report.charts} />}
    </>
  );
}

const caption = (
  <span class="muted caption">
    Report of {dayAndTime(millis(report.reportTime))}, by version {report.version}
  </span>
);
render(
  <Frame bar={caption}>
    <Page />
  </Frame>,
  document.getElementById("app") ?? document.body,
);

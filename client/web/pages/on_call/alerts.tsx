import type { AlertBrief, ListAlertsResponse } from "@proto/dashboard_pb";
import { type Alert, AlertState, type Change, HistoryService } from "@proto/history_pb";
import type { ComponentChildren } from "preact";
import { call } from "../../api/http";
import { counted, phrase, shortCommit, whole, words } from "../../lib/format";
import { groupBy } from "../../lib/lists";
import { isOwnTiming } from "../../lib/method";
import { metricNamed } from "../../lib/metrics";
import { href, useProject } from "../../lib/route";
import { seriesHref } from "../../lib/series";
import { millis } from "../../lib/time";
import { Action } from "../../ui/action";
import { Badge } from "../../ui/badge";
import { changeSize, changeTone, changeWords } from "../../ui/changes";
import { timeColumn } from "../../ui/columns";
import { Bisect } from "../../ui/job_actions";
import { CommitText } from "../../ui/links";
import { type Column, Table } from "../../ui/table";

const NAMED_MODELS = 3;

function Model({ changes }: { changes: [Change, ...Change[]] }) {
  // A speedup cancels the machine's noise, so it is the better witness.
  const change = changes.find(({ metric }) => metric === "speedup") ?? changes[0];
  const { series, metric, previousCommit, commit } = change;
  return (
    <div>
      <a href={seriesHref(series, { metric, base: previousCommit, head: commit })}>
        {series?.model}
      </a>{" "}
      <span class="muted">
        {phrase(series?.backend, metric !== series?.model && metricNamed(metric).title)}
      </span>{" "}
      <span class={`figure ${changeTone(change)}`}>{changeSize(change)}</span>
    </div>
  );
}

function Models({ brief: { alert, models, modelCount } }: { brief: AlertBrief }) {
  const named = groupBy(alert?.changes ?? [], ({ series }) => series?.model ?? "").slice(
    0,
    NAMED_MODELS,
  );
  const others = models.filter((model) => !named.some(([{ series }]) => series?.model === model));
  return (
    <>
      {named.map((changes) => (
        <Model key={changes[0].series?.model} changes={changes} />
      ))}
      {modelCount > named.length && (
        <details>
          <summary>and {counted(modelCount - named.length, "more model")}</summary>
          {others.join(", ")}
          {modelCount > models.length && ", …"}
        </details>
      )}
    </>
  );
}

function statusOf({ alert }: AlertBrief): string {
  if (!alert) return "";
  return phrase(
    alert.state !== AlertState.OPEN && words(AlertState[alert.state]),
    alert.cause !== "unknown" && `cause: ${alert.cause}`,
    words(alert.confirmation),
    alert.changes.find(({ note }) => note)?.note,
  );
}

const COLUMNS: Column<AlertBrief>[] = [
  {
    title: "alert",
    value: ({ alert }) => alert?.changes[0] && changeWords(alert.changes[0]),
    cell: ({ alert }) => {
      const worst = alert?.changes[0];
      return worst && <Badge tone={changeTone(worst)}>{changeWords(worst)}</Badge>;
    },
  },
  {
    title: "models",
    kind: "prose",
    value: ({ models }) => models.join(" "),
    cell: (brief) => <Models brief={brief} />,
  },
  {
    title: "commit",
    kind: "prose",
    value: ({ alert }) => alert?.commit?.id,
    cell: ({ alert }) => (
      <CommitText
        commit={alert?.commit}
        to={href("compare", {
          base: alert?.changes[0]?.previousCommit,
          head: alert?.changes[0]?.lastCommit || alert?.commit?.id,
        })}
      />
    ),
  },
  { title: "subject", value: ({ alert }) => alert?.commit?.subject, show: "csv" },
  timeColumn("when", ({ alert }) => millis(alert?.commit?.time)),
  {
    title: "known",
    kind: "prose",
    value: (brief) => phrase(statusOf(brief), brief.alert?.bisectionSummary),
    cell: (brief) => (
      <>
        {statusOf(brief)}{" "}
        {brief.alert?.bisectionId && (
          <a href={href("bisection", {}, brief.alert.bisectionId)}>
            {brief.alert.bisectionSummary || "bisection"}
          </a>
        )}
      </>
    ),
  },
];

/** Only a slowdown has a confirmation, and an imported result has no job to run again. */
function canBisect({ culprit, changes }: Alert): boolean {
  return (
    !culprit && changes.some(({ confirmation, series }) => confirmation && isOwnTiming(series))
  );
}

function Answers({ brief: { alert } }: { brief: AlertBrief }) {
  const project = useProject();
  const commit = alert?.commit?.id ?? "";
  const mark = (text: string, state: AlertState) => {
    const run = async () => {
      await call(HistoryService.method.markAlert, { project, commit, state });
      return `The alert at ${shortCommit(commit)} is now ${words(AlertState[state])}.`;
    };
    return (
      <Action run={run} label={`${text}: ${shortCommit(commit)}`}>
        {text}
      </Action>
    );
  };
  const isOpen = alert?.state === AlertState.OPEN;
  return (
    <span class="row">
      {isOpen ? mark("Acknowledge", AlertState.ACKNOWLEDGED) : mark("Reopen", AlertState.OPEN)}
      {isOpen && mark("Expected", AlertState.EXPECTED)}
      {alert && canBisect(alert) && (
        <Bisect
          request={{ source: { case: "alertCommit", value: commit } }}
          label={`Bisect ${shortCommit(commit)}`}
        >
          Bisect
        </Bisect>
      )}
    </span>
  );
}

interface Props {
  title: string;
  found: ListAlertsResponse;
  /** Where to see and answer them all. Without it, they are answered here. */
  more?: string;
  actions?: ComponentChildren;
}

export function Alerts({
  title,
  found: { alerts, total, unexaminedSeries },
  more,
  actions,
}: Props) {
  const examining = unexaminedSeries > 0 && `Still examining ${whole(unexaminedSeries)} series.`;
  const cut = total > alerts.length && `These are the newest ${alerts.length} of ${whole(total)}.`;
  return (
    <Table
      id="alerts"
      title={title}
      rows={alerts}
      columns={
        more
          ? COLUMNS
          : [...COLUMNS, { title: "answer", cell: (brief) => <Answers brief={brief} /> }]
      }
      rowKey={({ alert }) => alert?.commit?.id ?? ""}
      firstRows={10}
      actions={more ? total > 0 && <a href={more}>Answer them</a> : actions}
      empty={examining || "None. An alert appears here when a series steps and stays there."}
      note={[cut, examining].filter(Boolean).join(" ")}
    />
  );
}

// What the chart shows, for reading, sorting and downloading.

import type { Change } from "@proto/history_pb";
import { useMemo } from "preact/hooks";
import { Key } from "../../charts/plot";
import { ABSENT, interval, shortCommit } from "../../lib/format";
import { errorWords } from "../../lib/jobs";
import { groupBy } from "../../lib/lists";
import { move } from "../../lib/metrics";
import { href } from "../../lib/route";
import { siblingsOf } from "../../lib/series";
import { Badge } from "../../ui/badge";
import { ChangeBadge, changeSize, changeWords, conditionWords } from "../../ui/changes";
import { timeColumn } from "../../ui/columns";
import { Bisect } from "../../ui/job_actions";
import { JobLink, Sha } from "../../ui/links";
import { type Column, Table } from "../../ui/table";
import { intervalAt, jobAt, type Span, type Timeline, type Track } from "./timeline";

interface Point {
  track: Track;
  place: number;
}

interface Props {
  timeline: Timeline;
  shown: Track[];
  /** The commits in view. */
  view: Span;
}

function commitColumns({ ids, subjects, times }: Timeline): Column<Point>[] {
  return [
    {
      title: "commit",
      kind: "prose",
      value: ({ place }) => ids[place],
      cell: ({ place }) => (
        <>
          <Sha id={ids[place] ?? ""} /> {subjects[place]}
        </>
      ),
    },
    { title: "subject", value: ({ place }) => subjects[place], show: "csv" },
    timeColumn("when", ({ place }) => times[place]),
  ];
}

function pointColumns(timeline: Timeline): Column<Point>[] {
  return [
    ...commitColumns(timeline),
    {
      title: "series",
      value: ({ track }) => track.label,
      cell: ({ track }) => <Key index={track.index}>{track.label}</Key>,
    },
  ];
}

function newestFirst<Row extends Point>(rows: Row[], [from, to]: Span): Row[] {
  return rows.filter(({ place }) => place >= from && place <= to).sort((a, b) => b.place - a.place);
}

function causeOf(change: Change): string {
  return [
    change.lastCommit && `a drift until ${shortCommit(change.lastCommit)}`,
    change.cause === "unknown" ? "" : change.cause,
    ...change.conditions.map(conditionWords),
    change.bisectionSummary,
    change.note,
  ]
    .filter(Boolean)
    .join("; ");
}

export function Steps({ timeline, shown, view }: Props) {
  const rows = shown.flatMap((track) =>
    track.line.changes.map((change) => ({
      track,
      change,
      place: timeline.places.get(change.commit) ?? -1,
    })),
  );
  const columns: Column<Point & { change: Change }>[] = [
    {
      title: "step",
      value: ({ change }) => changeWords(change),
      cell: ({ change }) => <ChangeBadge change={change} />,
    },
    {
      title: "change",
      kind: "number",
      value: ({ change }) => change.percent,
      cell: ({ change }) => changeSize(change),
    },
    {
      title: "before → after",
      value: ({ change }) => move(change.metric, change.before, change.after),
    },
    ...pointColumns(timeline),
    { title: "cause", kind: "prose", value: ({ change }) => causeOf(change) },
    {
      title: "next",
      cell: ({ track, change }) => {
        const [base, head] = [change.previousCommit, change.lastCommit || change.commit];
        const source = { case: "seriesId", value: BigInt(track.id) } as const;
        return (
          <span class="row">
            <a
              href={href("compare", {
                ...siblingsOf(track.line.series),
                model: "",
                branch: "",
                base,
                head,
              })}
            >
              Compare
            </a>
            {change.bisectionId ? (
              <a href={href("bisection", {}, change.bisectionId)}>Bisection</a>
            ) : (
              change.regression &&
              track.line.jobIds.length > 0 && (
                <Bisect request={{ source, good: base, bad: head }}>Bisect</Bisect>
              )
            )}
          </span>
        );
      },
    },
  ];
  return (
    <Table
      id="steps"
      title="Steps"
      rows={newestFirst(rows, view)}
      columns={columns}
      firstRows={10}
      empty="No step was found in these commits. Try another metric, or drag across the chart to compare two commits."
    />
  );
}

export function EnvironmentChanges({ timeline, shown, view }: Props) {
  const all = shown.flatMap((track) =>
    track.line.environmentChanges.map(({ commit, cause, conditions }) => ({
      track,
      place: commit,
      cause,
      what: conditions.map(conditionWords).join("; "),
    })),
  );
  const rows = groupBy(newestFirst(all, view), ({ place, what }) => `${place} ${what}`).map(
    (same) => ({ ...same[0], tracks: same.map(({ track }) => track) }),
  );
  if (rows.length === 0) return null;
  const columns: Column<(typeof rows)[number]>[] = [
    { title: "kind", value: ({ cause }) => cause },
    { title: "what changed", kind: "prose", value: ({ what }) => what },
    ...commitColumns(timeline),
    {
      title: "series",
      value: ({ tracks }) => tracks.map(({ label }) => label).join("; "),
      cell: ({ tracks }) => tracks.map(({ index }) => <Key key={index} index={index} />),
    },
  ];
  return (
    <Table
      id="environment"
      title="Changes of environment"
      rows={rows}
      columns={columns}
      firstRows={5}
      empty=""
    />
  );
}

function resultColumns(timeline: Timeline): Column<Point>[] {
  const { title, format } = timeline.metric;
  const failureOf = ({ track, place }: Point) => track.failures.get(place);
  const failureWords = (point: Point) =>
    failureOf(point) && `failed: ${errorWords(failureOf(point)?.kind)}`;
  return [
    ...pointColumns(timeline),
    {
      title,
      value: ({ track, place }) => track.values[place] ?? undefined,
      cell: ({ track, place }) => {
        const value = track.values[place];
        return (
          <span class="figure">
            {typeof value === "number" ? format(value, 1) : ABSENT}{" "}
            <small>{interval(intervalAt(track, place), (end) => format(end, 1))}</small>
          </span>
        );
      },
    },
    {
      title: "interval low",
      value: ({ track, place }) => intervalAt(track, place).low,
      show: "csv",
    },
    {
      title: "interval high",
      value: ({ track, place }) => intervalAt(track, place).high,
      show: "csv",
    },
    {
      title: "failure",
      value: failureWords,
      cell: (point) =>
        failureOf(point) && (
          <Badge tone="bad" title={failureOf(point)?.message}>
            {failureWords(point)}
          </Badge>
        ),
    },
    {
      title: "job",
      value: ({ track, place }) => jobAt(track, place),
      cell: ({ track, place }) =>
        jobAt(track, place) ? (
          <JobLink id={jobAt(track, place)} />
        ) : (
          <span class="muted">imported</span>
        ),
    },
  ];
}

export function Results({ timeline, shown, view: [from, to] }: Props) {
  const rows = useMemo(() => {
    const points: Point[] = [];
    for (let place = to; place >= from; place--) {
      for (const track of shown) {
        if (track.values[place] !== null || track.failures.has(place))
          points.push({ track, place });
      }
    }
    return points;
  }, [shown, from, to]);
  const columns = useMemo(() => resultColumns(timeline), [timeline]);
  return (
    <Table
      id="results"
      title="Results"
      rows={rows}
      columns={columns}
      firstRows={10}
      empty="No result is in view. Tick a series above, or zoom out."
    />
  );
}

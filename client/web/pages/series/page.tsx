import type { GetPointsResponse } from "@proto/dashboard_pb";
import { useMemo } from "preact/hooks";
import { phrase } from "../../lib/format";
import { metricNamed } from "../../lib/metrics";
import { useRoute } from "../../lib/route";
import { Banner } from "../../ui/badge";
import { BranchChoice, Choice, SeriesFilters } from "../../ui/filters";
import { Loaded } from "../../ui/loaded";
import { MethodChange } from "../../ui/method_change";
import { PageHeading } from "../../ui/section";
import { TimeRange } from "../../ui/time_range";
import { SeriesChart } from "./chart";
import { SeriesFinder } from "./finder";
import { usePoints } from "./points";
import { EnvironmentChanges, Results, Steps } from "./tables";
import { spanOf, type Timeline, timelineOf } from "./timeline";

function History({ points, timeline }: { points: GetPointsResponse; timeline: Timeline }) {
  const { hide = "", focus, from, to } = useRoute().params;
  const shown = useMemo(
    () =>
      timeline.tracks
        .filter((track) => !hide.split(".").includes(track.id))
        .sort((a, b) => Number(b.id === focus) - Number(a.id === focus)),
    [timeline, hide, focus],
  );
  if (timeline.ids.length === 0) {
    return (
      <p class="empty card">
        No trend matches. Clear the filters or choose another metric. Results of pull requests are
        in no trend: see them under Compare.
      </p>
    );
  }
  const view = spanOf(timeline, from, to) ?? [0, timeline.ids.length - 1];
  return (
    <>
      {points.moreSeries && (
        <Banner tone="warn">More series match than are drawn. Narrow the filters.</Banner>
      )}
      {points.moreCommits && (
        <Banner tone="warn">Older commits are left out. Choose dates to see them.</Banner>
      )}
      <MethodChange series={points.lines.map((line) => line.series)} />
      <SeriesChart timeline={timeline} shown={shown} />
      {points.unexaminedSeries > 0 && (
        <p class="muted" role="status">
          Looking for steps in the newest results…
        </p>
      )}
      <Steps timeline={timeline} shown={shown} view={view} />
      <EnvironmentChanges timeline={timeline} shown={shown} view={view} />
      <Results timeline={timeline} shown={shown} view={view} />
    </>
  );
}

function ModelPage({ model }: { model: string }) {
  const points = usePoints(useRoute().params);
  const timeline = useMemo(() => points.data && timelineOf(points.data), [points.data]);
  const { metric, metrics = [], higherIsBetter } = points.data ?? {};
  const direction =
    higherIsBetter === undefined ? "" : `${higherIsBetter ? "higher" : "lower"} is better`;
  return (
    <>
      <PageHeading
        title={model}
        detail={phrase(timeline?.metric.title, direction, timeline?.shared) || " "}
      />
      <div class="row">
        <Choice
          name="metric"
          fallback={metric}
          options={metrics.map((name) => [name, metricNamed(name).title])}
        />
        <BranchChoice />
        <SeriesFilters keys={["backend", "dtype", "mode", "device"]} />
        <TimeRange />
      </div>
      <Loaded query={points} what="the series">
        {(data) => timeline && <History points={data} timeline={timeline} />}
      </Loaded>
    </>
  );
}

export function SeriesPage() {
  const { model } = useRoute().params;
  return model ? <ModelPage model={model} /> : <SeriesFinder />;
}
